#pragma once

#include <map>

#include "reconcilers/context.h"

namespace allot {

// A share asks for no resource that cluster-autoscaler or Karpenter can see. While shares wait for room, pods
// that ask for as many whole GPUs wait beside them. The extender never lets one run.
class Placeholders {
 public:
  explicit Placeholders(Context& context);

 private:
  Task<> Run();
  // By the placeholder's name, the pod that it stands for.
  [[nodiscard]] std::map<std::string, PodPtr> Wanted() const;
  Task<> Create(std::string name, PodPtr pod);

  Context& context_;
  Index<Pod> existing_;  // All under their namespace.
  Scope scope_;
};

}  // namespace allot
