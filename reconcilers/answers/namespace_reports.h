#pragma once

#include <map>
#include <span>
#include <string>

#include "reconcilers/answers/outbox.h"

// Each namespace's part of what `allot gpus`, `queues`, `top` and `usage` show. Only those among `namespaces`
// get one, and only once there is something to say.
namespace allot {

// The namespaces that exist, each with the queue that it gives its pods, if any.
using Tenants = std::map<std::string, std::string>;

// Its pods on their GPUs, and its queues with their parents: those that its pods are in, and those that are
// given by it, kept for it or named after it.
void ReportHoldings(const inspect::Snapshot& snapshot, const inspect::Readings& readings,
                    const Tenants& namespaces, Outbox& outbox);

// `maps` are the ConfigMaps of operator/codec/usage_codec.h as JSON, the open one last.
void ReportUsage(std::span<const std::string> maps, const Tenants& namespaces, Outbox& outbox);

}  // namespace allot
