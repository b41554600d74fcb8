#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/model/queue.h"
#include "operator/model/settings.h"

namespace allot {

// Another scheduler's queue, in Allot's terms.
struct ForeignQueue {
  Meta meta;
  Queue queue;                                // As far as one of Allot's Queue objects can say it,
  Amounts vgpu_limit;                         // and what none can. The memory is in the plugin's units.
  bool boundless = false;                     // Its quota of GPUs is unlimited.
  std::vector<std::string> losses;            // One sentence for each thing that does not carry over.
  std::map<std::string, std::string> labels;  // Those that do.

  [[nodiscard]] std::string_view title() const { return queue.origin == Origin::kKai ? "KAI" : "Volcano"; }
};

using ForeignQueuePtr = std::shared_ptr<const ForeignQueue>;

[[nodiscard]] ForeignQueue ReadForeignQueue(JsonView object, Origin origin);

// As it counts where it is read live.
[[nodiscard]] Queue LiveQueue(const ForeignQueue& read, const Settings& settings);

// The queues to create in place of these, parents first, each with what is lost. Of two with one name the
// first by origin is kept. Volcano's root is left out unless it sets something.
[[nodiscard]] std::vector<ForeignQueue> ImportQueues(const std::vector<ForeignQueuePtr>& found);

}  // namespace allot
