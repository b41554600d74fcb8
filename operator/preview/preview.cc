#include "operator/preview/preview.h"

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/explain/amount_text.h"
#include "operator/preview/controller.h"
#include "operator/preview/drain.h"
#include "operator/runtime/kube/elector.h"

namespace allot::inspect {
namespace {

using Manifest = SavedObjects::Object;

std::string TypeOf(const Manifest& object) {
  return fmt::format("{} {}", Split(object.group_version, '/').front(), object.kind);
}

std::string TitleOf(const Manifest& object) { return object.kind + " " + ReadMeta(object.json).Key(); }

// The items of a typed list do not say theirs.
Json WithItsType(const Manifest& object) {
  Json json = Copy(object.json);
  json.update({{"apiVersion", object.group_version}, {"kind", object.kind}});
  return json;
}

// Of the kinds that make no pods, those that may change the fate of pods which wait already,
bool IsARule(const Manifest& object) {
  static const std::set<std::string, std::less<>> kinds{
      "Queue",         "Node",          "ResourceQuota", "PodDisruptionBudget", "PodGroup",  "Workload",
      "ResourceClaim", "ResourceSlice", "DeviceClass",   "DeviceTaintRule",     "HyperNode", "ClusterPolicy"};
  return kinds.contains(object.kind) || HoldsSettings(object);
}

// and those that only new pods go by.
bool IsForNewPods(const Manifest& object) {
  static const std::set<std::string, std::less<>> kinds{
      "Namespace", "PriorityClass", "RuntimeClass", "LimitRange", "LocalQueue", "ResourceClaimTemplate"};
  return kinds.contains(object.kind);
}

// What its CRD's schema would refuse, and a reader would pass over.
Result<> CheckQueueFields(JsonView queue) {
  constexpr std::array<std::string_view, 7> kFields{"quota",       "limit",      "weight",    "parent",
                                                    "reclaimable", "minRuntime", "namespaces"};
  const JsonView spec = queue["spec"];
  for (const auto& [field, value] : spec.Fields()) {
    const auto nearest =
        std::ranges::min(kFields, {}, [field](auto known) { return Distance(field.substr(0, 64), known); });
    if (field != nearest) return Fail("spec has no field {}; did you mean {}?", Quote(field), nearest);
    if (field != "quota" && field != "limit") continue;
    if (value && !value.IsObject()) return Fail("spec.{} must be a map, such as {{gpu: 2}}", field);
    for (const auto& [name, amount] : value.Fields()) {
      if (name != "gpu" && name != "cpu" && name != "memory" && !name.starts_with("gpu/"))
        return Fail("spec.{} has {}: the keys are gpu, cpu, memory and gpu/<model>", field, Quote(name));
    }
  }
  return {};
}

// As `kubectl apply` would leave it. Others write to Nodes and Namespaces too, so those are merged.
Result<> Store(const Manifest& given, SavedObjects& cluster) {
  const std::string key = ReadMeta(given.json).Key();
  Json applied = WithItsType(given);
  if (const Manifest* earlier = cluster.Find(TypeOf(given), key)) {
    Json kept = given.kind == "Node" || given.kind == "Namespace" ? Copy(earlier->json) : Json::object();
    if (earlier->json["status"]) kept["status"] = Copy(earlier->json["status"]);
    kept.merge_patch(applied);
    kept["metadata"]["uid"] = earlier->json["metadata"]["uid"].View();
    applied = std::move(kept);
    cluster.Erase(TypeOf(given) + " " + key);
  }
  return cluster.AddText(Dump(applied), given.place);
}

class Previewer {
 public:
  Previewer(const Proposal& proposal, StoredCluster cluster, const Settings& settings, Loop& loop)
      : proposal_(proposal), cluster_(std::move(cluster)), settings_(settings), loop_(loop) {}

