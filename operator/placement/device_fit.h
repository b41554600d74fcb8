#pragma once

#include "operator/ledger/cluster.h"

// Whether a node has the DRA devices that a pod's claims ask for. kube-scheduler allocates them, by selectors
// that only it can evaluate, and knows neither of Allot's holds nor of what an eviction would free.
namespace allot {

// `vouched` says that kube-scheduler has found devices there, so that only what Allot has promised since
// could take them. Otherwise they must be certain.
[[nodiscard]] bool HasDevicesFor(const Ledger& ledger, const NodeBook& book, const Pod& pod, bool vouched);

// How many of the node's DRA devices are empty, and promised to none of the pods that have a place there.
[[nodiscard]] std::int64_t SpareDevices(const Ledger& ledger, const NodeBook& book);

// Whether HasDevicesFor could be certain on a node that kube-scheduler has not vouched for.
[[nodiscard]] bool CanCountDevices(const Ledger& ledger, const NodeBook& book, const Pod& pod);

}  // namespace allot
