#include "reconcilers/scheduling/request_writer.h"

#include "crds/bind_request_codec.h"
#include "operator/placement/gang_search.h"
#include "operator/placement/judge.h"

namespace allot {
namespace {

constexpr int kGangWrites = 8;

}  // namespace

RequestWriter::RequestWriter(Context& context, Holds& holds, Waker& waker)
    : context_(context),
      holds_(holds),
      gang_turns_(context.loop, kGangWrites),
      queue_(context.loop, "request", kGangWrites,
             [this](std::string key) { return Reconcile(std::move(key)); }),
      subscription_(context.caches.requests.Subscribe(
          [this, &waker](const BindRequestPtr& before, const BindRequestPtr& after) {
            // With no call to fail, nothing else tells kube-scheduler to try again.
            if (!before || !before->open() || (after && after->open())) return;
            const PodPtr pod = context_.caches.pods.Find(before->PodKey());
            if (!pod || !pod->bindable() || context_.ledger.IsAt(pod->meta.uid, Stage::kBound) ||
                !NeedsNoCall(*pod))
              return;
            holds_.Withdraw(*pod);
            waker.Wake(*pod);
          })) {}

bool RequestWriter::NeedsNoCall(const Pod& pod) const {
  const std::optional<Gang> gang = pod.scheduling ? context_.cluster.GangOf(pod) : std::nullopt;
  return gang && std::cmp_greater(gang->min_member, kLargeGang) && !gang->has_claims &&
         !(gang->has_whole_gpus && context_.ledger.dra().ServesWholeGpus());
}

Task<Reconciled> RequestWriter::Reconcile(std::string key) {
  const PodPtr pod = context_.caches.pods.Find(key);
  if (!pod || !context_.ledger.IsAt(pod->meta.uid, Stage::kHeld)) co_return Next::OnChange();
  const Result<BindRequestPtr> request = co_await Write(pod->meta);
  if (!request) co_return Fail(request);  // And again, until the hold lapses.
  holds_.RenewGang(pod->group_key);
  co_return Next::OnChange();
}

Task<Result<BindRequestPtr>> RequestWriter::Write(Meta pod) {
  Cache<BindRequest>& requests = context_.caches.requests;
  const PodPtr current = context_.Current(pod);
  Semaphore::Permit turn;
  if (current && current->MayBeInGang()) turn = co_await gang_turns_.Acquire();
  ApiResponse reply;
  for (int tries = 0; tries < 5; ++tries) {
    for (const BindRequestPtr& request : context_.requests_by_pod.Find(pod.Key())) {
      if (request->pod_uid.empty() || request->pod_uid == pod.uid) co_return request;
    }
    const Booking* entry = context_.ledger.Find(pod.uid);
    if (entry == nullptr || entry->stage != Stage::kHeld) co_return Fail("the pod's hold has lapsed");

    if (const BindRequestPtr earlier = requests.Find(pod.Key())) {
      // That of a failed try, or of an earlier pod with this name.
      reply = co_await requests.Delete(earlier->meta);
    } else {
      reply = co_await requests.Create(pod.ns, pod.name,
                                       BindRequestJson(*entry, PortionOf(context_.ledger, *entry)));
      if (reply.ok())
        co_return std::make_shared<const BindRequest>(ReadBindRequest(JsonDocument(reply.body).root()));
    }
    if (reply.refused()) break;
  }
  co_return Fail("writing the BindRequest: {}", reply.Message());
}

}  // namespace allot