  Result<Preview> Run() {
    if (settings_.scheduler != Settings::Scheduler::kAllot)
      return Fail("with scheduler kai, KAI places the pods; --set scheduler=allot shows what Allot would do");
    if (const Result<> applied = ApplyManifests().and_then([this] { return CloseNodes(); }); !applied)
      return Fail(applied);
    Result<Objects> objects = ReadObjects();
    if (!objects) return Fail(objects);
    Snapshot snapshot(*objects, settings_, loop_.WallNow());
    SupposeAllotSchedules(snapshot);
    PodGate gate(loop_, cluster_.objects, *objects, snapshot);
    for (const Manifest* given : reviewed_) {
      if (const Result<> allowed = gate.Review(*given); !allowed)
        return Fail("{}: {} would be refused: {}", given->place, TitleOf(*given), allowed.error());
      NoteWarnings(*given, gate);
    }
    Rehearsal rehearsal(snapshot, cluster_.objects, gate);
    if (std::string note = changes_rules_ ? "" : rehearsal.ComeToRest(); !note.empty())
      notes_.push_back(std::move(note));
    if (const Result<> played = Play(snapshot, gate, rehearsal); !played) return Fail(played);

    Preview preview;
    rehearsal.Report(preview, /*all_waiting=*/changes_rules_);
    for (const Controller& controller : controllers_) controller.Report(preview);
    for (const Drain& drain : drains_) drain.Report(preview);
    preview.notes.insert(preview.notes.end(), notes_.begin(), notes_.end());
    return preview;
  }

 private:
  Result<> ApplyManifests() {
    std::vector<const Manifest*> in_order;
    for (const auto& [id, given] : proposal_.manifests.all()) in_order.push_back(&given);
    std::ranges::sort(in_order, {}, &Manifest::order);
    std::vector<std::string> others;
    for (const Manifest* given : in_order) {
      Json typed = WithItsType(*given);
      const bool makes_pods = MakesPods(JsonDocument(Dump(typed)).root());
      if (!makes_pods && (given->group_version == "apps/v1" || given->group_version == "batch/v1") &&
          given->kind != "ControllerRevision")
        return Fail("{}: {} has no kind {}", given->place, given->group_version, Quote(given->kind));
      if (!makes_pods && !IsARule(*given) && !IsForNewPods(*given)) {
        others.push_back(TitleOf(*given));
        continue;
      }
      changes_rules_ |= IsARule(*given);
      if (Result<> applied = makes_pods ? ApplyWorkload(*given, std::move(typed)) : ApplyOther(*given);
          !applied)
        return applied;
    }
    if (others.empty()) return {};
    if (others.size() == in_order.size() && !changes_rules_ && proposal_.drained.empty() &&
        proposal_.lost.empty())
      return Fail("there is no workload, Queue or setting to preview, only {}", SomeOf(others));
    notes_.push_back(
        fmt::format("Passed over, as no kind that Allot knows to make or place pods: {}.", SomeOf(others)));
    return {};
  }

  Result<> ApplyOther(const Manifest& given) {
    if (TypeOf(given) == "allot.gpu Queue") {
      if (const Result<> valid = CheckQueueFields(given.json); !valid)
        return Fail("{}: {} would be refused: {}", given.place, TitleOf(given), valid.error());
      reviewed_.push_back(&given);
    }
    if (given.kind == "PodDisruptionBudget" &&
        cluster_.objects.Find(TypeOf(given), ReadMeta(given.json).Key()) == nullptr)
      notes_.push_back(fmt::format("{} is new, and is taken to allow no disruption yet.", TitleOf(given)));
    return HoldsSettings(given) ? Result<>() : Store(given, cluster_.objects);
  }

  Result<> ApplyWorkload(const Manifest& given, Json typed) {
    const Meta meta = ReadMeta(given.json);
    const Manifest* earlier = cluster_.objects.Find(TypeOf(given), meta.Key());
    // Its pods have this in their names and labels.
    typed["metadata"]["uid"] = earlier != nullptr ? earlier->json["metadata"]["uid"].Str() : "new";
    Manifest& workload = workloads_.emplace_back(given);
    workload.json = documents_.emplace_back(Dump(typed)).root();
    reviewed_.push_back(&workload);
    if (given.kind == "Pod") return {};
    for (const std::string& companion : ReadCompanions(workload.json)) {
      SavedObjects made;
      if (Result<> stored = made.AddText(companion, given.place).and_then([&] {
            return Store(made.all().begin()->second, cluster_.objects);
          });
          !stored)
        return stored;
    }
    return Store(workload, cluster_.objects);
  }

