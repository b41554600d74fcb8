#include "reconcilers/gang/adopter.h"

#include <algorithm>

#include "crds/volcano_codec.h"
#include "operator/codec/workloads.h"

namespace allot {
namespace {

constexpr int kMostOwners = 8;
constexpr Duration kOwnerMemory = 2s;
constexpr Duration kGroupPoll = 30s;  // For a CRD that is not watched yet.

// Right for every kind that the chart lets Allot read.
std::string PluralOf(std::string_view kind) { return Lower(kind) + "s"; }

std::string_view GroupNamedBy(JsonView pod, const Predecessor& scheduler) {
  return Trim(pod["metadata"]["annotations"][scheduler.marker].View());
}

}  // namespace

Adopter::Adopter(Context& context)
    : context_(context),
      queue_(context.loop, "adoption", 8, [this](std::string key) { return Reconcile(std::move(key)); }),
      scope_(context.loop) {
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr&, const PodPtr& after) {
    if (after && after->awaits_terms && after->alive()) queue_.Add(after->meta.Key());
  }));
  for (Cache<GangSpec>& specs : context.caches.gang_specs) {
    subscriptions_.push_back(specs.Subscribe([this](const GangSpecPtr&, const GangSpecPtr& after) {
      const auto pods = after ? waiting_.find(after->key) : waiting_.end();
      if (pods == waiting_.end()) return;
      for (const std::string& key : pods->second) queue_.Add(key);
      waiting_.erase(pods);
    }));
  }
}

Task<Reconciled> Adopter::Reconcile(std::string key) {
  const PodPtr pod = context_.caches.pods.Find(key);
  if (!pod || !pod->awaits_terms || !pod->alive()) co_return Next::OnChange();
  const Predecessor& scheduler = *pod->awaits_terms == Origin::kKai ? kKai : kVolcano;
  const ApiResponse reply = co_await context_.api.Get(kPods.Path(pod->meta.ns, pod->meta.name));
  if (reply.absent()) co_return Next::OnChange();
  if (!reply.ok()) co_return Fail("reading pod {}: {}", key, reply.Message());
  const JsonDocument object(reply.body);
  if (ReadVersion(object.root()) != pod->meta.version) {
    context_.caches.pods.Offer(object.root());
    co_return Next::After(0s);
  }

  const Result<Object> group = co_await ReadGroup(object.root(), scheduler);
  if (!group) co_return Fail(group);
  const std::string_view named = GroupNamedBy(object.root(), scheduler);
  const bool automatic = *group && IsAutomaticGroup((*group)->root());
  if (!named.empty() && !pod->bound() && !automatic &&
      (!*group || (context_.settings.Reads(Origin::kVolcano) && scheduler.origin == Origin::kVolcano &&
                   !ReadGroupStatus((*group)->root()).admitted()))) {
    const std::string trouble = *group ? ReadGroupStatus((*group)->root()).trouble : "it does not exist";
    if (!trouble.empty())
      context_.events.Normal("Pod", pod->meta, "WaitingForPodGroup",
                             fmt::format("PodGroup {}: {}", Quote(named), trouble));
    co_return Next::After(kGroupPoll);
  }

  Lineage lineage{object.root(), *group ? (*group)->root() : JsonView()};
  Result<std::vector<Object>> owners;
  if (!*group || automatic) owners = co_await ReadOwners(object.root());
  if (!owners) co_return Fail(owners);
  for (const Object& owner : *owners) lineage.owners.push_back(owner->root());
  if (const auto ns = context_.caches.namespaces.Find(pod->meta.ns))
    lineage.namespace_queue = ns->volcano_queue;
  const Result<Terms> terms = co_await Reckon(lineage, scheduler.origin);
  if (!terms) co_return Fail(terms);
  const Written written = co_await context_.caches.pods.Patch(
      pod->meta, AdoptionJson(object.root(), *terms, StartedWith(*pod, *terms)));
  if (written.conflict() || written.absent()) co_return Next::After(0s);
  co_return written.Outcome("adopting pod").map(Next::OnChange);
}

