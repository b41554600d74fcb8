#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/queue.h"

namespace allot::inspect {

// Another scheduler's queue, in Allot's terms.
struct ForeignQueue {
  Meta meta;
  std::string origin;  // "KAI" or "Volcano".
  Queue queue;
  std::vector<std::string> losses;  // One sentence for each thing that does not carry over.
};

using ForeignQueuePtr = std::shared_ptr<const ForeignQueue>;

[[nodiscard]] ForeignQueue ReadKaiQueue(JsonView object);
[[nodiscard]] ForeignQueue ReadVolcanoQueue(JsonView object);

// The queues to create in place of these, parents first, each with what is lost. Of two with one name the
// first by origin is kept. Volcano's root is left out unless it sets something.
[[nodiscard]] std::vector<ForeignQueue> ImportQueues(const std::vector<ForeignQueuePtr>& found);

}  // namespace allot::inspect
