#pragma once

#include "operator/preview/live_objects.h"
#include "operator/preview/outcome.h"
#include "operator/preview/proposal.h"

namespace allot::inspect {

// What would come of it, by the operator's own admission, decisions and plans. Fails if something in it would
// be refused. `cluster` is used up, and the loop only tells the time.
[[nodiscard]] Result<Preview> PreviewOf(const Proposal& proposal, StoredCluster cluster,
                                        const Settings& settings, Loop& loop);

}  // namespace allot::inspect