  Result<> CloseNodes() {
    if (cluster_.objects.AllOf("v1 Node").empty())
      return Fail("the cluster has no Node; save a snapshot with: kubectl get nodes,pods -A -o yaml");
    const std::set lost(proposal_.lost.begin(), proposal_.lost.end());
    for (const std::string& node : lost) drains_.emplace_back(node, Drain::Kind::kLoss);
    for (const std::string& node : std::set(proposal_.drained.begin(), proposal_.drained.end())) {
      if (!lost.contains(node)) drains_.emplace_back(node, Drain::Kind::kDrain);
    }
    for (const Drain& drain : drains_) {
      if (Result<> closed = drain.Close(cluster_.objects); !closed) return closed;
    }
    return {};
  }

  Result<Objects> ReadObjects() {
    return DecodeObjects(cluster_.objects, settings_).map([this](Objects objects) {
      objects.gang_kinds.merge(cluster_.gang_kinds);
      std::erase_if(objects.foreign_queues,
                    [this](const ForeignQueuePtr& read) { return !settings_.Reads(read->queue.origin); });
      if (const Manifest* lease =
              cluster_.objects.Find("coordination.k8s.io Lease", KeyOf(settings_.ns, "allot")))
        objects.unreadable = lease->json["metadata"]["annotations"][kLeaderTrouble].Str();
      return objects;
    });
  }

  // A cluster that has no pod of Allot's yet is otherwise read as another scheduler's.
  static void SupposeAllotSchedules(Snapshot& snapshot) {
    if (std::exchange(snapshot.allot_schedules, true)) return;
    for (const auto& [key, seen] : snapshot.pods) snapshot.cluster.Observe(snapshot.BookedForm(*seen));
  }

  void NoteWarnings(const Manifest& given, PodGate& gate) {
    for (const std::string& warning : gate.TakeWarnings()) {
      // A workload draws the warnings of its pods too.
      const std::string title = TitleOf(given) + ": ";
      const auto says_it = [&](const std::string& note) {
        return note.starts_with(title) && note.find(warning) != std::string::npos;
      };
      if (std::ranges::none_of(notes_, says_it)) notes_.push_back(title + warning);
    }
  }

  // Workloads come in the order of their files, and take what room there is before the next has come.
  Result<> Play(Snapshot& snapshot, PodGate& gate, Rehearsal& rehearsal) {
    for (const Manifest& workload : workloads_) {
      Controller& controller = controllers_.emplace_back(workload, snapshot, gate, rehearsal);
      if (Result<> begun = controller.Begin(cluster_.objects); !begun) return begun;
      if (const Result<bool> synced = controller.Sync(); !synced) return Fail(synced);
      NoteWarnings(workload, gate);
      rehearsal.Offer();
    }
    for (bool moving = true; moving;) {
      moving = false;
      for (Controller& controller : controllers_) {
        const Result<bool> synced = controller.Sync();
        if (!synced) return Fail(synced);
        moving |= *synced;
      }
      for (Drain& drain : drains_) moving |= drain.Sync(snapshot, rehearsal);
      moving = moving || rehearsal.Step();
    }
    return {};
  }

  const Proposal& proposal_;
  StoredCluster cluster_;
  const Settings& settings_;
  Loop& loop_;

  std::list<JsonDocument> documents_;
  std::list<Manifest> workloads_;
  std::vector<const Manifest*> reviewed_;
  std::list<Controller> controllers_;
  std::vector<Drain> drains_;
  std::vector<std::string> notes_;
  bool changes_rules_ = !proposal_.settings.empty() || proposal_.has_flags;
};

}  // namespace

Result<Preview> PreviewOf(const Proposal& proposal, StoredCluster cluster, const Settings& settings,
                          Loop& loop) {
  return Previewer(proposal, std::move(cluster), settings, loop).Run();
}

}  // namespace allot::inspect
