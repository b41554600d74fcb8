#include "test/harness/oracle/oracle.h"

#include <algorithm>
#include <cmath>

#include "operator/base/text.h"

namespace allot::test {
namespace {

bool Lists(const std::vector<std::string>& items, const std::string& item) {
  return std::ranges::count(items, item) > 0;
}

bool Runs(const PodFacts& pod) { return pod.live && !pod.meta().deleting; }

// Its PodGroup may count pods that its controller makes only later.
bool MayBeStaged(const PodFacts& pod) {
  return pod.object->Annotation("scheduling.k8s.io/group-name") &&
         (*pod.object)["metadata"]["ownerReferences"];
}

bool WasRefused(const Object& pod) {
  return pod["status"]["conditions"].First()["reason"].View() == "Unschedulable";
}

// Whether the node's annotation has that UUID, whole or as its first twelve characters.
bool Marks(const Object& node, std::string_view annotation, const std::string& uuid) {
  const std::vector<std::string> names = SplitList(node.Annotation(annotation).View());
  return Lists(names, uuid) || Lists(names, uuid.substr(0, 12));
}

bool IsOnADrainedGpu(const PodFacts& pod, const Object& node) {
  return pod.node == node.meta.name && !pod.wants.empty() &&
         std::ranges::any_of(pod.told,
                             [&node](const auto& uuid) { return Marks(node, "allot.gpu/drain", uuid); });
}

// One of KAI's or Volcano's, as one of Allot's with the same GPUs.
ObjectPtr Translated(const ObjectPtr& queue) {
  if (!queue) return nullptr;
  const JsonView spec = (*queue)["spec"];
  const auto gpus = [spec](std::string_view volcano, std::string_view kai) {
    const JsonView amount =
        spec["resources"] ? spec["resources"]["gpu"][kai] : spec[volcano]["nvidia.com/gpu"];
    return amount ? NumberOf(amount) : -1;
  };
  const auto json = [](double amount) {
    return amount < 0 ? "{}" : fmt::format(R"({{"gpu":"{}"}})", amount);
  };
  const double quota = gpus("deserved", "quota");
  const double limit = gpus("capability", "limit");
  return std::make_shared<const Object>(
      fmt::format(R"({{"metadata":{{"name":"{}"}},"spec":{{"parent":"{}","quota":{},"limit":{}}}}})",
                  queue->meta.name, spec["parent"].Str() + spec["parentQueue"].Str(),
                  json(limit < 0 ? quota : std::min(quota, limit)), json(limit)));
}

}  // namespace

void Oracle::Observe(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
  if (kind.starts_with("queues.")) return Observe("queues", Translated(before), Translated(after));
  const Meta& meta = (after ? after : before)->meta;
  const auto store = [&after](std::map<std::string, ObjectPtr>& objects, const std::string& key) {
    objects.erase(key);
    if (after) objects.emplace(key, after);
  };
  if (kind == "pods") ObservePod(before, after);
  if (kind == "bindrequests") store(requests_, meta.uid);
  if (kind == "resourceclaims") store(claims_, meta.uid);
  if (kind == "resourceslices") store(slices_, (*(after ? after : before))["spec"]["nodeName"].Str());
  if (kind == "podgroups.scheduling.volcano.sh") store(groups_, meta.Key());
  if (kind == "bindrequests" && !before) {
    const std::string pod = (*after)["metadata"]["ownerReferences"].First()["uid"].Str();
    // The bind of a pod that has never been refused may have begun with its filter call.
    const bool early = pods_.contains(pod) && !WasRefused(*pods_.at(pod).object);
    requested_[pod] = early ? created_.at(pod) : step_;
    attempted_.try_emplace(pod, step_);  // An untried pod gets no annotation.
  }
  if (kind == "queues" || kind == "resourcequotas") {
    History& history = kind == "queues" ? queues_[meta.name] : quotas_[meta.ns];
    if (history.empty()) history.emplace_back(0, nullptr);
    if (!before || !after || (*before)["spec"].Dump() != (*after)["spec"].Dump())
      history.emplace_back(++step_, after);
  }
  if (kind == "leases" && after) now_ = std::max(now_, (*after)["spec"]["renewTime"].Str());
  if (kind == "nodes" && after) gpu_count_[meta.name] = NumberOf(after->Label("nvidia.com/gpu.count"));
  if (kind == "nodes" && before && after) ReviewQuestion(*before, *after);
  if (kind == "nodes") store(nodes_, meta.name);
  if (kind == "nodes" && after && after->Annotation("allot.gpu/drain")) {
    for (const auto& [uid, pod] : pods_) {
      if (IsOnADrainedGpu(pod, *after)) once_justified_.insert(uid);
    }
  }
  if (kind == "nodes" && after) gpu_mib_[meta.name] = NumberOf(after->Label("nvidia.com/gpu.memory"));
}

void Oracle::ObservePod(const ObjectPtr& before, const ObjectPtr& after) {
  const std::string& uid = (after ? after : before)->meta.uid;
  const auto previous = pods_.extract(uid);
  const PodFacts* was = previous ? &previous.mapped() : nullptr;
  const PodFacts* is = after ? &pods_.emplace(uid, FactsOf(after)).first->second : nullptr;

  if (was != nullptr && was->reservation && Runs(*was) && (is == nullptr || is->meta().deleting))
    CheckReservationEnd(*was);
  if (is != nullptr && is->reservation && (is->rebooted || after->phase() == "Failed") &&
      !is->reserved_uuid.empty())
    excused_.insert({is->gpu_groups.at(0), is->reserved_uuid});
  created_.try_emplace(uid, ++step_);
  if (was != nullptr && is != nullptr && is->node.empty() &&
      before->Annotation("allot.gpu/attempt").View() != after->Annotation("allot.gpu/attempt").View()) {
    attempted_[uid] = step_;
  }
  if (was != nullptr && is != nullptr && !before->evicted() && after->evicted() && !excused_.contains(uid))
    CheckEviction(*was);
  if (is != nullptr && !is->reservation) {
    if (!is->uses_allot &&
        (*after)["metadata"]["annotations"].Dump().find("allot.gpu/") != std::string::npos &&
        !after->Label("allot.gpu/queue")) {
      Violate(fmt::format("P7: pod {} does not use Allot, yet has been stamped", is->meta().Key()));
    }
    if (is->min_member > 1) ever_in_gang_[is->group_key][uid] = is->task;
    if (after->phase() == "Succeeded") finishing_gangs_.insert(is->group_key);
    const bool bound = was != nullptr && was->node.empty() && !is->node.empty();
    const bool started = !is->got.empty() && (was == nullptr || was->got.empty());
    if (bound) CheckBinding(*is);
    if (bound) CheckWholeBinding(*is);
    if (bound && is->queued) CheckCaps(*is);
    if (bound && is->queued) CheckDomain(*is);
    if (started) CheckStart(*is);
    if (started) CheckCap(*is);
    ReviewConduct(*is);
    if (nodes_.contains(is->node) && IsOnADrainedGpu(*is, *nodes_.at(is->node))) once_justified_.insert(uid);
    if (started && !after->any_claim().empty()) CheckClaimedDevice(*is);
    if (bound && is->isolated) CheckPlacements(is->node);
    if (bound || started) CheckGpus(is->node);
  }
  if (was != nullptr && is != nullptr && was->live && after->Annotation("allot.gpu/wake") &&
      before->Annotation("allot.gpu/wake").View() != after->Annotation("allot.gpu/wake").View()) {
    witnessed_.insert({is->group_key, is->node});
  }
  for (const auto& [key, members] : ever_in_gang_) {
    if (!witnessed_.contains(key)) continue;  // Every gang is partial while its members are being bound.
    for (const auto& [member, task] : members) {
      const auto pod = pods_.find(member);
      if (pod != pods_.end() && Runs(pod->second) && IsShort(pod->second)) once_partial_.insert(member);
    }
  }
  if (was != nullptr) ReviewReplica(*was, is);
  ReviewHolders();
  ReviewPlans();
  ReviewOrders();
}

void Oracle::CheckBinding(const PodFacts& pod) {
  ++binds_;
  if (std::set(pod.told.begin(), pod.told.end()).size() < pod.told.size() && !pod.gpu_groups.empty())
    Violate(fmt::format("P1: pod {} was given one GPU under two groups", pod.meta().Key()));
  for (const std::string& group : pod.gpu_groups) {
    const bool reserved = std::ranges::any_of(pods_, [&](const auto& entry) {
      const PodFacts& other = entry.second;
      return other.reservation && Runs(other) && other.node == pod.node && Lists(other.gpu_groups, group) &&
             (pod.told.empty() || Lists(pod.told, other.reserved_uuid));
    });
    if (!reserved && !excused_.contains(group) && !excused_.contains(pod.node)) {
      Violate(fmt::format("P2: pod {} was bound to group {}, which has no live reservation of its GPU",
                          pod.meta().Key(), group));
    }
    for (const auto& [uid, other] : pods_) {
      const auto shared = [&pod](const std::string& uuid) { return Lists(pod.told, uuid); };
      if (other.live && Lists(other.gpu_groups, group) && !other.told.empty() && !pod.told.empty() &&
          std::ranges::none_of(other.told, shared)) {
        Violate(fmt::format("P2: group {} is two GPUs, under pods {} and {}", group, pod.meta().Key(),
                            other.meta().Key()));
      }
    }
  }
  if (pod.min_member <= 1 || finishing_gangs_.contains(pod.group_key) || MayBeStaged(pod)) return;
  const auto& members = ever_in_gang_[pod.group_key];
  if (std::ssize(members) < pod.min_member)
    Violate(
        fmt::format("P6: pod {} was bound before its gang had {} members", pod.meta().Key(), pod.min_member));
  for (const auto& [task, least] : pod.task_minimums) {
    if (std::ranges::count(members, task, [](const auto& member) { return member.second; }) < least)
      Violate(fmt::format("P6: pod {} was bound before its gang had its {}", pod.meta().Key(), task));
  }
}

void Oracle::CheckStart(const PodFacts& pod) {
  for (const PodFacts::Want& want : pod.wants) {
    const std::vector<std::string>& got = pod.got.at(want.container);
    const auto told = [&pod](const std::string& uuid) {
      return pod.told.empty() || !pod.told.front().starts_with("GPU-") || Lists(pod.told, uuid);
    };
    if (std::ssize(got) != want.count || !std::ranges::all_of(got, told)) {
      Violate(fmt::format("P1: container {} of pod {} did not get the GPUs booked for it", want.container,
                          pod.meta().Key()));
    }
    const double asked = want.PartOf(GpuMib(pod.node)) * GpuMib(pod.node);
    if (pod.vgpu && !pod.isolated && std::abs(pod.limit_mib.at(want.container) - asked) >= 1) {
      Violate(fmt::format("P1: container {} of pod {} asked for {} MiB and got a limit of {}", want.container,
                          pod.meta().Key(), asked, pod.limit_mib.at(want.container)));
    }
  }
}

std::map<std::string, Oracle::GpuUse> Oracle::UseOn(const std::string& node) const {
  std::map<std::string, GpuUse> use;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.live || pod.node != node || pod.reservation) continue;
    for (const PodFacts::Want& want : pod.wants) {
      if (pod.vgpu && (!want.lasting || (pod.got.empty() && pod.wants.size() > 1))) continue;
      for (const std::string& uuid : pod.got.empty() ? pod.told : pod.got.at(want.container)) {
        use[uuid].share += uuid.starts_with("GPU-") ? want.PartOf(GpuMib(node)) : 0;
        use[uuid].cores += want.cores;
        use[uuid].pods.push_back(&pod);
      }
    }
    if (pod.whole_gpus == 0 || pod.rebooted) continue;  // After a reboot it never starts again.
    for (const auto& [container, gpus] : pod.got) {
      for (const std::string& uuid : gpus) ++use[uuid].whole;
    }
  }
  return use;
}

