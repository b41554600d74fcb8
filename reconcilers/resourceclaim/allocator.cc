#include "reconcilers/resourceclaim/allocator.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "operator/model/keys.h"
#include "reconcilers/resourceclaim/claim_writes.h"

namespace allot {
namespace {

// Named after the pod's UID, so that a second try finds the first one's.
std::string ExtendedClaimName(const Meta& pod) { return "extended-resources-" + pod.uid; }

bool Records(const Pod& pod, const std::string& claim) {
  return std::ranges::count(pod.claims, claim, &ClaimRef::object) > 0;
}

// The entries of reservedFor, without the pod's.
std::vector<Json> OtherConsumers(JsonView claim, const Meta& pod) {
  std::vector<Json> others;
  for (const JsonView consumer : claim["status"]["reservedFor"].Items()) {
    if (consumer["uid"].View() != pod.uid) others.push_back(Copy(consumer));
  }
  return others;
}

MetadataPatch FlagPatch(const ResourceClaim& claim, const Meta& pod, std::string token) {
  std::vector<std::string> uids{pod.uid};
  for (const Meta& other : claim.reserved_by_binder) {
    if (other.uid != pod.uid) uids.push_back(other.uid);
  }
  MetadataPatch patch = MetadataPatch::IfUnchanged(claim.meta);
  patch.Annotate(keys::kAttempt, std::move(token)).Annotate(keys::kReservedFor, Join(uids, ","));
  if (!claim.allocated) patch.Finalizers(ProtectedFinalizers(claim));
  return patch;
}

}  // namespace

Task<Step> ClaimAllocator::Allocate(BindRequestPtr request, PodPtr pod) {
  if (std::ranges::count(pod->claims, "", &ClaimRef::object) > 0) {
    co_await context_.caches.pods.Fetch(pod->meta.ns, pod->meta.name);
    if (const PodPtr fresh = context_.Current(pod->meta)) pod = fresh;
  }
  for (const auto& [entry, allocation] : request->claims) {
    const auto ref = std::ranges::find(pod->claims, entry, &ClaimRef::entry);
    if (ref == pod->claims.end() || entry.empty())
      co_return Step::Refused(fmt::format("the pod has no resource claim {}", Quote(entry)));
    if (ref->object.empty())
      co_return Step::Waiting(fmt::format("resource claim {} to be made from its template", Quote(entry)));
    if (Step step = co_await Reserve(pod->meta, ref->object, allocation); !step.done()) co_return step;
  }
  co_return request->extended_claim.empty() ? Step::Done() : co_await AllocateExtended(request, pod->meta);
}

Task<Step> ClaimAllocator::Reserve(Meta pod, std::string name, std::string allocation) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const std::string doing = "reserving ResourceClaim " + name;
  const NamedMutex::Lock lock = co_await writing_.Acquire(KeyOf(pod.ns, name));
  const ApiResponse reply = co_await context_.api.Get(PathOf(pod, name));
  if (reply.absent()) co_return Step::Refused(doing + ": it does not exist");
  if (!reply.ok()) co_return Step::From(reply, doing);
  const JsonDocument object(reply.body);
  ResourceClaim claim = ReadResourceClaim(object.root(), context_.settings);

  const JsonDocument wanted(allocation);
  if (wanted["devices"]["results"].Size() > 0) {
    std::vector<ResourceClaim::Allocation> devices = ReadAllocation(wanted.root());
    if (claim.allocated &&
        !std::ranges::is_permutation(devices, claim.devices, &ResourceClaim::Allocation::IsOn))
      co_return Step::Refused(doing + ": it holds other devices than the request names");
    claim.devices = std::move(devices);
  } else if (!claim.allocated) {
    co_return Step::Refused(doing + ": the request allocates no device");
  }
  if (Step step = CheckRivals(claim); !step.done()) co_return step;

  Written written = co_await claims.Patch(FlagPatch(claim, pod, FreshToken(context_.loop)));
  if (written.ok() && std::ranges::count(claim.consumers, pod.uid) == 0) {
    std::vector<Json> consumers = OtherConsumers(object.root(), pod);
    consumers.push_back({{"resource", "pods"}, {"name", pod.name}, {"uid", pod.uid}});
    written = co_await claims.Patch(
        claim.meta, ClaimStatusPatch(written.version, consumers, claim.allocated ? "" : allocation),
        "/status");
  }
  co_return Step::From(written, doing);
}

