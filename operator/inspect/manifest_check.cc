#include "operator/inspect/manifest_check.h"

#include <algorithm>
#include <set>

#include "crds/foreign_queue.h"
#include "crds/queue_codec.h"
#include "crds/queue_schema.h"
#include "operator/codec/pod_templates.h"
#include "operator/codec/reads.h"
#include "operator/explain/queue_slips.h"
#include "webhooks/admission/known_queues.h"

namespace allot::inspect {
namespace {

using Manifest = SavedObjects::Object;

bool IsManifestOf(const Manifest& object, std::string_view group, std::string_view kind) {
  return object.kind == kind && Split(object.group_version, '/').front() == group;
}

bool NeedsATemplate(const Manifest& object) {
  return object.group_version == "batch/v1" ||
         (object.group_version == "apps/v1" && object.kind != "ControllerRevision");
}

std::string_view NamespaceFor(const Manifest& object) { return object.json["metadata"]["namespace"].View(); }

bool WasStored(const Manifest& object) {
  return static_cast<bool>(object.json["metadata"]["resourceVersion"]);
}

class ManifestChecker {
 public:
  ManifestChecker(const SavedObjects& saved, const Settings& settings) : saved_(saved), settings_(settings) {}

  ManifestReport Run() && {
    const bool of_cluster = IsSavedCluster(saved_);
    std::vector<const Manifest*> manifests;
    for (const auto& [key, object] : saved_.all()) {
      Learn(object);
      const bool workload = object.kind != "Pod" && object.kind != "Queue" && object.kind != "Namespace";
      if (!of_cluster || (workload && !WasStored(object))) manifests.push_back(&object);
    }
    std::ranges::sort(manifests, {}, &Manifest::order);
    for (const Manifest* object : manifests) CountGroups(object->written, NamespaceFor(*object), sizes_);
    for (const Manifest* object : manifests) Check(*object);
    return std::move(report_);
  }

 private:
  void Learn(const Manifest& object) {
    if (IsManifestOf(object, "v1", "Namespace")) {
      const Namespace ns = ReadNamespace(object.json);
      namespaces_[ns.meta.name] = SurroundingsOf(ns, settings_);
    }
    if (IsManifestOf(object, "allot.gpu", "Queue") && settings_.Reads(Origin::kAllot))
      Learn(ReadQueue(object.json));
    for (const Predecessor* other : kPredecessors) {
      if (IsManifestOf(object, Split(other->queues, '/').front(), "Queue") && settings_.Reads(other->origin))
        Learn(LiveQueue(ReadForeignQueue(object.json, other->origin), settings_));
    }
  }

  void Learn(Queue queue) {
    const auto shared = std::make_shared<const Queue>(std::move(queue));
    book_.Observe(shared);
    known_.Observe(shared);
  }

  void Check(const Manifest& object) {
    std::string name = object.json["metadata"]["name"].Str();
    std::vector<ManifestRemark> remarks;
    if (IsManifestOf(object, "allot.gpu", "Queue")) {
      remarks = RemarksOnQueue(object);
    } else if (IsManifestOf(object, "v1", "Namespace")) {
      remarks = RemarksOnNamespace(object.written, known_.empty() ? nullptr : &known_, settings_);
    } else if (!ReadPodTemplates(object.written).empty()) {
      const std::string ns(NamespaceFor(object));
      Surroundings surroundings = namespaces_[ns];
      surroundings.queues = &known_;
      surroundings.injection = settings_.InjectionUnder({});
      surroundings.has_local_queue = true;  // Or Kueue's keys would not be there.
      remarks = RemarksOnWorkload(object.written, ns, sizes_, surroundings, settings_);
      name = KeyOf(ns, name);
    } else if (NeedsATemplate(object)) {
      remarks.push_back(
          {ManifestRemark::Kind::kRefusal, "it has no pod template: see to its kind and its indentation"});
    } else {
      return;
    }
    ++report_.checked;
    for (ManifestRemark& remark : remarks)
      report_.entries.push_back({object.place, fmt::format("{} {}", object.kind, name), std::move(remark)});
  }

  std::vector<ManifestRemark> RemarksOnQueue(const Manifest& object) {
    using enum ManifestRemark::Kind;
    const Result<> valid = CheckQueueSchema(object.json).and_then([&] { return ValidateQueue(object.json); });
    if (!valid) return {{kRefusal, valid.error()}};
    const Queue queue = ReadQueue(object.json);
    if (const Result<> acyclic = CheckParents(queue, book_.objects()); !acyclic)
      return {{kRefusal, acyclic.error()}};
    std::vector<ManifestRemark> remarks;
    if (!queue.parent.empty() && book_.Find(queue.parent) == nullptr)
      remarks.push_back(
          {kCaveat, fmt::format("this queue's pods wait until its parent {} exists", Quote(queue.parent))});
    for (const QueueSlip& slip : SlipsOf(book_, queue.meta.name, {})) {
      if (said_.insert(slip.message).second) remarks.push_back({kSlip, slip.Text()});
    }
    return remarks;
  }

  const SavedObjects& saved_;
  const Settings& settings_;
  std::map<std::string, Surroundings> namespaces_;
  QueueBook book_;
  KnownQueues known_;
  GroupSizes sizes_;
  std::set<std::string> said_;  // Several queues may have a part in one slip.
  ManifestReport report_;
};

}  // namespace

std::int64_t ManifestReport::failures() const {
  return std::ranges::count_if(
      entries, [](const Entry& entry) { return entry.remark.kind != ManifestRemark::Kind::kCaveat; });
}

bool IsSavedCluster(const SavedObjects& saved) {
  return saved.all().empty() || std::ranges::any_of(saved.all(), [](const auto& entry) {
           const Manifest& object = entry.second;
           const bool admitted = WasStored(object) || object.json["metadata"]["annotations"][keys::kWiredFor];
           return IsManifestOf(object, "v1", "Node") || (IsManifestOf(object, "v1", "Pod") && admitted);
         });
}

ManifestReport CheckManifests(const SavedObjects& saved, const Settings& settings) {
  return ManifestChecker(saved, settings).Run();
}

}  // namespace allot::inspect