void Oracle::CheckGpus(const std::string& node) {
  for (const auto& [uuid, use] : UseOn(node)) {
    // With its reservation deleted by others, the kubelet may give a GPU to a pod that is already on its way.
    const int whole = excused_.contains(uuid) ? 0 : use.whole;
    // A vGPU plugin deals in whole MiB, and each share is rounded down to that.
    const double rounding =
        use.pods.empty() || !use.pods.front()->vgpu ? 0 : static_cast<double>(use.pods.size()) / GpuMib(node);
    if (use.share + whole > 1 + kSlack + rounding || use.cores > 100 ||
        (rounding > 0 && use.pods.size() > 10)) {
      Violate(fmt::format("P1: GPU {} is overfilled: {} in shares, {} cores, {} whole", uuid, use.share,
                          use.cores, use.whole));
    }
    for (const PodFacts* a : use.pods) {
      for (const PodFacts* b : use.pods) {
        if (a != b && (a->spread || spread_all_) && !a->group_key.empty() && a->group_key == b->group_key) {
          Violate(fmt::format("P6: members of group {} ask for spread and share GPU {}", a->group_key, uuid));
        }
      }
    }
  }
}

void Oracle::CheckReservationEnd(const PodFacts& reservation) {
  if (excused_.contains(reservation.meta().uid) || excused_.contains(reservation.node)) {
    excused_.insert({reservation.gpu_groups.at(0), reservation.reserved_uuid});
    return;
  }
  for (const auto& [uid, pod] : pods_) {
    const bool on_its_gpu = Lists(pod.told, reservation.reserved_uuid) &&
                            !reservation.object->Annotation("allot.gpu/closed") &&
                            !excused_.contains(reservation.reserved_uuid);
    const bool member =
        on_its_gpu || (Lists(pod.gpu_groups, reservation.gpu_groups.at(0)) && pod.node == reservation.node);
    if (!pod.live || pod.reservation || !member ||
        (!pod.told.empty() && !Lists(pod.told, reservation.reserved_uuid)))
      continue;
    Violate(fmt::format("P2: reservation {} was deleted under pod {}", reservation.meta().name,
                        pod.meta().Key()));
  }
}

