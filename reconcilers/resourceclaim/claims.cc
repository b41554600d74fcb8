#include "reconcilers/resourceclaim/claims.h"

#include <algorithm>

#include "crds/writes.h"

#include "operator/model/keys.h"
#include "operator/runtime/log.h"

namespace allot {
namespace {

// With it, Kubernetes frees the allocation when the claim's last pod ends.
constexpr std::string_view kDeleteProtection = "resource.kubernetes.io/delete-protection";

std::string JsonArray(const std::vector<std::string>& items) { return "[" + Join(items, ",") + "]"; }

std::string FinalizersJson(const std::vector<std::string>& finalizers, bool protect) {
  std::vector<std::string> items;
  for (const std::string& finalizer : finalizers) {
    if (finalizer != kDeleteProtection) items.push_back(JsonString(finalizer));
  }
  if (protect) items.push_back(JsonString(kDeleteProtection));
  return JsonArray(items);
}

std::vector<std::string> OtherConsumers(JsonView claim, const std::string& uid) {
  std::vector<std::string> others;
  for (const JsonView consumer : claim["status"]["reservedFor"].Items()) {
    if (consumer["uid"].View() != uid) others.push_back(consumer.Dump());
  }
  return others;
}

std::string StatusPatch(Version version, const std::string& fields) {
  return fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}},"status":{{{}}}}})", version, fields);
}

// A scheduler writes the allocation and the reservation together, so only a failed bind leaves a claim like
// this.
bool Unreserved(const ResourceClaim& claim) {
  return claim.allocated && claim.consumers.empty() &&
         std::ranges::count(claim.finalizers, kDeleteProtection) > 0;
}

// Named after the pod's UID, so that a second try finds the first one's.
std::string ExtendedClaimName(const Meta& pod) { return "extended-resources-" + pod.uid; }

}  // namespace

Claims::Claims(Context& context)
    : context_(context),
      users_(context.caches.pods,
             [](const Pod& pod) {
               std::vector<std::string> keys;
               keys.reserve(pod.claims.size());
               for (const ClaimRef& claim : pod.claims) keys.push_back(KeyOf(pod.meta.ns, claim.object));
               return keys;
             }),
      queue_(context.loop, "resourceclaim", 8,
             [this](std::string key) { return Reconcile(std::move(key)); }) {
  subscriptions_.push_back(
      context.caches.claims.Subscribe([this](const ResourceClaimPtr&, const ResourceClaimPtr& claim) {
        if (claim && (claim->abandoned || Unreserved(*claim))) queue_.Add(claim->meta.Key());
      }));
  subscriptions_.push_back(
      context.caches.slices.Subscribe([this](const ResourceSlicePtr&, const ResourceSlicePtr& slice) {
        if (slice) NoteDriver(slice->driver);
      }));
}

void Claims::NoteDriver(const std::string& driver) {
  if (!drivers_seen_.insert(driver).second || context_.cluster.dra.IsGpuDriver(driver)) return;
  if (Lower(driver).find("gpu") == std::string::npos) return;
  log::Warning(
      "a DRA driver looks like a GPU driver, but is not in the setting dra.drivers, so its devices are not "
      "counted",
      {{"driver", driver}});
}

Task<Reconciled> Claims::Reconcile(std::string key) {
  const ResourceClaimPtr claim = context_.caches.claims.Find(key);
  if (!claim) co_return Next::OnChange();
  const Use use = UseOf(*claim);
  if (!claim->abandoned) {
    // The bind may have failed with no leader there to mark the claim.

    if (!Unreserved(*claim)) co_return Next::OnChange();
    if (use != Use::kWanted) co_return Next::After(5s);
    co_return (
        co_await Write(claim->meta, "",
                       MetadataPatch::IfUnchanged(claim->meta).Annotate(keys::kAbandoned, "true").Json()))
        .map(Next::OnChange);
  }
  const bool in_use = use == Use::kBound;
  if (use == Use::kBeingBound || (!in_use && !claim->consumers.empty())) co_return Next::After(1s);

  Result<> written;
  if (in_use) {
    written = co_await Write(claim->meta, "",
                             MetadataPatch::For(claim->meta).Annotate(keys::kAbandoned, std::nullopt).Json());
  } else if (claim->allocated) {
    // The condition is what keeps this off a claim that a pod has reserved since.
    written = co_await Write(claim->meta, "/status",
                             StatusPatch(claim->meta.version, R"("allocation":null,"devices":null)"));
  } else {
    written = co_await Write(
        claim->meta, "",
        fmt::format(
            R"({{"metadata":{{"resourceVersion":"{}","annotations":{{"{}":null}},"finalizers":{}}}}})",
            claim->meta.version, keys::kAbandoned, FinalizersJson(claim->finalizers, false)));
  }
  co_return written.map(Next::OnChange);
}

