#include "test/harness/sim/fake_api.h"

#include <algorithm>
#include <set>

#include "operator/base/text.h"
#include "test/harness/support/builders.h"
#include "test/harness/support/json_tree.h"

namespace allot::test {
namespace {

// Stands in for the version until the write has one, so that an object is serialised once.
constexpr std::string_view kVersionSlot = "@version@";

ApiResponse Status(int code, std::string_view message) {
  return {code, fmt::format(R"({{"kind":"Status","status":"{}","code":{},"message":{}}})",
                            code < 300 ? "Success" : "Failure", code, JsonString(message))};
}

std::string Unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '%' && i + 2 < text.size();
    plain +=
        escaped ? static_cast<char>(std::stoi(std::string(text.substr(i + 1, 2)), nullptr, 16)) : text[i];
    i += escaped ? 2 : 0;
  }
  return plain;
}

std::string Unversioned(JsonTree object) {
  object["metadata"]["resourceVersion"] = kVersionSlot;
  return object.Dump();
}

std::string Versioned(std::string json, Version version) {
  json.replace(json.find(kVersionSlot), kVersionSlot.size(), std::to_string(version));
  return json;
}

bool IsAlwaysServed(const std::string& kind) {
  static const std::set<std::string> kKinds{"clusterpolicies",
                                            "pods",
                                            "nodes",
                                            "namespaces",
                                            "leases",
                                            "events",
                                            "bindrequests",
                                            "queues",
                                            "resourceslices",
                                            "resourceclaims",
                                            "deviceclasses",
                                            "devicetaintrules",
                                            "configmaps",
                                            "poddisruptionbudgets",
                                            "resourcequotas",
                                            "priorityclasses",
                                            "customresourcedefinitions"};
  return kKinds.contains(kind);
}

bool Violates(JsonView preconditions, const Meta& meta) {
  const std::string_view uid = preconditions["uid"].View();
  const std::string_view version = preconditions["resourceVersion"].View();
  return (!uid.empty() && uid != meta.uid) || (!version.empty() && ParseInt(version) != meta.version);
}

}  // namespace

struct FakeApi::Route {
  explicit Route(std::string_view target) {
    const std::size_t mark = target.find('?');
    for (const std::string_view pair :
         Split(mark == std::string_view::npos ? "" : target.substr(mark + 1), '&')) {
      query[std::string(pair.substr(0, pair.find('=')))] = Unescape(pair.substr(pair.find('=') + 1));
    }
    std::vector<std::string_view> parts = Split(target.substr(0, mark), '/');
    const std::string_view group = parts[1] == "api" ? "" : parts[2];
    if (!group.empty()) group_version = fmt::format("{}/{}", group, parts[3]);
    parts.erase(parts.begin(), parts.begin() + (group.empty() ? 3 : 4));
    if (parts.size() > 2 && parts[0] == "namespaces") {
      ns = Unescape(parts[1]);
      parts.erase(parts.begin(), parts.begin() + 2);
    }
    parts.resize(3);
    kind = parts[0];
    if (!IsAlwaysServed(kind) || (kind == "queues" && group != "allot.gpu")) kind.append(".").append(group);
    name = Unescape(parts[1]);
    subresource = parts[2];
  }

  [[nodiscard]] std::string Key() const { return KeyOf(ns, name); }
  [[nodiscard]] std::string Query(const std::string& key) const {
    return query.contains(key) ? query.at(key) : "";
  }

  [[nodiscard]] bool Selects(const Object& object) const {
    const std::string label = Query("labelSelector");
    const std::size_t equals = label.find('=');
    const JsonView value = object.Label(label.substr(0, equals));
    if (!label.empty() &&
        (!value || (equals != std::string::npos && value.View() != label.substr(equals + 1))))
      return false;
    const std::string field = Query("fieldSelector");
    return (ns.empty() || object.meta.ns == ns) &&
           (field.empty() || field == "spec.nodeName=" + std::string(object.node()) ||
            field == "metadata.name=" + object.meta.name);
  }

  std::string group_version, kind, ns, name, subresource;
  std::map<std::string, std::string> query;
};

