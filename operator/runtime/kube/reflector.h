#pragma once

#include <string>
#include <vector>

#include "operator/base/json.h"
#include "operator/runtime/kube/api.h"

namespace allot {

// Mirrors one resource: a paged LIST, then a WATCH from its version, and a LIST again when that expires.
class Reflector {
 public:
  struct Source {
    std::vector<Resource> versions;  // The first that the server has is used.
    bool optional = false;           // If it has none, the kind counts as empty.
    std::string ns;                  // Empty for the whole cluster.
    std::string name;                // Empty for every object.
    bool dispensable = false;        // It counts as empty too if we may not read it.
    // The name of an optional kind's CRD, if only that one's absence is proof: a server that is starting
    // answers 404 for a kind that exists.
    std::string definition;
    std::string node;  // For pods: only those that are bound to it.
  };

  Reflector(Api& api, Source source);
  virtual ~Reflector() = default;

  // Runs until cancelled.
  Task<> Run();
  // One LIST, for commands that want a snapshot.
  Task<Result<>> List();

  // Done once a consistent LIST that began after this call has been applied, or refused. Callers share one.
  Task<Result<>> Refresh();
  // The same, without waiting for it.
  void Relist();
  // True once every change up to that version has been applied. Events come in order, so the mirror is then
  // as good as a consistent read made after that write, and costs the server nothing.
  Task<bool> CatchUp(Version version, Duration timeout);
  // The same, by a LIST if the watch is late.
  Task<Result<>> Reach(Version version);

  // How long the watch took to reach the last object that came by another way, or has been taking.
  [[nodiscard]] Duration Lag() const {
    return ahead_ ? std::max(lag_, api_.loop().Now() - ahead_->second) : lag_;
  }
  // How long to give CatchUp before asking the server instead: no time, if the watch is known to be later.
  [[nodiscard]] Duration Patience() const { return Lag() < 2s ? Duration(2s) : Duration(); }
  [[nodiscard]] bool synced() const { return lists_done_ > 0; }
  // Why the server turned down the last LIST, if it did. What the mirror holds may then be anything.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  [[nodiscard]] bool served() const { return served_; }
  [[nodiscard]] Version version() const { return version_; }
  [[nodiscard]] const Resource& resource() const { return source_.versions[current_]; }

 protected:
  virtual void Upsert(JsonView object, std::uint64_t list) = 0;  // `list` is zero for a watch event.
  virtual void Remove(const Meta& meta) = 0;
  // Drops what that list did not have, unless it is newer than the list.
  virtual void Sweep(std::uint64_t list, Version version) = 0;

  void NoteAhead(Version version);

  Api& api_;

 private:
  enum class WatchEnd { kTimedOut, kFailed, kMustList };

  // The URL of the objects, ready for more parameters.
  [[nodiscard]] std::string Query() const;
  Task<ApiResponse> ListPages(std::uint64_t list);
  Task<bool> IsUndefined();
  Task<WatchEnd> Watch();
  // False if the watch cannot go on.
  bool Apply(std::string_view event);
  void Advance(Version version);

  const Source source_;
  std::size_t current_ = 0;
  bool served_ = false;
  bool forbidden_ = false;  // Which is why it is not served.
  Version version_ = 0;
  std::uint64_t lists_begun_ = 0;
  std::uint64_t lists_done_ = 0;
  std::uint64_t lists_wanted_ = 1;
  std::uint64_t last_refused_ = 0;
  std::string refusal_;
  std::optional<std::pair<Version, Instant>> ahead_;
  Duration lag_{};
  Signal progress_;
  Signal interrupt_;
};

}  // namespace allot
