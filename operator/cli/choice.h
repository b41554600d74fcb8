#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/cli/actions.h"
#include "operator/inspect/sight.h"

namespace allot::inspect {

// What the names, -n and -l on a command line pick out. A name that matches nothing is an error.
class Choice {
 public:
  [[nodiscard]] static Result<Choice> Of(const Options& options);

  [[nodiscard]] Result<std::vector<GpuRow>> Gpus(Sight& sight) const;
  [[nodiscard]] Result<std::vector<TopRow>> Top(Sight& sight, Readings readings) const;
  // `labels` are the queues', by name.
  [[nodiscard]] Result<std::vector<QueueRow>> Queues(Sight& sight,
                                                     const std::map<std::string, Labels>& labels) const;
  // Oldest first.
  [[nodiscard]] std::vector<SeenPodPtr> Waiting(const Snapshot& snapshot) const;

  struct Subject {
    std::vector<SeenPodPtr> pods;
    std::string workload;  // As "KIND/NAME". Empty if one pod was named.
  };
  // What `why` is asked about. It is looked for in `fallback` if no namespace was given. A workload may have
  // no pods.
  [[nodiscard]] Result<Subject> Named(const Snapshot& snapshot, const std::string& fallback) const;

 private:
  Choice(const Options& options, Selector selector)
      : options_(options), ns_(options.all_namespaces ? "" : options.ns), selector_(std::move(selector)) {}

  [[nodiscard]] bool Takes(const Pod& pod) const;
  [[nodiscard]] bool SelectsNodes(const Snapshot& snapshot, const std::vector<GpuRow>& gpus) const;

  const Options& options_;
  std::string ns_;  // Empty for all.
  Selector selector_;
};

}  // namespace allot::inspect
