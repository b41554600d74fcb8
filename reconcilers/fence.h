#pragma once

#include <span>

#include "operator/codec/writes.h"
#include "reconcilers/context.h"

namespace allot {

// Every Binding names the pod's version as of the write that put an attempt annotation on it, or one at which
// it was untried. Any later write therefore voids every Binding in flight, whoever sent it and however late
// it arrives.
//
// Fence takes the annotation and the binder's labels off the pod, if it is unbound. On success the cache
// shows either that it is bound, or that no attempt the cache knew of can still bind it.
Task<Result<>> Fence(Cache<Pod>& pods, Meta pod);

// The write that Fence undoes, on condition that the pod is as given.
[[nodiscard]] MetadataPatch FlagPatch(const Pod& pod, const Booking& booking, Loop& loop);

// A Binding cannot carry labels. This makes them name exactly this node and these groups, if the pod's
// backend has such labels. One that admission stamped is never removed.
void SetBinderLabels(MetadataPatch& patch, const Pod& pod, const std::string& node,
                     std::span<const std::string> groups);

// Writes a fresh value to one of the pod's annotations, and waits until the watch has come that far. The
// cache is then no older than this call.
Task<Result<>> SyncThrough(Context& context, MetadataPatch patch);

}  // namespace allot