Step ClaimAllocator::CheckRivals(const ResourceClaim& claim) const {
  const std::string rival = context_.cluster.ledger.dra().RivalOf(claim);
  if (rival.empty()) return Step::Done();
  return Step::Refused(fmt::format("reserving ResourceClaim {}: claim {} holds that device", claim.meta.name,
                                   ClaimAsSeenBy(claim.meta.ns, rival)));
}

Task<Step> ClaimAllocator::AllocateExtended(BindRequestPtr request, Meta pod) {
  const JsonDocument wanted(request->extended_claim);
  const std::string name = ExtendedClaimName(pod);
  const Json owner{
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid}, {"controller", true}};
  Json claim{{"metadata", {{"name", name}, {"ownerReferences", Json::array({owner})}}}};
  claim["metadata"]["annotations"]["resource.kubernetes.io/extended-resource-claim"] = "true";
  claim["spec"]["devices"]["requests"] = Copy(wanted["deviceRequests"]);
  const Written created = co_await context_.caches.claims.Create(pod.ns, name, Dump(claim));
  if (!created.ok() && !created.conflict())
    co_return Step::From(created, "creating the pod's extended-resource claim");
  if (Step step = co_await Reserve(pod, name, wanted["allocation"].Dump()); !step.done()) co_return step;
  co_return co_await RecordExtended(
      pod, {{"resourceClaimName", name}, {"requestMappings", Copy(wanted["containerMappings"])}});
}

// The condition keeps this off a pod that another leader has bound.
Task<Step> ClaimAllocator::RecordExtended(Meta pod, Json record) {
  const PodPtr current = context_.Current(pod);
  if (!current || current->bound()) co_return Step::Waiting("the pod to settle");
  const Json patch{{"metadata", {{"resourceVersion", std::to_string(current->meta.version)}}},
                   {"status", {{"extendedResourceClaimStatus", record}}}};
  const Written reply = co_await context_.caches.pods.Patch(pod, Dump(patch), "/status");
  co_return Step::From(reply, "recording the pod's extended-resource claim");
}

Task<Step> ClaimAllocator::Check(Meta pod, std::string node) {
  const PodPtr current = context_.Current(pod);
  if (!current) co_return Step::Waiting("the pod to settle");
  for (const ClaimRef& ref : current->claims) {
    if (ref.object.empty()) continue;
    Step step = current->scheduling ? co_await CheckReserved(pod, ref.object, node)
                                    : co_await CheckUnrivalled(pod, ref.object);
    if (!step.done()) co_return step;
  }
  co_return current->scheduling && current->requests.gpus > 0 ? co_await CheckWholeGpus(current, node)
                                                              : Step::Done();
}

// On a node that serves them through DRA, kube-scheduler has just recorded a claim in the pod's status. On
// any other, the record of an earlier try would make the kubelet pass over the device plugin.
Task<Step> ClaimAllocator::CheckWholeGpus(PodPtr pod, std::string node) {
  const NodeBook* book = context_.ledger.FindNode(node);
  if (book == nullptr || !book->node || !book->node->backend->uses_claims)
    co_return pod->scheduling->extended_claim.empty() ? Step::Done()
                                                      : co_await RecordExtended(pod->meta, nullptr);
  if (Result<> read = co_await context_.caches.pods.Fetch(pod->meta.ns, pod->meta.name); !read)
    co_return Step::Retry(read.error());
  pod = context_.Current(pod->meta);
  if (!pod || pod->bound()) co_return Step::Waiting("the pod to settle");
  if (!pod->scheduling->extended_claim.empty())
    co_return co_await CheckReserved(pod->meta, pod->scheduling->extended_claim, node);
  co_return Step::Refused(
      fmt::format("node {} serves {} through DRA, and kube-scheduler made no claim: it needs the gate "
                  "DRAExtendedResource",
                  node, keys::kWholeGpu));
}

// kube-scheduler gives up a pod's claims if its bind call breaks off.
Task<Step> ClaimAllocator::CheckReserved(Meta pod, std::string name, std::string node) {
  if (Result<> read = co_await context_.caches.claims.Fetch(pod.ns, name); !read)
    co_return Step::Retry(read.error());
  const ResourceClaimPtr claim = context_.caches.claims.Find(KeyOf(pod.ns, name));
  if (claim && std::ranges::count(claim->consumers, pod.uid) > 0 &&
      (claim->node.empty() || claim->node == node))
    co_return Step::Done();
  co_return Step::Refused(
      fmt::format("ResourceClaim {} is no longer reserved for the pod on {}", name, node));
}

