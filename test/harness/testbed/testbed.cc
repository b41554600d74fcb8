#include "test/harness/testbed/testbed.h"

#include <algorithm>

namespace allot::test {

ApiResponse Venue::Create(const Resource& kind, const std::string& json) {
  return Call({"POST", kind.Path(Object(json).meta.ns), json});
}

ApiResponse Venue::Patch(std::string path, std::string merge_patch) {
  return Call({"PATCH", std::move(path), std::move(merge_patch), "application/merge-patch+json"});
}

void Venue::Annotate(const std::string& pod, std::string_view key, std::string_view value) {
  Patch(PodPath(pod), AnnotationPatch(key, value));
}

void Venue::Delete(const std::string& pod, bool force) {
  if (const ObjectPtr object = Pod(pod)) oracle.Excuse(object->meta.uid);
  Call({"DELETE", PodPath(pod), force ? R"({"gracePeriodSeconds":0})" : "{}"});
}

void Venue::Reboot(const std::string& node) {
  if (const ObjectPtr object = Find("nodes", node))
    Patch(kNodes.Path("", node), AnnotationPatch(kBoot, std::to_string(object->meta.version)));
}

void Venue::SetAllocatable(const std::string& node, std::string_view resource, std::string_view amount) {
  Patch(kNodes.Path("", node) + "/status",
        fmt::format(R"({{"status":{{"allocatable":{{"{}":"{}"}}}}}})", resource, amount));
}

ApiResponse Venue::Evict(const std::string& pod, std::string_view delete_options) {
  const std::string key = PodKey(pod);
  return Call(
      {"POST", PodPath(pod) + "/eviction",
       fmt::format(
           R"({{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"{}"}},"deleteOptions":{}}})",
           key.substr(key.find('/') + 1), delete_options)});
}

void Venue::BindByHand(MakePod pod, std::string_view node, const std::vector<std::string>& groups,
                       std::string_view spec_patch) {
  const ApiResponse created = Create(pod.Scheduler("another"));
  if (!created.ok()) return;
  Create(kRequestKind, MergeJson(BindRequestFor(pod.name(), Object(created.body).meta.uid, node, groups),
                                 fmt::format(R"({{"spec":{}}})", spec_patch)));
}

bool Venue::Running(const std::string& pod) const {
  const ObjectPtr object = Pod(pod);
  return object && object->phase() == "Running" && !object->meta.deleting;
}

std::vector<ObjectPtr> Venue::Reservations() const {
  std::vector<ObjectPtr> pods = All("pods");
  std::erase_if(pods, [](const ObjectPtr& pod) { return pod->meta.ns != kReservationNamespace; });
  return pods;
}

std::string Venue::Events(std::string_view name) const {
  std::string messages;
  for (const ObjectPtr& event : All("events")) {
    if ((*event)["involvedObject"]["name"].View() == name) messages += (*event)["message"].Str() + "\n";
  }
  return messages;
}

std::string Venue::Env(const std::string& pod, std::string_view variable, std::string_view container) const {
  return JsonDocument(Pod(pod)->Annotation(kNodeRecord).View())[container]["env"][variable].Str();
}

std::vector<std::string> Venue::GpusOf(const std::string& pod, std::string_view container) const {
  return JsonDocument(Pod(pod)->Annotation(kNodeRecord).View())[container]["gpus"].Strings();
}

bool Venue::Runs(const std::string& pod) { return AllRun({pod}); }

bool Venue::AllRun(const std::vector<std::string>& pods) {
  return Await(
      [&] { return std::ranges::all_of(pods, [this](const std::string& pod) { return Running(pod); }); });
}

bool Venue::Goes(const std::string& pod) {
  return Await([&] { return !Pod(pod); });
}

bool Venue::WaitsFor(const std::string& pod, std::string_view reason) {
  return Await([&] {
    return Pod(pod) && Pod(pod)->node().empty() && WhyPending(pod).find(reason) != std::string::npos;
  });
}

bool Venue::GetsEvent(std::string_view name, std::string_view text) {
  return Await([&] { return Events(name).find(text) != std::string::npos; });
}

std::string Venue::Outcome(const std::string& request) {
  if (!Await([&] { return Request(request) && !Request(request)->phase().empty(); })) return "still open";
  const JsonView status = (*Request(request))["status"];
  return status["phase"].Str() + (status["reason"] ? ": " + status["reason"].Str() : "");
}

std::string Venue::PodPath(const std::string& pod) {
  const std::string key = PodKey(pod);
  return kPods.Path(key.substr(0, key.find('/')), key.substr(key.find('/') + 1));
}

void Venue::HealNodes() {
  for (const ObjectPtr& node : All("nodes")) {
    if (node->Annotation(kNodeFault)) SetFault(node->meta.name, "");
  }
  for (const ObjectPtr& pod : All("pods")) {
    if (pod->Annotation(kLinger)) Annotate(pod->meta.Key(), kLinger, "");
  }
}

}  // namespace allot::test
