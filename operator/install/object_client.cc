#include "operator/install/object_client.h"

namespace allot::install {
namespace {

Result<Json> BodyOf(const ApiResponse& reply, std::string_view verb, std::string_view what) {
  if (!reply.ok()) return Fail("cannot {} {}: {}", verb, what, reply.Message());
  Json body = Json::parse(reply.body, nullptr, false);
  if (!body.is_object()) return Fail("cannot {} {}: the reply is not a Kubernetes API server's", verb, what);
  return body;
}

}  // namespace

Result<std::string> ObjectClient::Version() {
  return BodyOf(loop_.Await(api_.Get("/version")), "read", "the cluster's version").map([](const Json& body) {
    return StringOf(Dig(body, "gitVersion"));
  });
}

Result<bool> ObjectClient::Serves(const std::string& api_version) {
  return PluralsOf(api_version).map([](const auto& plurals) { return !plurals.empty(); });
}

Result<Json> ObjectClient::Get(const ObjectId& id) {
  const ApiResponse reply = Call(id, {});
  return reply.not_found() ? Json() : BodyOf(reply, "read", id.Text());
}

Result<std::vector<Json>> ObjectClient::List(const Kind& kind, std::string_view label_selector) {
  const ApiResponse reply =
      Call({std::string(kind.api_version), std::string(kind.name)},
           {.path = "?labelSelector=" + UrlEscape(label_selector),
            .accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"});
  std::vector<Json> objects;
  if (reply.not_found()) return objects;
  return BodyOf(reply, "list the kind", kind.name).map([&](const Json& list) {
    for (const Json& item : Dig(list, "items"))
      objects.push_back(
          {{"apiVersion", kind.api_version}, {"kind", kind.name}, {"metadata", Dig(item, "metadata")}});
    return objects;
  });
}

Result<Json> ObjectClient::Apply(const Json& object, std::string_view manager, bool dry_run) {
  const ObjectId id = ObjectId::Of(object);
  const std::string query =
      fmt::format("?force=true&{}fieldManager={}", dry_run ? "dryRun=All&" : "", UrlEscape(manager));
  const ApiResponse reply = Call(id, {.method = "PATCH",
                                      .path = query,
                                      .body = object.dump(),
                                      .content_type = "application/apply-patch+yaml"});
  return BodyOf(reply, "apply", id.kind + " " + id.name);
}

Result<> ObjectClient::Patch(const ObjectId& id, const Json& json_patch) {
  const ApiResponse reply =
      Call(id, {.method = "PATCH", .body = json_patch.dump(), .content_type = "application/json-patch+json"});
  return BodyOf(reply, "patch", id.Text()).map([](const Json&) {});
}

Result<> ObjectClient::Delete(const Json& object) {
  const ObjectId id = ObjectId::Of(object);
  const Json options{{"propagationPolicy", "Background"},
                     {"preconditions", {{"uid", Dig(object, "metadata", "uid")}}}};
  const ApiResponse reply = Call(id, {.method = "DELETE", .body = options.dump()});
  if (reply.ok() || reply.not_found()) return {};
  return Fail("cannot delete {}: {}", id.Text(), reply.Message());
}

ApiResponse ObjectClient::Call(const ObjectId& id, ApiRequest request) {
  const auto plurals = PluralsOf(id.api_version);
  if (!plurals) return {.body = plurals.error()};
  if (!plurals->contains(id.kind)) {
    const std::string message =
        fmt::format("the cluster has no {} of {}; install what defines it first", id.kind, id.api_version);
    return {.status = 404, .body = Json{{"message", message}}.dump()};
  }
  request.path.insert(0, Resource{id.api_version, plurals->at(id.kind)}.Path(id.ns, id.name));
  return loop_.Await(api_.Call(std::move(request)));
}

Result<std::map<std::string, std::string>> ObjectClient::PluralsOf(const std::string& api_version) {
  if (plurals_.contains(api_version)) return plurals_[api_version];
  const ApiResponse reply = loop_.Await(api_.Get((api_version == "v1" ? "/api/" : "/apis/") + api_version));
  const Result<Json> list = reply.not_found() ? Json() : BodyOf(reply, "read the kinds of", api_version);
  if (!list) return Fail(list);
  std::map<std::string, std::string>& plurals = plurals_[api_version];
  for (const Json& resource : Dig(*list, "resources")) {
    const std::string name = StringOf(Dig(resource, "name"));
    if (name.find('/') == std::string::npos) plurals[StringOf(Dig(resource, "kind"))] = name;
  }
  return plurals;
}

}  // namespace allot::install
