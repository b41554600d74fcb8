#pragma once

#include <string>
#include <vector>

#include "operator/codec/pod_templates.h"
#include "operator/preview/rehearsal.h"

namespace allot::inspect {

// Stands in for the controller of a workload that is being applied. It takes over the pods that the workload
// has already, and scales them or rolls them out.
class Controller {
 public:
  Controller(const SavedObjects::Object& workload, const Snapshot& snapshot, PodGate& gate,
             Rehearsal& rehearsal);

  // Once, before the rest. Fails if the workload or its pods would be refused.
  [[nodiscard]] Result<> Begin(const SavedObjects& cluster);
  // Makes and deletes what it can for now. True if that is anything.
  [[nodiscard]] Result<bool> Sync();
  // The pods that it would not get to make.
  void Report(Preview& preview) const;

 private:
  struct Draft {
    std::string key;
    std::string json;
  };
  // The pods of one template.
  struct Crew {
    PodTemplate source;
    std::vector<Draft> unmade;
    std::vector<std::string> current;
    std::vector<std::string> outdated;  // The first to go is at the back.
    int surge = 0;
    int unavailable = 0;
  };

  [[nodiscard]] Result<> Muster(Crew& crew, const std::vector<const SavedObjects::Object*>& pods);
  void MusterOnEachNode(Crew& crew, const std::vector<std::string>& existing) const;
  [[nodiscard]] Result<> SetAsideOutdated(Crew& crew, std::vector<std::string>& existing);
  void Assign(Crew& crew, std::vector<std::string> existing);
  void ReadStrategy(Crew& crew) const;
  [[nodiscard]] Result<bool> Grow(Crew& crew);
  bool Shrink(Crew& crew);
  [[nodiscard]] int CountRunning(const std::vector<std::string>& pods) const;
  // Why none of its pods is made for now, or empty.
  [[nodiscard]] std::string_view HoldOn(const Crew& crew) const;
  [[nodiscard]] tl::unexpected<std::string> Refusal(const Crew& crew, std::string_view why) const;

  const SavedObjects::Object& workload_;
  const JsonView spec_;
  const std::string title_;
  const Snapshot& snapshot_;
  PodGate& gate_;
  Rehearsal& rehearsal_;
  std::vector<Crew> crews_;
  bool acted_ = false;
};

}  // namespace allot::inspect
