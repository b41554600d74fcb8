#pragma once

#include <map>
#include <set>

#include "reconcilers/bindrequest/step.h"
#include "reconcilers/context.h"

namespace allot {

// The binder's last word on queues and quotas. A watch may be any time late, so the objects that cap a pod
// are read afresh once its bind has begun. Binds that begin together share those reads.
class CapChecks {
 public:
  // Reads that begin from now on are new enough for it.
  using Ticket = std::uint64_t;

  // `resume` is called with the key of a pod that had to wait.
  CapChecks(Context& context, std::function<void(const std::string&)> resume)
      : context_(context), resume_(std::move(resume)), scope_(context.loop) {}

  [[nodiscard]] Ticket Begin() const { return reads_begun_ + 1; }
  // Takes a ticket and starts its reads, for a bind that is about to begin.
  [[nodiscard]] Ticket ReadAhead(const Pod& pod);
  // Done once all has been read since the ticket was taken. Starts the reads that are missing.
  [[nodiscard]] Step Read(const Pod& pod, Ticket ticket);
  // Whether the pod's entry in the ledger is within all that has been read.
  [[nodiscard]] Step Judge(const Booking& entry) const;

 private:
  enum class Kind { kQueue, kAllQueues, kNamespace };
  using Subject = std::pair<Kind, std::string>;
  struct Reading {
    Ticket succeeded = 0;
    std::string error;  // Of the last read.
    bool running = false;
    std::set<std::string> waiting;
  };

  [[nodiscard]] std::vector<Subject> SubjectsOf(const Pod& pod) const;
  void Start(const Subject& subject);
  Task<> Fetch(Subject subject);

  Context& context_;
  const std::function<void(const std::string&)> resume_;
  std::map<Subject, Reading> readings_;
  Ticket reads_begun_ = 0;
  Scope scope_;
};

}  // namespace allot