// Of two claims that were given one GPU, the later to be written sees the other once the watch has reached
// it.
Task<Step> ClaimAllocator::CheckUnrivalled(Meta pod, std::string name) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const ResourceClaimPtr claim = claims.Find(KeyOf(pod.ns, name));
  if (!claim || context_.cluster.ledger.dra().PoolsOf(*claim).empty()) co_return Step::Done();
  if (!co_await claims.CatchUp(claim->meta.version, claims.Patience()))
    co_return Step::Waiting("the watch of ResourceClaims to catch up");
  co_return CheckRivals(*claim);
}

bool ClaimAllocator::HasLeftovers(const Pod& pod) const {
  if (pod.scheduling) return false;
  const auto find = [&](const std::string& name) {
    return context_.caches.claims.Find(KeyOf(pod.meta.ns, name));
  };
  const std::string extended = ExtendedClaimName(pod.meta);
  if (pod.bound()) return find(extended) && !Records(pod, extended);
  if (context_.ledger.IsAt(pod.meta.uid, Stage::kBound)) return false;
  return find(extended) || std::ranges::any_of(pod.claims, [&](const ClaimRef& ref) {
           const ResourceClaimPtr claim = find(ref.object);
           return claim && std::ranges::count(claim->reserved_by_binder, pod.meta.uid, &Meta::uid) > 0;
         });
}

Task<Result<>> ClaimAllocator::Deallocate(PodPtr pod) {
  const PodPtr current = context_.Current(pod->meta);
  if (current) pod = current;
  const std::string extended = ExtendedClaimName(pod->meta);
  for (const ClaimRef& ref : pod->bound() ? std::span<const ClaimRef>() : pod->claims) {
    // KAI's binder gives an extended-resource claim another name.
    if (!ref.object.empty() && ref.object != extended) {
      if (const Result<Meta> released = co_await Release(pod->meta, ref.object); !released)
        co_return Fail(released);
    }
    if (ref.entry.empty() && current) {
      if (const Step erased = co_await RecordExtended(pod->meta, nullptr); !erased.done())
        co_return Fail("{}", erased.why);
    }
  }

  const bool in_use = pod->bound() && Records(*pod, extended);
  if (in_use || !context_.caches.claims.Find(KeyOf(pod->meta.ns, extended))) co_return Result<>();
  co_return co_await RemoveExtended(pod->meta);
}

Task<Result<Meta>> ClaimAllocator::Release(Meta pod, std::string name) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const NamedMutex::Lock lock = co_await writing_.Acquire(KeyOf(pod.ns, name));
  const ApiResponse reply = co_await context_.api.Get(PathOf(pod, name));
  if (reply.absent()) co_return Meta{};
  if (!reply.ok()) co_return Fail("reading claim {}: {}", name, reply.Message());
  const JsonDocument object(reply.body);
  claims.Offer(object.root());
  ResourceClaim claim = ReadResourceClaim(object.root(), context_.settings);
  // A successor that flagged the claim before that read fails this; one that does so later, the writes below.
  if (const Result<> leading = co_await context_.elector.Confirm(); !leading) co_return Fail(leading);

  // It may have been flagged and never allocated.
  bool freed = !claim.allocated && object["metadata"]["annotations"][keys::kReservedFor];
  if (std::ranges::count(claim.consumers, pod.uid) > 0) {
    const std::vector<Json> others = OtherConsumers(object.root(), pod);
    freed = others.empty() && claim.freed_with_pods;
    const Written written = co_await claims.Patch(
        claim.meta, ClaimStatusPatch(claim.meta.version, others, freed ? "null" : ""), "/status");
    if (!written.ok()) co_return Fail(written.Outcome("releasing claim"));
    claim.meta.version = written.version;
  }
  if (freed) {
    const Written written = co_await claims.Patch(claim.meta, FreedClaimPatch(claim));
    if (!written.ok()) co_return Fail(written.Outcome("releasing claim"));
    claim.meta.version = written.version;
  }
  co_return claim.meta;
}

Task<Result<>> ClaimAllocator::RemoveExtended(Meta pod) {
  const std::string name = ExtendedClaimName(pod);
  const Result<Meta> released = co_await Release(pod, name);
  if (!released) co_return Fail(released);
  if (!released->uid.empty()) {
    const ApiResponse reply =
        co_await context_.api.Delete(PathOf(pod, name), DeleteOptionsJson(released->uid, released->version));
    if (!reply.ok() && !reply.absent()) co_return Fail("deleting claim {}: {}", name, reply.Message());
  }
  co_return co_await context_.caches.claims.Fetch(pod.ns, name);
}

std::string ClaimAllocator::PathOf(const Meta& pod, const std::string& name) const {
  return context_.caches.claims.resource().Path(pod.ns, name);
}

}  // namespace allot