Task<Result<>> Claims::Abandon(PodPtr pod) {
  for (const ClaimRef& ref : pod->claims) {
    if (ref.object.empty()) continue;
    if (Result<> read = co_await context_.caches.claims.Fetch(pod->meta.ns, ref.object); !read)
      co_return read;
    const ResourceClaimPtr claim = context_.caches.claims.Find(KeyOf(pod->meta.ns, ref.object));
    // Without the finalizer it was allocated by hand, perhaps to keep a GPU out of use.
    if (!claim || std::ranges::count(claim->finalizers, kDeleteProtection) == 0) continue;
    if (std::ranges::count(claim->consumers, pod->meta.uid) != 1 || UseOf(*claim) == Use::kBound) continue;
    Result<> marked = co_await Write(
        claim->meta, "", MetadataPatch::For(claim->meta).Annotate(keys::kAbandoned, "true").Json());
    if (!marked) co_return marked;
  }
  co_return Result<>();
}

Task<Step> Claims::Allocate(BindRequestPtr request, PodPtr pod) {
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

Task<Step> Claims::Reserve(Meta pod, std::string name, std::string allocation) {
  const std::string doing = "reserving ResourceClaim " + name;
  const ApiResponse read = co_await context_.api.Get(PathOf(pod.ns, name));
  if (!read.ok())
    co_return read.not_found() ? Step::Refused(doing + ": it does not exist") : Step::From(read, doing);
  const JsonDocument object(read.body);
  ResourceClaim claim = ReadResourceClaim(object.root(), context_.settings);
  if (std::ranges::count(claim.consumers, pod.uid) > 0) co_return Step::Done();

  std::string fields;
  if (!claim.allocated) {
    const JsonDocument wanted(allocation);
    if (wanted["devices"]["results"].Size() == 0)
      co_return Step::Refused(doing + ": the request allocates no device");
    claim.devices = ReadAllocation(wanted.root());
    if (const std::string rival = context_.cluster.dra.RivalOf(claim); !rival.empty()) {
      co_return Step::Refused(fmt::format("{}: claim {} holds that device", doing, rival));
    }
    const ApiResponse guarded = co_await context_.api.Patch(
        PathOf(pod.ns, name), fmt::format(R"({{"metadata":{{"resourceVersion":"{}","finalizers":{}}}}})",
                                          claim.meta.version, FinalizersJson(claim.finalizers, true)));
    claim.meta.version = context_.caches.claims.Offer(guarded);
    if (!guarded.ok()) co_return Step::From(guarded, doing);
    fields = R"("allocation":)" + allocation + ",";
  }
  std::vector<std::string> consumers = OtherConsumers(object.root(), pod.uid);
  consumers.push_back(
      fmt::format(R"({{"resource":"pods","name":{},"uid":{}}})", JsonString(pod.name), JsonString(pod.uid)));
  const ApiResponse reserved = co_await context_.api.Patch(
      PathOf(pod.ns, name) + "/status",
      StatusPatch(claim.meta.version, fields + R"("reservedFor":)" + JsonArray(consumers)));
  context_.caches.claims.Offer(reserved);
  co_return Step::From(reserved, doing);
}

Task<Step> Claims::AllocateExtended(BindRequestPtr request, Meta pod) {
  const JsonDocument wanted(request->extended_claim);
  const std::string name = ExtendedClaimName(pod);
  const ApiResponse created = co_await context_.api.Create(
      PathOf(pod.ns, ""),
      fmt::format(
          R"({{"metadata":{{"name":"{}","annotations":{{"resource.kubernetes.io/extended-resource-claim":"true"}},)"
          R"("ownerReferences":[{{"apiVersion":"v1","kind":"Pod","name":{},"uid":{},"controller":true}}]}},)"
          R"("spec":{{"devices":{{"requests":{}}}}}}})",
          name, JsonString(pod.name), JsonString(pod.uid), wanted["deviceRequests"].Dump()));
  if (!created.ok() && !created.conflict())
    co_return Step::From(created, "creating the pod's extended-resource claim");
  if (Step step = co_await Reserve(pod, name, wanted["allocation"].Dump()); !step.done()) co_return step;
  const ApiResponse recorded = co_await context_.api.Patch(
      kPods.Path(pod.ns, pod.name) + "/status",
      fmt::format(
          R"({{"metadata":{{"uid":{}}},"status":{{"extendedResourceClaimStatus":{{"resourceClaimName":"{}","requestMappings":{}}}}}}})",
          JsonString(pod.uid), name, wanted["containerMappings"].Dump()));
  context_.caches.pods.Offer(recorded);
  co_return Step::From(recorded, "recording the pod's extended-resource claim");
}

Task<Result<>> Claims::Deallocate(PodPtr pod) {
  const PodPtr current = context_.Current(pod->meta);
  Pod holder = current ? *current : *pod;
  const std::string extended = ExtendedClaimName(pod->meta);
  const bool recorded = std::ranges::count(holder.claims, extended, &ClaimRef::object) > 0;
  const bool made = recorded || context_.caches.claims.Find(KeyOf(pod->meta.ns, extended));
  if (made && !recorded) holder.claims.push_back({"", extended});

  if (Result<> marked = co_await Abandon(std::make_shared<const Pod>(holder)); !marked) co_return marked;
  for (const ClaimRef& ref : holder.claims) {
    if (ref.object.empty()) continue;
    if (Result<> left = co_await Unreserve(pod->meta, ref.object); !left) co_return left;
  }
  if (!made) co_return Result<>();
  ApiResponse reply = co_await context_.api.Delete(PathOf(pod->meta.ns, extended));
  if (recorded && (reply.ok() || reply.not_found())) {
    reply = co_await context_.api.Patch(
        kPods.Path(pod->meta.ns, pod->meta.name) + "/status",
        fmt::format(R"({{"metadata":{{"uid":{}}},"status":{{"extendedResourceClaimStatus":null}}}})",
                    JsonString(pod->meta.uid)));
    context_.caches.pods.Offer(reply);
  }
  co_return reply.ok() || reply.not_found() ? Result<>()
                                            : Fail("removing claim {}: {}", extended, reply.Message());
}

Task<Result<>> Claims::Unreserve(Meta pod, std::string name) {
  const ApiResponse read = co_await context_.api.Get(PathOf(pod.ns, name));
  if (!read.ok())
    co_return read.not_found() ? Result<>() : Fail("reading claim {}: {}", name, read.Message());
  const JsonDocument claim(read.body);
  const std::vector<std::string> others = OtherConsumers(claim.root(), pod.uid);
  if (others.size() == claim["status"]["reservedFor"].Size()) co_return Result<>();
  co_return co_await Write(ReadMeta(claim.root()), "/status",
                           StatusPatch(ReadVersion(claim.root()), R"("reservedFor":)" + JsonArray(others)));
}

Task<Result<>> Claims::Write(Meta claim, std::string subresource, std::string patch) {
  const ApiResponse reply =
      co_await context_.api.Patch(PathOf(claim.ns, claim.name) + subresource, std::move(patch));
  if (context_.caches.claims.Offer(reply) != 0) co_return Result<>();
  co_await context_.caches.claims.Fetch(claim.ns, claim.name);
  co_return Fail("writing claim {}: {}", claim.Key(), reply.Message());
}

std::string Claims::PathOf(const std::string& ns, const std::string& name) const {
  return context_.caches.claims.resource().Path(ns, name);
}

Claims::Use Claims::UseOf(const ResourceClaim& claim) const {
  Use use = Use::kNone;
  for (const PodPtr& pod : users_.Find(claim.meta.Key())) {
    const Booking* entry = context_.ledger.Find(pod->meta.uid);
    if (entry != nullptr && entry->stage == Stage::kBound) return Use::kBound;
    // kube-scheduler unreserves when its bind call fails, though the request may still be on its way.
    const bool requested = !context_.requests_by_pod.Find(pod->meta.Key()).empty();
    if (requested || (entry != nullptr && entry->stage == Stage::kRequested)) use = Use::kBeingBound;
    if (pod->scheduling && pod->bindable()) use = std::max(use, Use::kWanted);
  }
  return use;
}

}  // namespace allot
