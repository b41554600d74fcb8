#include "test/harness/testbed/testbed.h"

#include <algorithm>

#include "test/harness/support/json_tree.h"

namespace allot::test {

ApiResponse Testbed::Create(const Resource& kind, const std::string& json) {
  return Call({"POST", kind.Path(Object(json).meta.ns), json});
}

ApiResponse Testbed::Create(const CustomKind& kind, std::string_view name, std::string_view fields) {
  const std::string head = fmt::format(R"({{"apiVersion":"{}","kind":"{}","metadata":{{"name":"{}"}}}})",
                                       kind.resource.group_version, kind.kind, name);
  return Call(
      {"POST", kind.resource.Path(kind.namespaced ? "default" : ""), MergeJson(JsonOf(fields), head)});
}

ApiResponse Testbed::Patch(const CustomKind& kind, std::string_view name, std::string_view yaml,
                           std::string_view subresource) {
  return Patch(kind.resource.Path(kind.namespaced ? "default" : "", name).append(subresource), JsonOf(yaml));
}

std::string Testbed::StatusOf(const CustomKind& kind, std::string_view name, std::string_view field) const {
  const ObjectPtr object = Find(kind.name(), KeyOf(kind.namespaced ? "default" : "", name));
  const JsonView value = object ? (*object)["status"][field] : JsonView();
  return !value || value.IsString() ? value.Str() : JsonTree(value).Dump();
}

ApiResponse Testbed::Patch(std::string path, std::string merge_patch) {
  return Call({"PATCH", std::move(path), std::move(merge_patch), "application/merge-patch+json"});
}

void Testbed::Annotate(const std::string& pod, std::string_view key, std::string_view value) {
  Patch(PodPath(pod), AnnotationPatch(key, value));
}

void Testbed::Delete(const std::string& pod, bool force) {
  if (const ObjectPtr object = Pod(pod)) oracle.Excuse(object->meta.uid);
  Call({"DELETE", PodPath(pod), force ? R"({"gracePeriodSeconds":0})" : "{}"});
}

void Testbed::Reboot(const std::string& node) {
  if (const ObjectPtr object = Find("nodes", node))
    Patch(kNodes.Path("", node), AnnotationPatch(kBoot, std::to_string(object->meta.version)));
}

void Testbed::SetAllocatable(const std::string& node, std::string_view resource, std::string_view amount) {
  Patch(kNodes.Path("", node) + "/status",
        fmt::format(R"({{"status":{{"allocatable":{{"{}":"{}"}}}}}})", resource, amount));
}

ApiResponse Testbed::Evict(const std::string& pod, std::string_view delete_options) {
  const std::string key = PodKey(pod);
  return Call(
      {"POST", PodPath(pod) + "/eviction",
       fmt::format(
           R"({{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"{}"}},"deleteOptions":{}}})",
           key.substr(key.find('/') + 1), delete_options)});
}

void Testbed::BindByHand(MakePod pod, std::string_view node, const std::vector<std::string>& groups,
                         std::string_view spec_patch) {
  const ApiResponse created = Create(pod.Scheduler("another"));
  if (!created.ok()) return;
  Create(kRequestKind, MergeJson(BindRequestFor(pod.name(), Object(created.body).meta.uid, node, groups),
                                 fmt::format(R"({{"spec":{}}})", spec_patch)));
}

bool Testbed::Running(const std::string& pod) const {
  const ObjectPtr object = Pod(pod);
  return object && object->phase() == "Running" && !object->meta.deleting;
}

std::vector<ObjectPtr> Testbed::Reservations() const {
  std::vector<ObjectPtr> pods = All("pods");
  std::erase_if(pods, [](const ObjectPtr& pod) { return pod->meta.ns != kReservationNamespace; });
  return pods;
}

std::string Testbed::Events(std::string_view name) const {
  std::string messages;
  for (const ObjectPtr& event : All("events")) {
    if ((*event)["involvedObject"]["name"].View() == name) messages += (*event)["message"].Str() + "\n";
  }
  return messages;
}

std::string Testbed::Env(const std::string& pod, std::string_view variable,
                         std::string_view container) const {
  return JsonDocument(Pod(pod)->Annotation(kNodeRecord).View())[container]["env"][variable].Str();
}

std::vector<std::string> Testbed::GpusOf(const std::string& pod, std::string_view container) const {
  return JsonDocument(Pod(pod)->Annotation(kNodeRecord).View())[container]["gpus"].Strings();
}

bool Testbed::Runs(const std::string& pod) { return AllRun({pod}); }

bool Testbed::AllRun(const std::vector<std::string>& pods) {
  return Await(
      [&] { return std::ranges::all_of(pods, [this](const std::string& pod) { return Running(pod); }); });
}

bool Testbed::Goes(const std::string& pod) {
  return Await([&] { return !Pod(pod); });
}

bool Testbed::WaitsFor(const std::string& pod, std::string_view reason) {
  return Await([&] {
    return Pod(pod) && Pod(pod)->node().empty() && WhyPending(pod).find(reason) != std::string::npos;
  });
}

bool Testbed::GetsEvent(std::string_view name, std::string_view text) {
  return Await([&] { return Events(name).find(text) != std::string::npos; });
}

std::string Testbed::Outcome(const std::string& request) {
  if (!Await([&] { return Request(request) && !Request(request)->phase().empty(); })) return "still open";
  const JsonView status = (*Request(request))["status"];
  return status["phase"].Str() + (status["reason"] ? ": " + status["reason"].Str() : "");
}

std::string Testbed::PodPath(const std::string& pod) {
  const std::string key = PodKey(pod);
  return kPods.Path(key.substr(0, key.find('/')), key.substr(key.find('/') + 1));
}

void Testbed::HealNodes() {
  for (const ObjectPtr& node : All("nodes")) {
    if (node->Annotation(kNodeFault)) SetFault(node->meta.name, "");
  }
  for (const ObjectPtr& pod : All("pods")) {
    if (pod->Annotation(kLinger)) Annotate(pod->meta.Key(), kLinger, "");
  }
}

}  // namespace allot::test