void Oracle::CheckEviction(const PodFacts& victim) {
  ++evictions_;
  const std::string& uid = victim.meta().uid;
  if (!once_justified_.contains(uid) && !once_partial_.contains(uid) && !once_caught_.contains(uid)) {
    Violate(once_needed_.contains(uid)
                ? fmt::format("P8: pod {} was evicted, though its queue's quota or its priority protects it",
                              victim.meta().Key())
                : fmt::format("P5: pod {} was evicted, but no stored plan needed that, its gang was whole, "
                              "its GPU was not drained, and it was caught in no misuse",
                              victim.meta().Key()));
  }
}

std::vector<std::string> Oracle::Leftovers() const {
  std::vector<std::string> left = ClaimLeftovers();
  std::ranges::copy(UnreplacedReservations(), std::back_inserter(left));
  for (const auto& [uid, pod] : pods_) {
    const Object& object = *pod.object;
    if (pod.reservation) {
      const auto uses = [&pod](const auto& entry) {
        const PodFacts& other = entry.second;
        return other.live && !other.reservation &&
               (Lists(other.gpu_groups, pod.gpu_groups.at(0)) || other.Touches(pod.reserved_uuid));
      };
      const bool cordoned =
          nodes_.contains(pod.node) && (Marks(*nodes_.at(pod.node), "allot.gpu/cordon", pod.reserved_uuid) ||
                                        Marks(*nodes_.at(pod.node), "allot.gpu/drain", pod.reserved_uuid));
      // A move's room is held before its plan is stored, and kept if the pod then leaves by itself.
      const bool awaited = awaited_.contains(pod.gpu_groups.at(0)) || !unreplaced_.empty();
      if (std::ranges::none_of(pods_, uses) && !(cordoned && !pod.reserved_uuid.empty()))
        left.push_back((awaited ? "a replacement's reservation " : "P3: unused reservation ") +
                       pod.meta().name);
      if (object.Annotation("allot.gpu/draining")) left.push_back("P3: draining mark on " + pod.meta().name);
      if (object.Annotation("allot.gpu/vacate")) left.push_back("a drain's mark on " + pod.meta().name);
    } else if (pod.node.empty()) {
      const bool labelled = !pod.gpu_groups.empty() && !object.Annotation("allot.gpu/share-with");
      if (labelled || object.Annotation("allot.gpu/attempt"))
        left.push_back("P3: binder's marks on unbound pod " + pod.meta().Key());
    } else if (pod.vgpu) {
      const std::string work = object.Annotation("hami.io/vgpu-devices-to-allocate").Str() +
                               object.Annotation("volcano.sh/devices-to-allocate").Str();
      if (work.find("NVIDIA") != std::string::npos)
        left.push_back("P3: unconsumed work list on " + pod.meta().Key());
    }
    if (Runs(pod) && IsShort(pod) && !MayBeStaged(pod) && !finishing_gangs_.contains(pod.group_key)) {
      left.push_back("P6: partial gang " + pod.group_key);
    }
  }
  for (const auto& [name, node] : nodes_) {
    if (node->Annotation("hami.io/mutex.lock")) left.push_back("P3: lock on node " + name);
  }
  for (const auto& [uid, request] : requests_) {
    if (request->phase() != "Succeeded" && request->phase() != "Failed")
      left.push_back("P3: open BindRequest " + request->meta.Key());
  }
  return left;
}

