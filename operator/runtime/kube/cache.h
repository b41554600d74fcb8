#pragma once

#include <functional>
#include <memory>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "operator/base/json_patch.h"
#include "operator/base/metadata_patch.h"
#include "operator/runtime/kube/reflector.h"

namespace allot {

// Ends a subscription when destroyed.
using Subscription = std::shared_ptr<void>;

// What tells the objects of one resource apart. It points into text that it does not own.
struct ObjectName {
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const ObjectName& of) const {
      return 31 * std::hash<std::string_view>{}(of.ns) + std::hash<std::string_view>{}(of.name);
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const ObjectName& a, const ObjectName& b) const {
      return a.name == b.name && a.ns == b.ns;
    }
  };

  ObjectName(std::string_view ns, std::string_view name) : ns(ns), name(name) {}
  explicit ObjectName(const Meta& meta) : ObjectName(meta.ns, meta.name) {}
  static ObjectName FromKey(std::string_view key) {
    const std::size_t slash = key.find('/');
    if (slash == std::string_view::npos) return {"", key};
    return {key.substr(0, slash), key.substr(slash + 1)};
  }

  std::string_view ns;
  std::string_view name;
};

// The reply to a write through a cache.
struct Written : ApiResponse {
  std::string key;
  Version version = 0;  // Zero if it failed.

  // `doing` goes before the object's key in the error: "marking pod".
  [[nodiscard]] Result<> Outcome(std::string_view doing) const {
    return ok() ? Result<>() : Fail("{} {}: {}", doing, key, Message());
  }
};

// The objects of one resource, decoded to T, by "namespace/name". An object never goes back to an older
// version, whether news of it comes from the watch or from a reply, and once gone it stays gone.
template <typename T>
class Cache final : public Reflector {
 public:
  using Ptr = std::shared_ptr<const T>;
  // `before` is null for a new object and `after` for one that is gone. Both have the same UID.
  using Handler = std::function<void(const Ptr& before, const Ptr& after)>;

  Cache(Api& api, Source source, std::function<T(JsonView)> decode)
      : Reflector(api, std::move(source)), decode_(std::move(decode)) {}

  [[nodiscard]] Ptr Find(const std::string& key) const {
    const auto found = slots_.find(ObjectName::FromKey(key));
    return found == slots_.end() || found->gone ? nullptr : found->object;
  }

