#include "operator/inspect/saved_objects.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "operator/base/documents.h"
#include "operator/base/text.h"

namespace allot::inspect {
namespace {

bool SameValue(JsonView a, JsonView b) {
  if (!a.IsObject() && !a.IsArray()) return a.Dump() == b.Dump();
  if (a.IsObject() != b.IsObject() || a.IsArray() != b.IsArray() || a.Size() != b.Size()) return false;
  for (const auto& [key, value] : a.Fields()) {
    if (!SameValue(value, b[key])) return false;
  }
  auto other = b.Items().begin();
  for (const JsonView item : a.Items()) {
    if (!SameValue(item, *other)) return false;
    ++other;
  }
  return true;
}

// Items of a typed list have neither kind nor apiVersion, so those are not compared.
bool SameObject(JsonView a, JsonView b) {
  return std::ranges::all_of(std::array{"metadata", "spec", "status", "data"},
                             [&](const char* part) { return SameValue(a[part], b[part]); });
}

// The object's JSON with these members set, whether or not it had them.
std::string WithMembers(JsonView object, std::map<std::string_view, std::string> members) {
  for (const auto& [key, value] : object.Fields()) {
    if (!members.contains(key)) members[key] = value.Dump();
  }
  std::string json;
  for (const auto& [key, value] : members) json += (json.empty() ? "" : ",") + JsonString(key) + ":" + value;
  return "{" + json + "}";
}

// What an API server would have filled in, or insisted on.
std::map<std::string_view, std::string> MetadataRepairs(JsonView metadata, const std::string& ns,
                                                        const std::string& key) {
  std::map<std::string_view, std::string> repairs;
  if (metadata["namespace"].View() != ns) repairs["namespace"] = JsonString(ns);
  if (!metadata["name"].IsString()) repairs["name"] = JsonString(metadata["name"].Scalar());
  if (metadata["uid"].View().empty()) repairs["uid"] = JsonString(key);
  for (const std::string_view map : {"labels", "annotations"}) {
    std::map<std::string_view, std::string> quoted;
    for (const auto& [name, value] : metadata[map].Fields()) {
      if (value && !value.IsString()) quoted[name] = JsonString(value.Dump());
    }
    if (!quoted.empty()) repairs[map] = WithMembers(metadata[map], std::move(quoted));
  }
  return repairs;
}

bool LacksRequests(JsonView container) {
  const JsonView resources = container["resources"];
  for (const auto& [name, limit] : resources["limits"].Fields()) {
    if (!resources["requests"][name]) return true;
  }
  return false;
}

std::string WithRequestsFromLimits(JsonView container) {
  const JsonView resources = container["resources"];
  std::map<std::string_view, std::string> given;
  for (const auto& [name, amount] : resources["requests"].Fields()) given[name] = amount.Dump();
  return WithMembers(
      container,
      {{"resources",
        WithMembers(resources, {{"requests", WithMembers(resources["limits"], std::move(given))}})}});
}

// An API server takes a limit for the request too, where there is none.
std::map<std::string_view, std::string> SpecRepairs(JsonView spec) {
  std::map<std::string_view, std::string> repairs;
  for (const std::string_view list : {"initContainers", "containers"}) {
    bool lacking = false;
    for (const JsonView container : spec[list].Items()) lacking = lacking || LacksRequests(container);
    if (!lacking) continue;
    std::vector<std::string> containers;
    for (const JsonView container : spec[list].Items())
      containers.push_back(WithRequestsFromLimits(container));
    repairs[list] = "[" + Join(containers, ",") + "]";
  }
  return repairs;
}

// Empty if the object needs no repair.
std::string Repaired(JsonView object, const std::string& ns, const std::string& key) {
  std::map<std::string_view, std::string> parts;
  if (auto repairs = MetadataRepairs(object["metadata"], ns, key); !repairs.empty())
    parts["metadata"] = WithMembers(object["metadata"], std::move(repairs));
  if (auto repairs = SpecRepairs(object["spec"]); !repairs.empty())
    parts["spec"] = WithMembers(object["spec"], std::move(repairs));
  return parts.empty() ? "" : WithMembers(object, std::move(parts));
}

std::string NamespaceOf(const SavedObjects::Object& object) {
  if (object.kind == "Node" || object.kind == "Queue" || object.kind == "ResourceSlice") return {};
  const std::string_view ns = object.json["metadata"]["namespace"].View();
  return std::string(ns.empty() ? "default" : ns);
}

// Kinds that do not matter are passed over, so a mistyped one must not pass for such.
Result<> CheckType(const SavedObjects::Object& object) {
  const std::string& kind = object.kind;
  if (!std::ranges::all_of(kind, [](unsigned char c) { return std::isalnum(c) != 0; })) {
    return Fail("kind is {}: it must be ASCII letters and digits only", Quote(kind));
  }
  for (const char* known : {"List", "Node", "Pod", "Queue", "BindRequest", "ResourceSlice", "ResourceClaim",
                            "PodDisruptionBudget", "PodGroup", "ConfigMap"}) {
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

Result<> SavedObjects::AddFile(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const Result<std::string> text = ReadTextFile(path);
  if (!text) return Fail(text);
  const Result<std::vector<Document>> documents = ParseDocuments(*text);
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
  if (const Result<> shaped = CheckShape(found); !shaped) return Fail("{}: {}", found.place, shaped.error());

  const std::string ns = NamespaceOf(found);
  const std::string key = KeyOf(ns, found.json["metadata"]["name"].Scalar());
  if (const std::string json = Repaired(found.json, ns, key); !json.empty())
    found.json = documents_.emplace_back(json).root();
  const std::string_view group = Split(found.group_version, '/').front();
  const auto [first, added] = objects_.try_emplace(fmt::format("{} {} {}", group, found.kind, key), found);
  if (added || SameObject(first->second.json, found.json)) return {};
  return Fail("{}: {} {} is given twice with different content, first at {}; keep one", found.place,
              found.kind, Quote(key), first->second.place);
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
