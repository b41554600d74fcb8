#pragma once

#include <string>

#include "operator/model/queue.h"

namespace allot {

// The queue that a namespace gives its pods, unchecked.
struct NamespaceQueue {
  std::string name;  // Empty if it gives none.
  // Webhooks can select a namespace only by label, so only then do all its GPU pods come to admission.
  bool labelled = false;
};

// From its label allot.gpu/queue, or else that annotation.
[[nodiscard]] NamespaceQueue QueueGivenBy(const Namespace& ns);

}  // namespace allot
