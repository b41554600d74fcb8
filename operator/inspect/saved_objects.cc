#include "operator/inspect/saved_objects.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/base/text.h"

namespace allot::inspect {
namespace {

// Items of a typed list have neither kind nor apiVersion, so those are not compared.
bool SameObject(JsonView a, JsonView b) {
  return std::ranges::all_of(std::array{"metadata", "spec", "status", "data"},
                             [&](const char* part) { return Copy(a[part]) == Copy(b[part]); });
}

// What an API server would have filled in, or insisted on. Empty if that is nothing.
std::string Repaired(JsonView object, const std::string& ns, const std::string& key) {
  Json repaired;
  const auto edit = [&]() -> Json& { return repaired.is_null() ? repaired = Copy(object) : repaired; };
  const JsonView metadata = object["metadata"];
  if (metadata["namespace"].View() != ns) edit()["metadata"]["namespace"] = ns;
  if (!metadata["name"].IsString()) edit()["metadata"]["name"] = metadata["name"].Scalar();
  if (metadata["uid"].View().empty()) edit()["metadata"]["uid"] = key;
  for (const char* map : {"labels", "annotations"}) {
    for (const auto& [name, value] : metadata[map].Fields()) {
      if (value && !value.IsString()) edit()["metadata"][map][name] = value.Dump();
    }
  }
  // A limit is the request too, where there is none.
  for (const char* list : {"initContainers", "containers"}) {
    for (std::size_t index = 0; const JsonView container : object["spec"][list].Items()) {
      for (const auto& [name, limit] : container["resources"]["limits"].Fields()) {
        if (container["resources"]["requests"][name]) continue;
        Json& requests = edit()["spec"][list][index]["resources"]["requests"];
        if (!requests.is_object()) requests = Json::object();
        requests[name] = Copy(limit);
      }
      ++index;
    }
  }
  return repaired.is_null() ? "" : Dump(repaired);
}

std::string NamespaceOf(const SavedObjects::Object& object, std::string_view fallback) {
  if (object.kind == "Node" || object.kind == "Queue" || object.kind == "ResourceSlice" ||
      object.kind == "Namespace" || object.kind == "PriorityClass" || object.kind == "RuntimeClass")
    return {};
  const std::string_view ns = object.json["metadata"]["namespace"].View();
  return std::string(ns.empty() ? fallback : ns);
}

// Kinds that do not matter are passed over, so a mistyped one must not pass for such.
Result<> CheckType(const SavedObjects::Object& object) {
  const std::string& kind = object.kind;
  if (!std::ranges::all_of(kind, [](unsigned char c) { return std::isalnum(c) != 0; })) {
    return Fail("kind is {}: it must be ASCII letters and digits only", Quote(kind));
  }
  for (const char* known : {"List", "Node", "Pod", "Queue", "BindRequest", "ResourceSlice", "ResourceClaim",
                            "PodDisruptionBudget", "ResourceQuota", "PodGroup", "ConfigMap"}) {
    if (kind != known && Lower(kind) == Lower(known))
      return Fail("kind is {}; did you mean {}?", Quote(kind), known);
  }
  const std::string& version = object.group_version;
  const std::vector<std::string_view> parts = Split(version, '/');
  if (version == "v1" ||
      (parts.size() == 2 && Lower(version) == version && std::ranges::all_of(parts, IsLabelName)))
    return {};
  return Fail("the apiVersion of this {} is {}: it must be v1 or group/version", kind, Quote(version));
}

// A file that was cut short or lost its indentation still parses, and would read as an idle cluster.
Result<> CheckShape(const SavedObjects::Object& object) {
  if (Result<> typed = CheckType(object); !typed) return typed;
  if (object.json["metadata"]["name"].Scalar().empty())
    return Fail("this {} has no metadata.name", object.kind);
  if (object.kind == "Pod" && object.json["spec"]["containers"].Size() == 0)
    return Fail("this Pod has no spec.containers");
  return {};
}

}  // namespace

Result<> SavedObjects::CheckStart(std::string_view start) {
  const Result<std::vector<Document>> documents = ParseDocuments(start, Extent::kStart);
  if (!documents) return Fail(documents);
  const JsonDocument first(documents->empty() ? "" : documents->front().json);
  if (documents->size() > 1)
    return SavedObjects().Add(
        {.json = first.root(), .place = fmt::format("line {}", documents->front().line)});
  // The only document is cut short, or has not ended.
  const bool typed =
      start.find("kind") != std::string_view::npos || start.find("apiVersion") != std::string_view::npos;
  if (typed && (documents->empty() || first["apiVersion"] || first["kind"] || first["items"] ||
                first.root().First().IsObject()))
    return {};
  return Fail("it does not start with Kubernetes objects; save with kubectl get -o yaml or -o json");
}

Result<> SavedObjects::AddFile(const std::string& path) {
  const Result<std::string> text = ReadTextFile(path, kLargestDump, CheckStart);
  return text ? AddText(*text, path == "-" ? "standard input" : path) : Fail(text);
}

Result<> SavedObjects::AddText(std::string_view text, const std::string& name) {
  const Result<std::vector<Document>> documents = ParseDocuments(text);
  if (!documents) return Fail("{}: {}", name, documents.error());
  if (documents->empty()) return Fail("{} is empty", name);
  for (const Document& document : *documents) {
    const JsonView root = documents_.emplace_back(document.json).root();
    const auto place = [&name](int line) { return fmt::format("{}: line {}", name, line); };
    std::vector<std::string> item_places(document.item_lines.size());
    std::ranges::transform(document.item_lines, item_places.begin(), place);
    if (Result<> added = Add({.json = root, .place = place(document.line)}, item_places); !added)
      return added;
  }
  return {};
}

Result<> SavedObjects::Add(Object found, std::span<const std::string> item_places) {
  if (found.json.IsArray()) return AddItems(found, found.json, item_places);
  if (const JsonView kind = found.json["kind"]) found.kind = kind.Str();
  if (const JsonView version = found.json["apiVersion"]) found.group_version = version.Str();
  if (found.kind.ends_with("List") || (found.kind.empty() && found.json["items"].IsArray()))
    return AddItems(found, found.json["items"], item_places);
  if (found.kind.empty() || !found.json.IsObject()) {
    return Fail(
        "{}: this is not a Kubernetes object, as it has no kind; save with kubectl get -o yaml or -o json",
        found.place);
  }
  if (found.kind == "Status")
    return Fail("{}: this is an API server's error: {}", found.place, Quote(found.json["message"].View()));
  found.order = objects_.size();
  if (const JsonView metadata = found.json["metadata"];
      manifests_ && !metadata["name"] && metadata["generateName"]) {
    Json named = Copy(found.json);
    named["metadata"]["name"] = fmt::format("{}new{}", metadata["generateName"].View(), found.order);
    found.json = documents_.emplace_back(Dump(named)).root();
  }
  if (const Result<> shaped = CheckShape(found); !shaped) return Fail("{}: {}", found.place, shaped.error());

  const std::string ns = NamespaceOf(found, default_ns_);
  found.written = found.json;
  const std::string key = KeyOf(ns, found.json["metadata"]["name"].Scalar());
  if (const std::string json = Repaired(found.json, ns, key); !json.empty())
    found.json = documents_.emplace_back(json).root();
  const std::string_view group = Split(found.group_version, '/').front();
  const auto [first, added] = objects_.try_emplace(fmt::format("{} {} {}", group, found.kind, key), found);
  if (added || SameObject(first->second.json, found.json)) return {};
  return Fail("{}: {} {} is given twice with different content, first at {}; keep one", found.place,
              found.kind, Quote(key), first->second.place);
}

const SavedObjects::Object* SavedObjects::Find(std::string_view type, std::string_view key) const {
  const auto found = objects_.find(fmt::format("{} {}", type, key));
  return found == objects_.end() ? nullptr : &found->second;
}

std::vector<const SavedObjects::Object*> SavedObjects::AllOf(std::string_view type,
                                                             std::string_view ns) const {
  const std::string prefix = fmt::format("{} {}", type, KeyOf(ns, ""));
  std::vector<const Object*> found;
  for (auto at = objects_.lower_bound(prefix); at != objects_.end() && at->first.starts_with(prefix); ++at)
    found.push_back(&at->second);
  return found;
}

Result<> SavedObjects::AddItems(const Object& list, JsonView items, std::span<const std::string> places) {
  if (items && !items.IsArray())
    return Fail("{}: the items of this {} are not a list", list.place, list.kind);
  if (!list.json["metadata"]["continue"].View().empty()) {
    return Fail("{}: this is only one page of a longer list; save it with kubectl get", list.place);
  }
  const std::string kind = list.kind.substr(0, list.kind.rfind("List"));
  std::size_t number = 0;
  for (const JsonView item : items.Items()) {
    const std::string& place = number < places.size() ? places[number] : list.place;
    Object found{kind.empty() ? "" : list.group_version, kind, item,
                 fmt::format("{}, item {}", place, ++number)};
    if (Result<> added = Add(std::move(found)); !added) return added;
  }
  return {};
}

}  // namespace allot::inspect
