#include "operator/preview/pod_gate.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/text.h"
#include "operator/codec/terms.h"
#include "operator/preview/pod_defaults.h"

namespace allot::inspect {
namespace {

bool HasKeyOfAllots(JsonView map) {
  for (const auto& [key, value] : map.Fields()) {
    if (key.starts_with("allot.gpu/")) return true;
  }
  return false;
}

bool AsksForVgpus(const PodView& pod) {
  return std::ranges::any_of(
      std::array{keys::kHami.memory, keys::kHami.percentage, keys::kHami.cores, keys::kVolcano.count,
                 keys::kVolcano.memory, keys::kVolcano.percentage, keys::kVolcano.cores},
      [&pod](keys::Key resource) { return pod.HasResource(resource); });
}

}  // namespace

PodGate::PodGate(Loop& loop, const SavedObjects& cluster, const Objects& objects, Snapshot& snapshot)
    : loop_(loop), cluster_(cluster), snapshot_(snapshot), admission_(snapshot.settings) {
  for (const NamespacePtr& ns : objects.namespaces) admission_.SetNamespace(*ns);
  for (const auto& [name, queue] : snapshot.cluster.queues.objects())
    admission_.known_queues().Observe(queue);
  for (const QueuePtr& queue : objects.queues) admission_.SetQueue(queue->meta.name, queue);
  for (const SavedObjects::Object* queue : cluster.AllOf("kueue.x-k8s.io LocalQueue"))
    admission_.SetLocalQueue(ReadMeta(queue->json), true);
  admission_.SetOperatorInjection(InjectionOf(objects.policies));
  admission_.SetWholeGpusByDra(snapshot.cluster.ledger.dra().ServesWholeGpus());
}

std::vector<Result<std::string>> PodGate::Admit(std::span<const std::string> pods, JsonView workload) {
  const Ledger::Transaction guesses(snapshot_.cluster.ledger);
  std::optional<Outlook> outlook;
  std::vector<Result<std::string>> admitted;
  for (const std::string& pod : pods) {
    try {
      admitted.push_back(AdmitOne(pod, workload, outlook));
    } catch (const Json::exception& error) {
      admitted.emplace_back(Fail("some field of its spec has the wrong type: {}", error.what()));
    }
  }
  return admitted;
}

Result<std::string> PodGate::AdmitOne(const std::string& pod, JsonView workload,
                                      std::optional<Outlook>& outlook) {
  const JsonDocument written(pod);
  if (const Result<> shaped = CheckPodShape(written.root()); !shaped) return Fail(shaped);
  Json json = Json::parse(pod);
  json["metadata"]["uid"] = fmt::format("previewed-{}", ++serial_);
  if (const Result<> filled = FillInDefaults(json, cluster_); !filled) return Fail(filled);
  if (const JsonDocument filled(Dump(json)); ReachesWebhook(PodView(filled.root()))) {
    const Result<std::string> patch = Ask("/mutate-pod", filled.root(), outlook);
    if (!patch) return Fail(patch);
    if (!patch->empty()) json = json.patch(Json::parse(*patch));
  }
  ApplyRuntimeClass(json, cluster_);
  const std::string adoption = AdoptionOf(JsonDocument(Dump(json)).root(), written.root(), workload);
  if (!adoption.empty()) json.merge_patch(Json::parse(adoption));
  // No scheduler sees such a pod, but its kubelet wants the same room for it.
  if (const std::string node = written["spec"]["nodeName"].Str(); !node.empty()) {
    json["spec"].erase("nodeName");
    json["spec"]["tolerations"].push_back(Json{{"operator", "Exists"}, {"effect", "NoSchedule"}});
    PinToNode(json, node);
  }
  return Dump(json);
}

Result<> PodGate::Review(const SavedObjects::Object& object) {
  const bool is_queue = object.kind == "Queue" && object.group_version.starts_with("allot.gpu/");
  std::optional<Outlook> outlook;
  return Ask(is_queue ? "/validate-queue" : "/warn", object.json, outlook).map([](const std::string&) {});
}

Result<std::string> PodGate::Ask(std::string_view path, JsonView object, std::optional<Outlook>& outlook) {
  const Json request{{"uid", std::to_string(++serial_)},
                     {"operation", "CREATE"},
                     {"kind", {{"kind", object["kind"].View()}}},
                     {"namespace", object["metadata"]["namespace"].View()},
                     {"object", Copy(object)}};
  const std::string review = Dump(Json{{"request", request}});
  std::optional<HttpResponse> answer = admission_.Review(path, review);
  if (!answer) {
    if (!outlook) outlook.emplace(loop_, snapshot_.cluster, snapshot_.settings.policy);
    answer = admission_.Review(path, review, /*may_defer=*/false, &*outlook);
  }
  const JsonDocument reply(answer->body);
  const JsonView response = reply["response"];
  if (!response["allowed"].IsTrue())
    return Fail("{}", response ? response["status"]["message"].View() : Trim(answer->body));
  for (std::string& warning : response["warnings"].Strings()) warnings_.insert(std::move(warning));
  return Base64Decode(response["patch"].View()).value_or("");
}

// The selectors and match conditions of the chart's webhooks for new pods.
bool PodGate::ReachesWebhook(const PodView& pod) const {
  const Settings& settings = snapshot_.settings;
  const std::string_view ns = pod.metadata["namespace"].View();
  if (ns == settings.ns || ns == settings.reservation.ns || ns == settings.autoscaling.ns) return false;
  const std::string_view scheduler = pod.spec["schedulerName"].View();
  if (settings.IsOurs(scheduler) || settings.Replaced(scheduler) != nullptr ||
      (settings.Reads(Origin::kVolcano) && pod.annotations[kVolcano.marker]))
    return true;
  if (HasKeyOfAllots(pod.annotations) || HasKeyOfAllots(pod.labels) || AsksByAnnotation(pod) ||
      AsksForVgpus(pod))
    return true;
  const auto& [compelled, except] = settings.all_gpu_pods;
  if (compelled && std::ranges::count(except, ns) == 0 && MayUseGpus(pod)) return true;
  const SavedObjects::Object* home = cluster_.Find("v1 Namespace", ns);
  if (home != nullptr && home->json["metadata"]["labels"][keys::kQueue] && MayUseGpus(pod)) return true;
  // There, a plain GPU is one of a plugin's vGPUs.
  const auto counts_plainly = [](std::optional<Backend> backend) {
    return backend && (*backend)->count_resource == keys::kWholeGpu;
  };
  return pod.HasResource(keys::kWholeGpu) &&
         (counts_plainly(settings.backend) ||
          (home != nullptr &&
           counts_plainly(ParseBackend(home->json["metadata"]["labels"][keys::kBackend].View()))));
}

std::string PodGate::AdoptionOf(JsonView pod, JsonView written, JsonView workload) const {
  // The owners of a pod that is made again are not read, but it has what they said.
  if (const std::optional<Terms> earlier = workload ? std::nullopt : ReadTerms(PodView(written)))
    return AdoptionJson(pod, *earlier, 0);
  const std::optional<Origin> origin = ReadPod(pod, snapshot_.settings).awaits_terms;
  if (!origin) return {};
  const Predecessor& scheduler = *origin == Origin::kKai ? kKai : kVolcano;
  const std::string_view ns = pod["metadata"]["namespace"].View();
  Lineage lineage{pod};
  if (const std::string_view named = Trim(pod["metadata"]["annotations"][scheduler.marker].View());
      !named.empty()) {
    const auto* group =
        cluster_.Find(fmt::format("{} PodGroup", Split(scheduler.groups, '/').front()), KeyOf(ns, named));
    if (group == nullptr) return {};
    lineage.group = group->json;
  } else if (workload && workload["kind"].View() != "Pod") {
    lineage.owners = {workload};
  }
  if (const SavedObjects::Object* home = cluster_.Find("v1 Namespace", ns))
    lineage.namespace_queue = ReadNamespace(home->json).volcano_queue;
  const auto value_of = [this](const std::string& name) {
    const SavedObjects::Object* found = cluster_.Find("scheduling.k8s.io PriorityClass", name);
    return found != nullptr ? std::optional(ReadPriorityClass(found->json).value) : std::nullopt;
  };
  return AdoptionJson(pod, TermsOf(lineage, *origin, value_of), 0);
}

}  // namespace allot::inspect
