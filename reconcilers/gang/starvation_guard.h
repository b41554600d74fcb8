#pragma once

#include "reconcilers/scheduling/waiting_list.h"

namespace allot {

// Small pods can take every GPU as it frees, so that a big gang never sees enough at once. The nodes that the
// first such gang would need are kept from others until it has started.
class StarvationGuard {
 public:
  StarvationGuard(Context& context, const WaitingList& waiting) : context_(context), waiting_(waiting) {}

  // Chooses the gang and its nodes anew, if that is due. True if nodes were kept that may no longer be.
  [[nodiscard]] bool Review();
  // Without the nodes that are being kept from it.
  [[nodiscard]] PendingPod Narrow(PendingPod pending) const;
  [[nodiscard]] Request Narrow(Request request) const;

 private:
  struct Kept {
    std::string gang;
    PodPtr member;
    NodeSet nodes;
    Instant chosen;
  };

  Context& context_;
  const WaitingList& waiting_;
  std::optional<Kept> kept_;
};

}  // namespace allot
