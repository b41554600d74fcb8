// What the protocols rely on, asked of the in-memory API server and of the real one alike, so that the two
// cannot drift apart. The pods here do not use Allot, and their node does not exist.
#include "operator/base/metadata_patch.h"
#include "operator/base/text.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Conformance : public Scenario {
 protected:
  void SetUp() override { v = &Start({}); }

  Object Add(std::string_view name) { return Object(v->Create(MakePod(name).Label("tag", name)).body); }
  Object Read(std::string_view name) { return Object(v->Call({.path = PathOf(name)}).body); }
  static std::string PathOf(std::string_view name) { return kPods.Path("default", name); }
  static std::string Conditions(std::string_view uid, Version version) {
    return fmt::format(R"("uid":"{}","resourceVersion":"{}")", uid, version);
  }

  int Bind(const Meta& pod) {
    return v
        ->Call(
            {"POST", PathOf(pod.name) + "/binding",
             fmt::format(
                 R"({{"metadata":{{"name":"{}",{},"annotations":{{"k":"v"}},"labels":{{"l":"v"}}}},"target":{{"name":"nowhere"}}}})",
                 pod.name, Conditions(pod.uid, pod.version))})
        .status;
  }
  int Remove(const Meta& pod) {
    return v
        ->Call({"DELETE", PathOf(pod.name), "{\"preconditions\":{" + Conditions(pod.uid, pod.version) + "}}"})
        .status;
  }
  int Evict(const Meta& pod, std::string_view query = "") {
    return v
        ->Call(
            {"POST", PathOf(pod.name) + "/eviction" + std::string(query),
             fmt::format(
                 R"({{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"{}"}},"deleteOptions":{{"preconditions":{{"uid":"{}"}}}}}})",
                 pod.name, pod.uid)})
        .status;
  }
  std::vector<std::string> List(const std::string& query) {
    std::vector<std::string> names;
    const JsonDocument list(v->Call({.path = kPods.Path("default") + "?" + query}).body);
    for (const JsonView item : list["items"].Items()) names.push_back(ReadMeta(item).name);
    return names;
  }

  Testbed* v = nullptr;
};
ALLOT_ON_BOTH_TESTBEDS(Conformance);

TEST_P(Conformance, APatchOnConditionOfALabelOutlastsOtherChanges) {
  const Meta pod = Add("a").meta;
  v->Patch(PathOf("a"), R"({"metadata":{"labels":{"x.io/l":"1"},"annotations":{"x.io/a":"1","b":"2"}}})");
  const auto remove = [this](const Meta& object, const char* label, const char* value) {
    JsonPatch patch;
    patch.Test("/metadata/uid", object.uid);
    patch.Test(MemberPath("/metadata/labels", label), value);
    patch.Remove(MemberPath("/metadata/annotations", "x.io/a"));
    return v->Call({"PATCH", PathOf("a"), patch.Text(), std::string(JsonPatch::kMediaType)});
  };
  EXPECT_EQ(remove(pod, "x.io/l", "2").status, 422);
  EXPECT_EQ(remove(pod, "absent", "1").status, 422);
  EXPECT_EQ(remove({pod.ns, pod.name, "another"}, "x.io/l", "1").status, 422);
  EXPECT_EQ(Object(remove(pod, "x.io/l", "1").body)["metadata"]["annotations"].Dump(), R"({"b":"2"})");
  EXPECT_EQ(remove(pod, "x.io/l", "1").status, 422);
}

TEST_P(Conformance, Patches) {
  const Meta pod = Add("a").meta;
  EXPECT_EQ(v->Create(MakePod("a")).status, 409);
  const Meta patched = Object(v->Patch(PathOf("a"), AnnotationPatch("k", "1")).body).meta;
  EXPECT_GT(patched.version, pod.version);
  EXPECT_EQ(Object(v->Patch(PathOf("a"), AnnotationPatch("k", "1")).body).meta.version, patched.version);
  EXPECT_EQ(v->Patch(PathOf("a"), "{\"metadata\":{" + Conditions(pod.uid, pod.version) + "}}").status, 409);
  EXPECT_EQ(v->Patch(PathOf("a"), R"({"metadata":{"uid":"another"}})").status, 422);
  EXPECT_EQ(v->Patch(PathOf("b"), "{}").status, 404);
  EXPECT_TRUE(v->Call({"GET", PathOf("b")}).absent());
  for (const Resource unserved : {Resource{"v1", "things"}, Resource{"example.com/v1", "things"}}) {
    const ApiResponse reply = v->Call({"GET", unserved.Path("default", "b")});
    EXPECT_TRUE(reply.not_found() && !reply.absent()) << reply.body;
  }
  EXPECT_EQ(Object(v->Patch(PathOf("a"), R"({"status":{"phase":"Running"}})").body).phase(), "Pending");
  EXPECT_EQ(Object(v->Patch(PathOf("a") + "/status", AnnotationPatch("k", "2")).body).Annotation("k").View(),
            "2");
  EXPECT_FALSE(Object(
      v->Patch(PathOf("a"), R"({"metadata":{"annotations":{"k":null}}})").body)["metadata"]["annotations"]);
}