bool FakeApi::Serves(const Route& route) const {
  const auto custom = custom_.find(route.kind);
  return custom != custom_.end() ? custom->second.resource.group_version == route.group_version
                                 : IsAlwaysServed(route.kind);
}

bool FakeApi::StatusIsApart(const Route& route) const {
  return !custom_.contains(route.kind) || custom_.at(route.kind).status_subresource;
}

ApiResponse FakeApi::Handle(const ApiRequest& request) {
  const Route route(request.path);
  if (!Serves(route)) return Status(404, "the server could not find the requested resource");
  if (route.name.empty()) return request.method == "GET" ? List(route) : Create(route, request.body);

  if (route.kind == "customresourcedefinitions" && custom_.contains(route.name)) return {200, "{}"};
  const auto found = kinds_[route.kind].objects.find(route.Key());
  if (found == kinds_[route.kind].objects.end()) {
    return {404, fmt::format(R"({{"kind":"Status","code":404,"message":{},"details":{{"name":{}}}}})",
                             JsonString(route.Key() + " not found"), JsonString(route.name))};
  }
  if (route.subresource == "status" && !StatusIsApart(route)) return Status(404, "no such subresource");
  if (request.method == "GET") return {200, found->second.json};
  const Stored stored = found->second;
  if (request.method == "PATCH" || request.method == "PUT") return Update(route, stored, request);
  const JsonDocument body(request.body);
  if (request.method == "DELETE") return Delete(route, stored, body.root());
  return route.subresource == "binding" ? Bind(route, stored, body.root())
                                        : Evict(route, stored, body.root());
}

ApiResponse FakeApi::List(const Route& route) {
  std::pair<Version, std::vector<std::string>> snapshot{version_, {}};
  if (const std::string token = route.Query("continue"); token.empty()) {
    for (const auto& [key, stored] : kinds_[route.kind].objects) {
      if (route.Selects(*stored.object)) snapshot.second.push_back(stored.json);
    }
  } else if (auto rest = continuations_.extract(token); rest && rest.mapped().first >= compacted_) {
    snapshot = std::move(rest.mapped());
  } else {
    return Status(410, "the continue token has expired");
  }
  auto& [version, items] = snapshot;
  const auto limit = static_cast<std::size_t>(ParseInt(route.Query("limit")).value_or(std::ssize(items)));
  std::string token;
  if (items.size() > limit) {
    token = fmt::format("{}-{}-{}", route.kind, version, items.size());
    continuations_[token] = {version, {items.begin() + static_cast<std::ptrdiff_t>(limit), items.end()}};
    items.resize(limit);
  }
  return {200, fmt::format(R"({{"metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})",
                           version, token, Join(items, ","))};
}

ApiResponse FakeApi::Create(const Route& route, const std::string& body) {
  const Result<std::string> admitted = admitter_ ? admitter_(route.kind, body) : body;
  if (!admitted) return Status(400, "admission webhook denied the request: " + admitted.error());
  const JsonDocument given = MustParse(*admitted);
  if (!given["metadata"]["name"]) return Status(422, "metadata.name: Required value");
  JsonTree object(given.root());
  JsonTree& meta = object["metadata"];
  const std::string key = KeyOf(route.ns, given["metadata"]["name"].View());
  if (kinds_[route.kind].objects.contains(key)) return Status(409, key + " already exists");
  if (!route.ns.empty()) meta["namespace"] = route.ns;
  meta["uid"] = fmt::format("uid-{}", version_ + 1);
  meta["creationTimestamp"] = FormatTime(now_());
  if (route.kind != "nodes" && StatusIsApart(route)) object.fields().erase("status");
  if (route.kind == "pods") object["status"]["phase"] = "Pending";
  return {201, Commit(route.kind, key, "ADDED", Unversioned(std::move(object))).body};
}

