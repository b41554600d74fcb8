#pragma once

#include <functional>
#include <string>

#include "operator/base/meta.h"
#include "operator/base/result.h"
#include "operator/runtime/async/shared_read.h"
#include "operator/runtime/kube/api.h"

namespace allot {

inline constexpr std::string_view kLeaderTrouble = "allot.gpu/trouble";  // An annotation of the Lease.

// Leader election on a Lease. A lease is no lock: a process can pause for any time after it has checked.
// Whatever must not be done by an old leader needs a fence, of which Confirm is one half.
class Elector {
 public:
  struct Options {
    std::string ns;
    std::string name = "allot";
    std::string replica;  // Unique among running processes. A successor of the same name takes over at once.
    std::string address;  // Where the others reach this replica.
    Duration duration = 15s;
    Duration poll = 500ms;
    std::function<std::string()> trouble;  // What keeps this replica from working, for the Lease to tell.
  };

  // `changed` runs on the loop when a term begins or ends.
  Elector(Api& api, Options options, std::function<void(bool leading)> changed);

  // Runs until cancelled or resigned.
  Task<> Run();
  // Ends the term and frees the Lease, so that a standby need not wait for it to expire.
  Task<> Resign();
  // Succeeds if a read of the Lease that began after this call shows the current term.
  Future<Result<>> Confirm() { return confirm_.Read(); }

  [[nodiscard]] bool leading() const { return leading_; }
  // Empty if nobody else is known to lead.
  [[nodiscard]] std::string leader_address() const;

 private:
  struct Record {
    Version version = 0;  // Zero if there is no Lease.
    std::string holder;
    std::string address;
    Duration duration{};
    std::int64_t transitions = 0;
    WallTime acquired;
  };

  Task<Result<>> Read();
  Task<bool> Write(Record record);
  Task<Result<>> ReadTerm();
  void Adopt(const ApiResponse& reply);
  [[nodiscard]] bool MayTakeOver() const;
  void Renewed(Instant sent);
  void EndTerm();

  Api& api_;
  const Options options_;
  const std::function<void(bool)> changed_;
  std::string term_;  // The holder identity of this term, or of the next. Never used for two.
  Record record_;
  Instant record_seen_;
  Instant renewed_;
  bool leading_ = false;
  bool resigned_ = false;
  SharedRead<Result<>> confirm_;
  Scope scope_;
};

}  // namespace allot