  [[nodiscard]] std::size_t size() const { return slots_.size(); }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (!slot.gone) visit(slot.object);
    }
  }

  // The handler first hears of every object there is. Handlers run in the order they subscribed.
  [[nodiscard]] Subscription Subscribe(Handler handler) {
    ForEach([&handler](const Ptr& object) { handler(nullptr, object); });
    auto subscription = std::make_shared<Handler>(std::move(handler));
    std::erase_if(handlers_, [](const auto& weak) { return weak.expired(); });
    handlers_.push_back(subscription);
    return subscription;
  }

  // Takes in an object from outside the watch, so that we read our own writes. One that the watch has passed
  // is ignored: the cache knows better, if only that the object has been deleted since.
  void Offer(JsonView object) {
    if (ReadVersion(object) <= version()) return;
    NoteAhead(ReadVersion(object));
    Upsert(object, 0);
  }

  // The same for the reply to a read or a write. Returns the version in it, or zero if the call failed.
  Version Offer(const ApiResponse& reply) {
    if (!reply.ok()) return 0;
    const JsonDocument document(reply.body);
    if (document["kind"].View() != "Status") Offer(document.root());
    return ReadVersion(document.root());
  }

  // A consistent read of one object. If it succeeds, Find is at least as new as the moment of the call.
  Task<Result<>> Fetch(std::string ns, std::string name) {
    const std::string key = KeyOf(ns, name);
    const Ptr before = Find(key);
    const ApiResponse reply = co_await api_.Get(resource().Path(ns, name));
    if (!reply.ok() && !reply.absent())
      co_return Fail("reading {} {}: {}", resource().plural, key, reply.Message());
    Offer(reply);
    if (reply.absent() && before) MarkGone(before->meta);
    co_return Result<>();
  }

  // A consistent read of those in one namespace. It may leave some in the cache that are gone.
  Task<Result<>> FetchAllIn(std::string ns) {
    const ApiResponse reply = co_await api_.Get(resource().Path(ns));
    if (!reply.ok()) co_return Fail("listing {}: {}", resource().plural, reply.Message());
    const JsonDocument list(reply.body);
    for (const JsonView item : list["items"].Items()) Offer(item);
    co_return Result<>();
  }

  // Writes that the cache then shows. After a failure it reads the object, which may have moved on, or have
  // been written though the reply was lost.
  Task<Written> Patch(const MetadataPatch& patch) { return Patch(patch.object(), patch.Json()); }
  Task<Written> Patch(const Meta& object, const JsonPatch& patch) {
    return Write(object, api_.Call({"PATCH", resource().Path(object.ns, object.name), patch.Text(),
                                    std::string(JsonPatch::kMediaType)}));
  }
  Task<Written> Patch(const Meta& object, std::string merge_patch, std::string_view subresource = {}) {
    return Write(object, api_.Patch(resource().Path(object.ns, object.name).append(subresource),
                                    std::move(merge_patch)));
  }
  Task<Written> Create(const std::string& ns, const std::string& name, std::string body) {
    return Write({ns, name}, api_.Create(resource().Path(ns), std::move(body)));
  }
  // On condition of the UID and, unless it is zero, the version. The reply need not say whether the object is
  // gone yet.
  Task<Written> Delete(Meta object) {
    Written written{co_await api_.Delete(resource().Path(object.ns, object.name),
                                         DeleteOptionsJson(object.uid, object.version)),
                    object.Key()};
    co_await Fetch(object.ns, object.name);
    co_return written;
  }

  // On proof that this object has been deleted. Its slot stays, to outlast the events still on their way.
  void MarkGone(const Meta& meta) {
    const auto slot = slots_.find(ObjectName(meta));
    if (slot == slots_.end() || slot->gone || slot->object->meta.uid != meta.uid) return;
    slot->gone = true;
    Tell(Ptr(slot->object), nullptr);
  }

 private:
  // Found by its object's name, which never changes: there are too many slots for each to keep a copy.
  struct Slot {
    mutable Ptr object;
    mutable std::uint64_t list = 0;  // The last that had it.
    mutable bool gone = false;

    operator ObjectName() const { return ObjectName(object->meta); }
  };
  using Slots = std::unordered_set<Slot, ObjectName::Hash, ObjectName::Equal>;

  Task<Written> Write(Meta object, Task<ApiResponse> call) {
    Written written{co_await call, object.Key()};
    written.version = Offer(written);
    if (!written.ok()) co_await Fetch(object.ns, object.name);
    co_return written;
  }

  void Upsert(JsonView json, std::uint64_t list) override {
    const JsonView meta = json["metadata"];
    const auto slot = slots_.find(ObjectName(meta["namespace"].View(), meta["name"].View()));
    if (slot == slots_.end()) {
      const Ptr added = std::make_shared<const T>(decode_(json));
      slots_.insert({added, list});
      return Tell(nullptr, added);
    }
    slot->list = std::max(slot->list, list);
    const bool same = slot->object->meta.uid == meta["uid"].View();
    if (ReadVersion(json) <= slot->object->meta.version || (same && slot->gone)) return;
    const Ptr before = slot->gone ? nullptr : slot->object;
    const Ptr after = slot->object = std::make_shared<const T>(decode_(json));
    slot->gone = false;
    if (before && !same) Tell(before, nullptr);
    Tell(same ? before : nullptr, after);
  }

  void Remove(const Meta& meta) override {
    const auto found = slots_.find(ObjectName(meta));
    if (found == slots_.end()) return;
    const Meta& held = found->object->meta;
    if (held.uid == meta.uid || held.version <= meta.version) Erase(found);
  }

  void Sweep(std::uint64_t list, Version version) override {
    for (auto slot = slots_.begin(); slot != slots_.end();) {
      const bool absent = slot->list < list && slot->object->meta.version <= version;
      slot = absent ? Erase(slot) : std::next(slot);
    }
  }

  auto Erase(typename Slots::iterator at) {
    const Ptr live = at->gone ? nullptr : at->object;
    const auto next = slots_.erase(at);
    if (live) Tell(live, nullptr);
    return next;
  }

  void Tell(const Ptr& before, const Ptr& after) {
    for (const auto& weak : handlers_) {
      if (const auto handler = weak.lock()) (*handler)(before, after);
    }
  }

  const std::function<T(JsonView)> decode_;
  Slots slots_;
  std::vector<std::weak_ptr<Handler>> handlers_;
};

// Finds a cache's objects by values computed from them.
template <typename T>
class Index {
 public:
  using Ptr = std::shared_ptr<const T>;

  Index(Cache<T>& cache, std::function<std::vector<std::string>(const T&)> values_of)
      : subscription_(cache.Subscribe([this, values_of](const Ptr& before, const Ptr& after) {
          for (const std::string& value : before ? values_of(*before) : std::vector<std::string>()) {
            objects_[value].erase(before);
            if (objects_[value].empty()) objects_.erase(value);
          }
          for (const std::string& value : after ? values_of(*after) : std::vector<std::string>()) {
            objects_[value].insert(after);
          }
        })) {}
  Index(const Index&) = delete;

  // A copy, so that it may be kept across an await.
  [[nodiscard]] std::vector<Ptr> Find(const std::string& value) const {
    const auto found = objects_.find(value);
    if (found == objects_.end()) return {};
    return {found->second.begin(), found->second.end()};
  }

 private:
  std::unordered_map<std::string, std::set<Ptr, ByUid>> objects_;
  Subscription subscription_;
};

}  // namespace allot