ApiResponse FakeApi::Update(const Route& route, const Stored& stored, const ApiRequest& request) {
  const JsonDocument given = MustParse(request.body);
  const Meta& meta = stored.object->meta;
  if (const Version version = ReadVersion(given.root()); version != 0 && version != meta.version)
    return Status(409, "the object has been modified");
  if (Violates(given["metadata"], meta)) return Status(422, "metadata.uid: field is immutable");

  const JsonView before = stored.object->document->root();
  JsonTree after(request.method == "PUT" ? given.root() : before);
  if (request.content_type == "application/json-patch+json") {
    try {
      after.Patch(given.root());
    } catch (const std::logic_error& error) {
      return Status(422, error.what());
    }
  } else if (request.method == "PATCH") {
    after.Merge(given.root());
  }
  const auto keep = [&](const char* member) {
    before[member] ? void(after[member] = before[member]) : void(after.fields().erase(member));
  };
  if (StatusIsApart(route)) keep(route.subresource == "status" ? "spec" : "status");
  if (route.subresource == "status" && route.kind != "pods") keep("metadata");
  JsonTree::Fields& metadata = after["metadata"].fields();
  for (const char* fixed : {"namespace", "uid", "creationTimestamp"}) {
    if (const JsonView value = before["metadata"][fixed]) metadata[fixed] = value;
  }
  for (const char* map : {"labels", "annotations", "finalizers"}) {
    if (metadata.contains(map) && metadata[map].IsEmpty()) metadata.erase(map);
  }
  const bool gone =
      !metadata.contains("finalizers") && before["metadata"]["deletionGracePeriodSeconds"].Int() == 0;
  const std::string json = Unversioned(std::move(after));
  if (!gone && Versioned(json, meta.version) == stored.json) return {200, stored.json};
  return Commit(route.kind, route.Key(), gone ? "DELETED" : "MODIFIED", json);
}

ApiResponse FakeApi::Delete(const Route& route, const Stored& stored, JsonView options, bool evicted) {
  const Object& object = *stored.object;
  if (Violates(options["preconditions"], object.meta)) return Status(409, "Precondition failed");
  JsonTree tree(stored.object->document->root());
  if (evicted && object.live())
    tree["status"]["conditions"].items().emplace_back(JsonTree::Fields{
        {"type", "DisruptionTarget"}, {"status", "True"}, {"reason", "EvictionByEvictionAPI"}});
  const bool at_once = route.kind != "pods" || !object.live() || options["gracePeriodSeconds"].Int() == 0;
  if (at_once && !object["metadata"]["finalizers"])
    return Commit(route.kind, route.Key(), "DELETED", Unversioned(std::move(tree)));
  const std::int64_t own = object["spec"]["terminationGracePeriodSeconds"].Int().value_or(30);
  const std::int64_t grace = at_once ? 0 : options["gracePeriodSeconds"].Int().value_or(own);
  if (object["metadata"]["deletionGracePeriodSeconds"].Int().value_or(grace + 1) <= grace)
    return {200, stored.json};
  tree["metadata"]["deletionTimestamp"] = FormatTime(now_() + std::chrono::seconds(grace));
  tree["metadata"]["deletionGracePeriodSeconds"] = grace;
  return Commit(route.kind, route.Key(), "MODIFIED", Unversioned(std::move(tree)));
}

ApiResponse FakeApi::Bind(const Route& route, const Stored& stored, JsonView binding) {
  const Object& pod = *stored.object;
  if (Violates(binding["metadata"], pod.meta)) return Status(409, "Precondition failed");
  if (pod.meta.deleting) return Status(409, "pod is being deleted, cannot be assigned to a host");
  if (!pod.node().empty()) return Status(409, "pod is already assigned to node");
  if (pod["spec"]["schedulingGates"].Size() > 0)
    return Status(409, "pod has non-empty .spec.schedulingGates");
  JsonTree tree(stored.object->document->root());
  tree["spec"]["nodeName"] = binding["target"]["name"].View();
  tree["status"]["conditions"] = JsonTree::Items{JsonTree::Fields{
      {"type", "PodScheduled"}, {"status", "True"}, {"lastTransitionTime", FormatTime(now_())}}};
  for (const auto& [key, value] : binding["metadata"]["annotations"].Fields())
    tree["metadata"]["annotations"][key] = value.View();
  Commit(route.kind, route.Key(), "MODIFIED", Unversioned(std::move(tree)));
  return Status(201, "");
}

