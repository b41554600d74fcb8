#include "operator/runtime/kube/reflector.h"

#include <bit>
#include <limits>

#include "operator/base/log.h"

namespace allot {
namespace {

constexpr int kPageSize = 500;
constexpr Duration kAbsentResourceRetry = 30s;
constexpr Duration kForbiddenResourceRetry = 10s;
// The server sends a bookmark every minute, so a longer silence is a dead connection.
constexpr Duration kWatchSilence = 90s;

}  // namespace

Reflector::Reflector(Api& api, Source source)
    : api_(api), source_(std::move(source)), progress_(api.loop()), interrupt_(api.loop()) {}

Task<> Reflector::Run() {
  Loop& loop = api_.loop();
  for (int failures = 0;;) {
    if (failures > 0) co_await Sleep(loop, Backoff(loop, failures, 100ms, 2s));
    if (lists_done_ < lists_wanted_) {
      const Result<> listed = co_await List();
      failures = listed ? 0 : failures + 1;
      if (!listed && std::has_single_bit(static_cast<unsigned>(failures)))
        log::Warning("list failed", {{"resource", resource().plural}, {"error", listed.error()}});
    } else if (!served_) {
      co_await interrupt_.Wait(forbidden_ ? kForbiddenResourceRetry : kAbsentResourceRetry);
      lists_wanted_ = lists_begun_ + 1;
    } else {
      const Instant opened = loop.Now();
      const WatchEnd end = co_await Watch();
      const bool fruitless = end != WatchEnd::kMustList && loop.Now() - opened < 1s;
      failures = end == WatchEnd::kFailed || fruitless ? failures + 1 : 0;
      if (end == WatchEnd::kMustList) lists_wanted_ = lists_begun_ + 1;
    }
  }
}

Task<Result<>> Reflector::List() {
  const std::uint64_t list = ++lists_begun_;
  ApiResponse response;
  for (std::size_t tried = 0; tried < source_.versions.size(); ++tried) {
    response = co_await ListPages(list);
    if (!response.not_found()) break;
    current_ = (current_ + 1) % source_.versions.size();
  }
  if (!response.ok()) {
    const bool forbidden = response.status == 403;
    const bool absent = response.not_found() && source_.optional && co_await IsUndefined();
    if (forbidden ? !source_.dispensable : !absent) {
      const Result<> failure = Fail("listing {}: {}", resource().plural, response.Message());
      if (forbidden || response.not_found()) {
        refusal_ = failure.error();
        last_refused_ = list;
        progress_.Notify();
      }
      co_return failure;
    }
    if (forbidden && !synced()) log::Warning("not allowed to list", {{"resource", resource().plural}});
    served_ = false;
    forbidden_ = forbidden;
    Sweep(list, std::numeric_limits<Version>::max());
  }
  lists_done_ = list;
  refusal_.clear();
  progress_.Notify();
  co_return Result<>();
}

Task<bool> Reflector::IsUndefined() {
  if (source_.definition.empty()) co_return true;
  const ApiResponse reply = co_await api_.Get(
      Resource{"apiextensions.k8s.io/v1", "customresourcedefinitions"}.Path("", source_.definition));
  co_return reply.absent();
}

std::string Reflector::Query() const {
  const std::string field = !source_.name.empty()   ? "metadata.name=" + source_.name
                            : !source_.node.empty() ? "spec.nodeName=" + source_.node
                                                    : "";
  return resource().Path(source_.ns) + (field.empty() ? "?" : "?fieldSelector=" + UrlEscape(field) + "&");
}

Task<ApiResponse> Reflector::ListPages(std::uint64_t list) {
  const std::string first_page = fmt::format("{}limit={}", Query(), kPageSize);
  for (std::string path = first_page;;) {
    // An expired continue token fails the list as a whole: its replacement would give an inconsistent one.
    ApiResponse response = co_await api_.Get(path);
    if (!response.ok()) co_return response;
    const JsonDocument page(response.body);
    if (!page["metadata"]) co_return ApiResponse{.body = fmt::format("not a list: {}", page.error())};
    const Version version = ReadMeta(page.root()).version;
    if (version < version_) {  // etcd was restored from a backup, and what we hold is from another history.
      Sweep(list, std::numeric_limits<Version>::max());
      version_ = 0;
    }
    for (const JsonView item : page["items"].Items()) Upsert(item, list);
    const std::string_view next = page["metadata"]["continue"].View();
    if (next.empty()) {
      served_ = true;
      Sweep(list, version);
      Advance(version);
      co_return ApiResponse{.status = 200};
    }
    path = first_page + "&continue=" + UrlEscape(next);
  }
}

Task<Reflector::WatchEnd> Reflector::Watch() {
  std::optional<WatchEnd> end;
  const auto finish = [&](WatchEnd how) {
    if (!end) end = how;
    interrupt_.Notify();
  };
  const std::string path =
      fmt::format("{}watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}", Query(),
                  version_, 300 + api_.loop().Random() % 300);
  const auto stream = api_.transport().Open(
      {.path = path, .timeout = kWatchSilence},
      [&](std::string_view event) {
        if (!end && !Apply(event)) finish(WatchEnd::kMustList);
      },
      [&](const ApiResponse& response) {
        const bool gone = response.status == 410 || response.not_found();
        if (response.status == 403) lists_wanted_ = lists_begun_ + 1;  // To learn whether all is forbidden.
        if (!response.ok())
          log::Debug("watch ended", {{"resource", resource().plural}, {"error", response.Message()}});
        finish(response.ok() ? WatchEnd::kTimedOut : gone ? WatchEnd::kMustList : WatchEnd::kFailed);
      });
  co_await interrupt_.Until([&] { return end || lists_done_ < lists_wanted_; }, 11min);
  co_return end.value_or(lists_done_ < lists_wanted_ ? WatchEnd::kMustList : WatchEnd::kTimedOut);
}

bool Reflector::Apply(std::string_view event) {
  const JsonDocument document(event);
  const std::string_view type = document["type"].View();
  const JsonView object = document["object"];
  if (type == "ADDED" || type == "MODIFIED") {
    Upsert(object, 0);
  } else if (type == "DELETED") {
    Remove(ReadMeta(object));
  } else if (type != "BOOKMARK") {
    log::Info("watch must start again",
              {{"resource", resource().plural}, {"cause", object["message"].View()}});
    return false;
  }
  Advance(ReadVersion(object));
  return true;
}

void Reflector::Advance(Version version) {
  version_ = std::max(version_, version);
  if (ahead_ && version_ >= ahead_->first)
    lag_ = api_.loop().Now() - std::exchange(ahead_, std::nullopt)->second;
  progress_.Notify();
}

void Reflector::NoteAhead(Version version) {
  if (!ahead_) ahead_.emplace(version, api_.loop().Now());
}

Task<Result<>> Reflector::Refresh() {
  Relist();
  for (const std::uint64_t wanted = lists_wanted_; lists_done_ < wanted; co_await progress_.Wait(1min)) {
    if (last_refused_ >= wanted) co_return Fail("{}", refusal_);
  }
  co_return Result<>();
}

void Reflector::Relist() {
  lists_wanted_ = lists_begun_ + 1;
  interrupt_.Notify();
}

Task<Result<>> Reflector::Reach(Version version) {
  if (co_await CatchUp(version, Patience())) co_return Result<>();
  co_return co_await Refresh();
}

Task<bool> Reflector::CatchUp(Version version, Duration timeout) {
  return progress_.Until([this, version] { return version_ >= version; }, timeout);
}

}  // namespace allot