TEST_P(Conformance, Bindings) {
  const Meta stale = Add("a").meta;
  v->Annotate("a", "fence", "1");
  EXPECT_EQ(Bind(stale), 409);
  Meta current = Read("a").meta;
  EXPECT_EQ(Bind({.name = "a", .uid = "another", .version = current.version}), 409);
  EXPECT_EQ(Bind(current), 201);
  const Object bound = Read("a");
  EXPECT_EQ(bound.node(), "nowhere");
  EXPECT_EQ(bound.Annotation("k").View(), "v");
  EXPECT_FALSE(bound.Label("l"));
  EXPECT_EQ(Bind(bound.meta), 409);
}

TEST_P(Conformance, DeletesAndEvictions) {
  const Meta unbound = Add("unbound").meta;
  EXPECT_EQ(Remove(unbound), 200);
  EXPECT_EQ(Remove(unbound), 404);
  const Meta stale = Add("bound").meta;
  ASSERT_EQ(Bind(stale), 201);
  EXPECT_EQ(Remove(stale), 409);
  const Meta bound = Read("bound").meta;
  EXPECT_EQ(Remove(bound), 200);
  EXPECT_TRUE(Read("bound").meta.deleting);
  EXPECT_EQ(Remove(bound), 409);

  const Meta victim = Add("victim").meta;
  ASSERT_EQ(Bind(victim), 201);
  v->oracle.Excuse(victim.uid);
  EXPECT_EQ(Evict({.name = "victim", .uid = "another"}), 409);
  EXPECT_EQ(Evict(victim, "?dryRun=All"), 201);
  EXPECT_FALSE(Read("victim").meta.deleting);
  EXPECT_EQ(Evict(victim), 201);
  EXPECT_THAT(Read("victim")["status"]["conditions"].Dump(), HasSubstr("EvictionByEvictionAPI"));

  const Meta guarded = Add("guarded").meta;
  ASSERT_EQ(Bind(guarded), 201);
  v->Patch(PathOf("guarded") + "/status",
           R"({"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}})");
  v->Create(
      kBudgetKind,
      R"({"metadata":{"name":"b","namespace":"default"},"spec":{"minAvailable":1,"selector":{"matchLabels":{"tag":"guarded"}}}})");
  EXPECT_EQ(Evict(guarded), 429);
}

TEST_P(Conformance, ListsSelectAndPageThroughOneSnapshot) {
  for (const char* name : {"a", "b", "c"}) Add(name);
  ASSERT_EQ(Bind(Read("c").meta), 201);
  EXPECT_THAT(List("labelSelector=tag%3Db"), ElementsAre("b"));
  EXPECT_THAT(List("labelSelector=tag"), SizeIs(3));
  EXPECT_THAT(List("fieldSelector=spec.nodeName%3Dnowhere"), ElementsAre("c"));
  const JsonDocument page(v->Call({.path = kPods.Path("default") + "?limit=1"}).body);
  EXPECT_GE(ReadVersion(page.root()), Read("c").meta.version);
  v->Delete("b");
  EXPECT_THAT(List("limit=5&continue=" + UrlEscape(page["metadata"]["continue"].View())),
              ElementsAre("b", "c"));
}

TEST_P(Conformance, StatusIsASubresourceAndUpdatesAreConditional) {
  const std::string request =
      MergeJson(BindRequestFor("ghost", "", "nowhere", {}), R"({"status":{"phase":"Succeeded"}})");
  EXPECT_EQ(Object(v->Create(kRequestKind, request).body).phase(), "");
  const Object map(v->Create(kConfigMapKind, R"({"metadata":{"name":"m","namespace":"default"}})").body);
  const auto replace = [&](std::string_view data) {
    return v->Call({"PUT", kConfigMapKind.Path("default", "m"), MergeJson(map.document->root().Dump(), data)})
        .status;
  };
  EXPECT_EQ(replace(R"({"data":{"k":"1"}})"), 200);
  EXPECT_EQ(replace(R"({"data":{"k":"2"}})"), 409);
}

// The operator takes "the watch has passed my write" to mean that it has seen all that came before.
TEST_P(Conformance, WatchesReplayInOrderFromAVersion) {
  const Version since = Add("before").meta.version;
  Add("a");
  v->Annotate("before", "k", "v");
  v->Delete("a");
  const std::string path =
      fmt::format("{}?watch=true&timeoutSeconds=1&resourceVersion={}", kPods.Path("default"), since);
  std::string stream;
  if (auto* simulation = dynamic_cast<Simulation*>(v)) {
    simulation->api.Watch(path, std::make_shared<FakeApi::LineSink>(
                                    [&stream](const std::string& line) { stream += line + "\n"; }));
  } else {
    stream = v->Call({.path = path}).body;
  }
  std::vector<std::string> events;
  Version last = since;
  for (const std::string_view line : Split(Trim(stream), '\n')) {
    const JsonDocument event(line);
    const Meta meta = ReadMeta(event["object"]);
    EXPECT_GT(meta.version, last);
    last = meta.version;
    if (!meta.deleting || event["type"].View() == "DELETED")
      events.push_back(event["type"].Str() + " " + meta.name);
  }
  EXPECT_THAT(events, ElementsAre("ADDED a", "MODIFIED before", "DELETED a"));
}

}  // namespace
}  // namespace allot::test