// Budgets are charged here, but nothing gives back to them: a test sets their status.
ApiResponse FakeApi::Evict(const Route& route, const Stored& stored, JsonView eviction) {
  const Object& pod = *stored.object;
  const bool dry_run = route.Query("dryRun") == "All";
  for (const ObjectPtr& budget : pod.phase() == "Running" && !pod.meta.deleting ? All("poddisruptionbudgets")
                                                                                : std::vector<ObjectPtr>()) {
    bool selects = budget->meta.ns == pod.meta.ns;
    for (const auto& [key, value] : (*budget)["spec"]["selector"]["matchLabels"].Fields())
      selects = selects && pod.Label(key).View() == value.View();
    if (!selects) continue;
    const std::int64_t allowed = (*budget)["status"]["disruptionsAllowed"].Int().value_or(0);
    if (allowed == 0) return Status(429, "Cannot evict pod as it would violate the pod's disruption budget.");
    if (dry_run) continue;
    JsonTree charged(budget->document->root());
    charged["status"]["disruptionsAllowed"] = allowed - 1;
    Commit("poddisruptionbudgets", budget->meta.Key(), "MODIFIED", Unversioned(std::move(charged)));
  }
  if (dry_run)
    return Violates(eviction["deleteOptions"]["preconditions"], pod.meta) ? Status(409, "Precondition failed")
                                                                          : Status(201, "");
  const ApiResponse deleted = Delete(route, stored, eviction["deleteOptions"], /*evicted=*/true);
  return deleted.ok() ? Status(201, "") : deleted;
}

ApiResponse FakeApi::Commit(const std::string& kind_name, const std::string& key, std::string_view type,
                            const std::string& unversioned) {
  std::string json = Versioned(unversioned, ++version_);
  digest_ = digest_ * 31 + std::hash<std::string>{}(json);
  Kind& kind = kinds_[kind_name];
  const ObjectPtr before = Find(kind_name, key);
  const ObjectPtr after = type == "DELETED" ? nullptr : std::make_shared<const Object>(json);
  after ? void(kind.objects[key] = {json, after}) : void(kind.objects.erase(key));

  const std::string& line =
      kind.history.emplace_back(version_, fmt::format(R"({{"type":"{}","object":{}}})", type, json)).second;
  kind.watchers.remove_if([](const Watcher& watcher) { return watcher.sink.expired(); });
  for (const auto& [sink, selection] : kind.watchers) {
    if (!selection || selection->Selects(after ? *after : *before)) (*sink.lock())(line);
  }
  for (const Observer& observer : observers_) observer(kind_name, before, after);
  return {200, std::move(json)};
}

bool FakeApi::Watch(std::string_view path, const std::shared_ptr<LineSink>& sink) {
  const Route route(path);
  const Version since = ParseInt(route.Query("resourceVersion")).value_or(0);
  if (since < compacted_) {
    (*sink)(fmt::format(R"({{"type":"ERROR","object":{}}})", Status(410, "too old resource version").body));
    return false;
  }
  Kind& kind = kinds_[route.kind];
  const auto selection =
      route.query.contains("fieldSelector") ? std::make_shared<const Route>(route) : nullptr;
  for (const auto& [version, line] : kind.history) {
    if (version > since && (!selection || selection->Selects(Object::From(JsonDocument(line)["object"]))))
      (*sink)(line);
  }
  kind.watchers.push_back({sink, selection});
  return true;
}

void FakeApi::Compact() {
  compacted_ = version_;
  for (auto& [name, kind] : kinds_) kind.history.clear();
}

ObjectPtr FakeApi::Find(const std::string& kind, const std::string& key) const {
  const auto objects = kinds_.find(kind);
  if (objects == kinds_.end()) return nullptr;
  const auto found = objects->second.objects.find(key);
  return found == objects->second.objects.end() ? nullptr : found->second.object;
}

std::vector<ObjectPtr> FakeApi::All(const std::string& kind) const {
  std::vector<ObjectPtr> all;
  if (!kinds_.contains(kind)) return all;
  for (const auto& [key, stored] : kinds_.at(kind).objects) all.push_back(stored.object);
  return all;
}

}  // namespace allot::test
