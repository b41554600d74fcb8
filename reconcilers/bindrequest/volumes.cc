#include "reconcilers/bindrequest/volumes.h"

#include <algorithm>

#include "operator/base/json_value.h"
#include "operator/base/metadata_patch.h"
#include "operator/base/text.h"
#include "operator/model/pod_view.h"

namespace allot {
namespace {

constexpr Resource kVolumeClaims{"v1", "persistentvolumeclaims"};
constexpr Resource kVolumes{"v1", "persistentvolumes"};
constexpr Resource kStorageClasses{"storage.k8s.io/v1", "storageclasses"};
constexpr std::string_view kSelectedNode = "volume.kubernetes.io/selected-node";

struct Host {
  std::string name;
  Labels labels;
};

bool Reaches(const Host& host, JsonView volume) {
  const JsonView terms = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
  for (const JsonView term : terms.Items()) {
    bool matches = ReadSelector(term).Matches(host.labels);
    for (const JsonView field : term["matchFields"].Items()) {
      matches = matches && (std::ranges::count(field["values"].Strings(), host.name) > 0) ==
                               (field["operator"].View() == "In");
    }
    if (matches) return true;
  }
  return !terms;
}

bool MayProvisionOn(const Host& host, JsonView storage_class) {
  const JsonView terms = storage_class["allowedTopologies"];
  for (const JsonView term : terms.Items()) {
    Selector selector;
    for (const JsonView expression : term["matchLabelExpressions"].Items()) {
      selector.requirements.push_back(
          {expression["key"].Str(), Selector::Operator::kIn, expression["values"].Strings()});
    }
    if (selector.Matches(host.labels)) return true;
  }
  return terms.Size() == 0;
}

std::int64_t SizeOf(JsonView volume) {
  return ParseQuantity(volume["spec"]["capacity"]["storage"].View()).value_or(0);
}

bool Suits(JsonView volume, JsonView claim, const Host& host) {
  const JsonView has = volume["spec"];
  const JsonView wants = claim["spec"];
  if (has["claimRef"] || volume["metadata"]["deletionTimestamp"] ||
      volume["status"]["phase"].View() != "Available")
    return false;
  for (const std::string_view field : {"storageClassName", "volumeMode", "volumeAttributesClassName"}) {
    if (has[field].View() != wants[field].View()) return false;
  }
  const std::vector<std::string> modes = has["accessModes"].Strings();
  const auto offered = [&modes](const std::string& mode) { return std::ranges::count(modes, mode) > 0; };
  return std::ranges::all_of(wants["accessModes"].Strings(), offered) &&
         SizeOf(volume) >= ParseQuantity(wants["resources"]["requests"]["storage"].View()) &&
         ReadSelector(wants["selector"]).Matches(ReadLabels(volume["metadata"]["labels"])) &&
         Reaches(host, volume);
}

// Done if no volume suits, so that one has to be provisioned.
Task<Step> MatchVolume(Api& api, JsonView claim, const Host& host, Step waiting) {
  const Meta meta = ReadMeta(claim);
  const ApiResponse listed = co_await api.Get(kVolumes.Path());
  if (!listed.ok()) co_return Step::From(listed, "listing PersistentVolumes");
  const JsonDocument volumes(listed.body);
  JsonView smallest;
  for (const JsonView volume : volumes["items"].Items()) {
    const JsonView ref = volume["spec"]["claimRef"];
    if (ref["name"].View() == meta.name && ref["namespace"].View() == meta.ns &&
        (!ref["uid"] || ref["uid"].View() == meta.uid))
      co_return waiting;
    if (Suits(volume, claim, host) && (!smallest || SizeOf(volume) < SizeOf(smallest))) smallest = volume;
  }
  if (!smallest) co_return Step::Done();
  Json patch{{"metadata", {{"resourceVersion", std::to_string(ReadVersion(smallest))}}}};
  patch["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"] = "yes";
  patch["spec"]["claimRef"] = {{"apiVersion", "v1"},
                               {"kind", "PersistentVolumeClaim"},
                               {"namespace", meta.ns},
                               {"name", meta.name},
                               {"uid", meta.uid}};
  const ApiResponse reply =
      co_await api.Patch(kVolumes.Path("", smallest["metadata"]["name"].View()), Dump(patch));
  co_return reply.ok() ? waiting : Step::From(reply, "claiming a PersistentVolume");
}

Task<Step> BindVolumeClaim(Api& api, std::string ns, std::string name, const Host& host) {
  const std::string subject = "PersistentVolumeClaim " + name;
  const Step waiting = Step::Waiting(subject + " to be bound");
  const ApiResponse read = co_await api.Get(kVolumeClaims.Path(ns, name));
  if (!read.ok())
    co_return read.not_found() ? Step::Waiting(subject + " to exist")
                               : Step::From(read, "reading " + subject);
  const JsonDocument claim(read.body);
  if (claim["metadata"]["deletionTimestamp"]) co_return Step::Refused(subject + " is being deleted");

  if (const std::string volume = claim["spec"]["volumeName"].Str(); !volume.empty()) {
    if (claim["status"]["phase"].View() != "Bound") co_return waiting;
    const ApiResponse bound = co_await api.Get(kVolumes.Path("", volume));
    if (!bound.ok()) co_return Step::From(bound, "reading the volume of " + subject);
    co_return Reaches(host, JsonDocument(bound.body).root())
        ? Step::Done()
        : Step::Refused(fmt::format("node {} cannot reach the volume of {}", host.name, subject));
  }
  if (const JsonView selected = claim["metadata"]["annotations"][kSelectedNode]) {
    co_return selected.View() == host.name
        ? waiting
        : Step::Refused(fmt::format("{} is being provisioned for node {}", subject, Quote(selected.View())));
  }
  const std::string class_name = claim["spec"]["storageClassName"].Str();
  if (class_name.empty()) co_return waiting;
  const ApiResponse read_class = co_await api.Get(kStorageClasses.Path("", class_name));
  const JsonDocument storage_class(read_class.body);
  if (storage_class["volumeBindingMode"].View() != "WaitForFirstConsumer")
    co_return waiting;  // Not ours to bind.

  if (Step matched = co_await MatchVolume(api, claim.root(), host, waiting); !matched.done())
    co_return matched;
  if (storage_class["provisioner"].View() == "kubernetes.io/no-provisioner" ||
      !MayProvisionOn(host, storage_class.root())) {
    co_return Step::Refused(
        fmt::format("no volume for {} exists or can be provisioned on node {}", subject, host.name));
  }
  const ApiResponse reply = co_await api.Patch(
      kVolumeClaims.Path(ns, name),
      MetadataPatch::IfUnchanged(ReadMeta(claim.root())).Annotate(kSelectedNode, host.name).Json());
  co_return reply.ok() ? waiting : Step::From(reply, "selecting the node for " + subject);
}

}  // namespace

Task<Step> BindVolumes(Api& api, Meta pod, std::string node) {
  const ApiResponse read_pod = co_await api.Get(kPods.Path(pod.ns, pod.name));
  const ApiResponse read_node = co_await api.Get(kNodes.Path("", node));
  if (!read_pod.ok() || !read_node.ok())
    co_return Step::From(read_pod.ok() ? read_node : read_pod, "looking up the pod's volumes");
  const JsonDocument object(read_pod.body);
  const Host host{node, ReadLabels(JsonDocument(read_node.body)["metadata"]["labels"])};

  Step outcome = Step::Done();
  for (const JsonView volume : object["spec"]["volumes"].Items()) {
    const std::string claim = volume["ephemeral"] ? pod.name + "-" + volume["name"].Str()
                                                  : volume["persistentVolumeClaim"]["claimName"].Str();
    if (claim.empty()) continue;
    Step step = co_await BindVolumeClaim(api, pod.ns, claim, host);
    if (step.kind > outcome.kind) outcome = std::move(step);
    if (outcome.kind == Step::Kind::kRefused) break;
  }
  co_return outcome;
}

}  // namespace allot
