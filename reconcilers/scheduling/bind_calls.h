#pragma once

#include <map>
#include <set>

#include "reconcilers/resourceclaim/claims.h"
#include "reconcilers/scheduling/request_writer.h"

namespace allot {

// Turns kube-scheduler's bind calls into BindRequests. It answers success only once the Binding is stored: a
// pod that is told so wrongly is never scheduled again.
class BindCalls {
 public:
  BindCalls(Context& context, Holds& holds, RequestWriter& requests, Claims& claims);

  Task<Result<>> Bind(Meta pod, std::string node);
  // How many calls wait for their BindRequest to be stored.
  [[nodiscard]] std::size_t backlog() const { return writing_; }

 private:
  struct Arrivals {
    int calls = 0;
    std::optional<std::uint64_t>
        complete_at;  // The ledger's revision when they were last found to be enough.
  };

  Task<Result<>> Serve(Meta pod, std::string node);
  Task<Result<>> AwaitGang(PodPtr pod);
  [[nodiscard]] bool HasArrived(const Pod& member);
  Task<Result<>> AwaitOutcome(Meta pod, BindRequestPtr request, Instant deadline);
  [[nodiscard]] bool Bound(const Meta& pod) const;
  void Notify(const std::string& pod_key);

  Context& context_;
  Holds& holds_;
  RequestWriter& requests_;
  Claims& claims_;
  std::map<std::string, Arrivals> arrivals_;               // By group key.
  std::multiset<std::string> calling_;                     // UIDs of the pods whose call is open.
  std::map<std::string, std::weak_ptr<Signal>> watchers_;  // By the pod's key.
  std::size_t writing_ = 0;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
