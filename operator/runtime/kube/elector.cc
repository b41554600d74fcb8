#include "operator/runtime/kube/elector.h"

#include "operator/base/json_value.h"
#include "operator/base/log.h"

namespace allot {
namespace {

constexpr std::string_view kLeaderAddress = "allot.gpu/leader-address";

}  // namespace

Elector::Elector(Api& api, Options options, std::function<void(bool)> changed)
    : api_(api),
      options_(std::move(options)),
      changed_(std::move(changed)),
      term_(options_.replica + "_" + FreshToken(api.loop())),
      confirm_(api.loop(), [this] { return ReadTerm(); }),
      scope_(api.loop()) {}

Task<> Elector::Run() {
  Loop& loop = api_.loop();
  for (bool renewed = false; !resigned_;
       co_await Sleep(loop, renewed ? options_.duration / 5 : options_.poll)) {
    if (!std::exchange(renewed, false)) {
      if (const Result<> read = co_await Read(); !read) {
        log::Warning("cannot read the lease", {{"error", read.error()}});
        continue;
      }
    }
    if (resigned_ || (record_.holder != term_ && !MayTakeOver())) continue;
    Record record = record_;
    if (record.holder != term_)
      record = {record.version,         term_,         options_.address, options_.duration,
                record.transitions + 1, loop.WallNow()};
    const Instant sent = loop.Now();
    renewed = co_await Write(std::move(record)) && record_.holder == term_ && !resigned_;
    if (renewed) Renewed(sent);
  }
}

Task<> Elector::Resign() {
  resigned_ = true;
  const std::string term = term_;
  EndTerm();
  // A renewal may still be in flight, hence the second try.
  for (int attempt = 0; attempt < 2 && co_await Read() && record_.holder == term; ++attempt) {
    if (co_await Write({.version = record_.version, .duration = 1s, .transitions = record_.transitions}))
      break;
  }
}

std::string Elector::leader_address() const {
  return record_.holder.empty() || record_.address == options_.address ? "" : record_.address;
}

Task<Result<>> Elector::Read() {
  const Version known = record_.version;
  const ApiResponse reply = co_await api_.CallOnce(
      {.path = kLeases.Path(options_.ns, options_.name), .timeout = options_.duration / 3});
  if (!reply.ok() && !reply.not_found()) co_return Fail("reading the lease: {}", reply.Message());
  // Only a reply that crossed with a newer one is stale. Otherwise the Lease was deleted, or etcd restored.
  if (record_.version == known && (reply.not_found() || ReadVersion(JsonDocument(reply.body).root()) < known))
    record_ = {};
  if (reply.ok()) Adopt(reply);
  if (leading_ && record_.holder != term_) EndTerm();
  co_return Result<>();
}

Task<bool> Elector::Write(Record record) {
  const bool exists = record.version != 0;
  Json lease{{"apiVersion", kLeases.group_version}, {"kind", "Lease"}};
  lease["metadata"] = {{"name", options_.name},
                       {"resourceVersion", exists ? std::to_string(record.version) : ""},
                       {"annotations", {{kLeaderAddress, record.address}}}};
  if (const std::string trouble = options_.trouble ? options_.trouble() : ""; !trouble.empty())
    lease["metadata"]["annotations"][kLeaderTrouble] = trouble;
  lease["spec"] = {{"holderIdentity", record.holder},
                   {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(record.duration).count()},
                   {"leaseTransitions", record.transitions},
                   {"acquireTime", FormatMicroTime(record.acquired)},
                   {"renewTime", FormatMicroTime(api_.loop().WallNow())}};
  const ApiResponse reply =
      co_await api_.CallOnce({.method = exists ? "PUT" : "POST",
                              .path = kLeases.Path(options_.ns, exists ? options_.name : ""),
                              .body = Dump(lease),
                              .timeout = options_.duration / 3});
  if (reply.ok()) Adopt(reply);
  if (!reply.ok() && !reply.conflict()) log::Warning("cannot write the lease", {{"error", reply.Message()}});
  co_return reply.ok();
}

Task<Result<>> Elector::ReadTerm() {
  const std::string term = term_;
  if (Result<> read = co_await Read(); !read) co_return read;
  if (record_.holder != term) co_return Fail("this replica no longer leads");
  co_return Result<>();
}

void Elector::Adopt(const ApiResponse& reply) {
  const JsonDocument lease(reply.body);
  if (ReadVersion(lease.root()) <= record_.version) return;
  const JsonView spec = lease["spec"];
  record_ = {.version = ReadVersion(lease.root()),
             .holder = spec["holderIdentity"].Str(),
             .address = lease["metadata"]["annotations"][kLeaderAddress].Str(),
             .duration = std::chrono::seconds(spec["leaseDurationSeconds"].Int().value_or(0)),
             .transitions = spec["leaseTransitions"].Int().value_or(0),
             .acquired = ParseTime(spec["acquireTime"].View()).value_or(WallTime{})};
  record_seen_ = api_.loop().Now();
}

// Expiry is judged by our own clock, from when we last saw the record change: clocks need not agree.
bool Elector::MayTakeOver() const {
  return record_.holder.empty() || record_.holder.starts_with(options_.replica + "_") ||
         api_.loop().Now() - record_seen_ >= record_.duration;
}

void Elector::Renewed(Instant sent) {
  renewed_ = sent;
  scope_.Post(
      [this, sent] {
        if (renewed_ == sent) EndTerm();
      },
      options_.duration * 2 / 3);
  if (std::exchange(leading_, true)) return;
  log::Info("leading", {{"term", term_}});
  changed_(true);
}

void Elector::EndTerm() {
  if (!std::exchange(leading_, false)) return;
  log::Info("no longer leading", {{"term", term_}});
  term_ = options_.replica + "_" + FreshToken(api_.loop());
  changed_(false);
}

}  // namespace allot