std::map<std::string, double> Oracle::Shares() const {
  std::map<std::string, double> shares;
  for (const auto& [node, object] : nodes_) {
    for (const auto& [uuid, use] : UseOn(node)) {
      if (!use.pods.empty()) shares[uuid] = std::max(use.share, use.cores / 100);
    }
  }
  for (const auto& [gpu, part] : ClaimedParts()) shares[gpu] = part;
  for (const auto& [uid, pod] : pods_) {
    for (const std::string& uuid : pod.live&& pod.isolated ? pod.told : std::vector<std::string>())
      shares[uuid] = NAN;
  }
  return shares;
}

double Oracle::GpuMib(const std::string& node) const {
  const auto found = gpu_mib_.find(node);
  return found != gpu_mib_.end() && found->second > 0 ? found->second : 24576;
}

PodFacts Oracle::FactsOf(const ObjectPtr& pod) const {
  PodFacts facts(pod);
  const auto group =
      groups_.find(KeyOf(pod->meta.ns, pod->Annotation("scheduling.k8s.io/group-name").View()));
  if (group == groups_.end() || !facts.queued) return facts;
  const JsonView spec = (*group->second)["spec"];
  facts.min_member = static_cast<int>(NumberOf(spec["minMember"]));
  int sum = 0;
  for (const auto& [task, least] : spec["minTaskMember"].Fields())
    sum += facts.task_minimums[std::string(task)] = static_cast<int>(NumberOf(least));
  if (sum > facts.min_member) facts.task_minimums.clear();
  if (spec["queue"]) facts.queue = spec["queue"].Str();
  return facts;
}

bool Oracle::IsShort(const PodFacts& pod) const {
  const auto gang = ever_in_gang_.find(pod.group_key);
  if (pod.min_member <= 1 || gang == ever_in_gang_.end()) return false;
  int wanted = pod.min_member;
  std::map<std::string, int> by_task = pod.task_minimums;
  for (const auto& [uid, task] : gang->second) {
    if (!pods_.contains(uid) || !Runs(pods_.at(uid))) continue;
    --wanted;
    --by_task[task];
  }
  return wanted > 0 || std::ranges::any_of(by_task, [](const auto& task) { return task.second > 0; });
}

void Oracle::Violate(std::string what) {
  if (!Lists(violations_, what)) violations_.push_back(std::move(what));
}

}  // namespace allot::test