Task<Result<Adopter::Object>> Adopter::ReadGroup(JsonView pod, const Predecessor& scheduler) {
  const std::string_view name = GroupNamedBy(pod, scheduler);
  if (name.empty()) co_return nullptr;
  const Meta meta = ReadMeta(pod);
  // Before the read, so that no change slips by.
  const std::string group = GroupKindOf(scheduler).KeyOf(meta.ns, name);
  waiting_[group].insert(meta.Key());
  scope_.Post(
      [this, group, key = meta.Key()] {
        const auto pods = waiting_.find(group);
        const PodPtr current = context_.caches.pods.Find(key);
        if (pods == waiting_.end() || (current && current->awaits_terms && current->alive())) return;
        pods->second.erase(key);
        if (pods->second.empty()) waiting_.erase(pods);
      },
      2 * kGroupPoll);
  const ApiResponse reply =
      co_await context_.api.Get(Resource{scheduler.groups, "podgroups"}.Path(meta.ns, name));
  if (reply.not_found()) co_return nullptr;
  if (!reply.ok()) co_return Fail("reading PodGroup {}: {}", Quote(KeyOf(meta.ns, name)), reply.Message());
  co_return std::make_shared<const JsonDocument>(reply.body);
}

Task<Result<std::vector<Adopter::Object>>> Adopter::ReadOwners(JsonView pod) {
  const Meta meta = ReadMeta(pod);
  std::vector<Object> owners;
  for (JsonView below = pod; std::ssize(owners) < kMostOwners; below = owners.front()->root()) {
    JsonView owner = ControllerOf(below["metadata"]);
    if (!owner) owner = below["metadata"]["ownerReferences"].First();
    // It goes into a URL, and is the pod's author's to choose.
    const std::vector<std::string_view> version = Split(owner["apiVersion"].View(), '/');
    if (!std::ranges::all_of(version, IsLabelName) || !IsLabelName(owner["kind"].View())) break;
    const std::string uid = KeyOf(meta.ns, owner["uid"].View());
    if (const auto known = owners_.find(uid); known != owners_.end()) {
      owners.insert(owners.begin(), known->second);
      continue;
    }
    const std::string plural = PluralOf(owner["kind"].View());
    const ApiResponse reply = co_await context_.api.Get(
        Resource{owner["apiVersion"].View(), plural}.Path(meta.ns, owner["name"].View()));
    if (reply.status == 403) {
      context_.events.Warning(
          "Pod", meta, "OwnerUnreadable",
          fmt::format("Allot may not get {}, so it goes without the queue and priority of {}", plural,
                      Quote(owner["name"].View())));
    }
    if (reply.status == 403 || reply.not_found()) break;
    if (!reply.ok()) co_return Fail("reading an owner of pod {}: {}", meta.Key(), reply.Message());
    const Object read = std::make_shared<const JsonDocument>(reply.body);
    if ((*read)["metadata"]["uid"].View() != owner["uid"].View()) break;
    owners.insert(owners.begin(), owners_[uid] = read);
    scope_.Post([this, uid] { owners_.erase(uid); }, kOwnerMemory);
  }
  co_return owners;
}

Task<Result<Terms>> Adopter::Reckon(Lineage lineage, Origin origin) {
  // Such a gate is left over from other settings, or the pod's author wrote it.
  if (!context_.settings.Reads(origin)) co_return ReadTerms(PodView(lineage.pod)).value_or(Terms());
  Cache<PriorityClass>& classes = context_.caches.priority_classes;
  if (!classes.synced()) co_return Fail("the PriorityClasses have not been listed: {}", classes.refusal());
  for (const std::string& name : ClassesNamedBy(lineage, origin)) {
    if (classes.Find(name)) continue;
    if (Result<> read = co_await classes.Fetch("", name); !read) co_return Fail(read);
  }
  co_return TermsOf(lineage, origin, [&classes](const std::string& name) {
    const auto found = classes.Find(name);
    return found ? std::optional(found->value) : std::nullopt;
  });
}

// Nobody knows what a gang started with that the other scheduler bound, so what runs now is taken to be
// whole. The GangKeeper sees to that where the pod has no count of its own.
int Adopter::StartedWith(const Pod& pod, const Terms& terms) const {
  const bool counts = terms.min_member > 0 || (pod.minimum && pod.minimum->count > 0);
  return pod.bound() && counts ? context_.ledger.ProgressOf(pod.group_key).At(Stage::kBound) : 0;
}

}  // namespace allot
