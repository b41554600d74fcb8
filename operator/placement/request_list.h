#pragma once

#include <set>

#include "operator/placement/decide.h"

namespace allot {

// Collects what waiting pods ask for. Judging a gang goes through all its members, so it is done once.
class RequestList {
 public:
  [[nodiscard]] bool Covers(const Pod& pod) const {
    return pod.MayBeInGang() && gangs_.contains(pod.group_key);
  }

  // Takes what RequestOf says of the pod.
  void Add(const Pod& pod, tl::expected<Request, Wait> request) {
    const Reason reason = request ? Reason::kFits : request.error().reason;
    if (request ? request->is_gang : reason == Reason::kGangIncomplete || reason == Reason::kGangSpecMissing)
      gangs_.insert(pod.group_key);
    if (request) requests_.push_back(*std::move(request));
  }

  [[nodiscard]] std::vector<Request> Take() { return std::move(requests_); }

 private:
  std::vector<Request> requests_;
  std::set<std::string> gangs_;
};

}  // namespace allot
