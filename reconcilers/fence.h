#pragma once

#include <span>

#include "operator/codec/writes.h"
#include "operator/runtime/kube/cache.h"

namespace allot {

// Every Binding names the pod's version as of the write that put an attempt annotation on it. Any later write
// therefore voids every Binding in flight, whoever sent it and however late it arrives.
//
// Fence takes the annotation and the binder's labels off the pod, if it is unbound. On success the cache
// shows either that it is bound, or that no attempt the cache knew of can still bind it.
Task<Result<>> Fence(Api& api, Cache<Pod>& pods, Meta pod);

// Makes the pod's group labels name exactly these groups. A label that admission stamped is never removed.
void SetGroupLabels(MetadataPatch& patch, const Pod& pod, std::span<const std::string> groups);

// Writes a fresh value to one of the pod's annotations, and waits until the watch has come that far. The
// cache is then no older than this call.
Task<Result<>> SyncThrough(Api& api, Cache<Pod>& pods, Meta pod, MetadataPatch patch);

}  // namespace allot
