// Allot with real controllers in place of the plays that the scenarios replay.
#include "test/e2e/controllers/controllers.h"

#include <gmock/gmock.h>

#include "test/harness/cluster/checked.h"
#include "test/harness/real/real_testbed.h"
#include "test/harness/workloads/plays.h"

namespace allot::test {
namespace {

using ::testing::IsEmpty;

constexpr std::array kKinds{kVolcanoJobs, kJobSets,       kLeaderWorkerSets, kStatefulSets,
                            kJobs,        kVolcanoGroups, kVolcanoQueues};

constexpr std::string_view kQueues = R"(
apiVersion: v1
kind: List
items:
  - {apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: default}, spec: {}}
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: root}, spec: {}}
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: research}, spec: {capability: {cpu: 4}}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: all}
    spec:
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, nvidia.com/gpumem]
          flavors: [{name: any, resources: [{name: cpu, nominalQuota: 8}, {name: nvidia.com/gpumem, nominalQuota: 12288}]}]
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: all}}
)";

struct Plane : ::testing::Environment {
  void SetUp() override {
    const char* dist = std::getenv("CONTROLLERS_DIR");
    ASSERT_TRUE(dist != nullptr && *dist != '\0')
        << "set CONTROLLERS_DIR; see docs/contributing/controllers.md";
    plane =
        std::make_shared<ControlPlane>(ClusterOptions{.gpus = 2, .settings = {"queueSources=allot,volcano"}});
    StartControllers(*plane->cluster, std::filesystem::absolute(dist));
    Checked(plane->cluster->Kubectl({"create", "--validate=false", "--filename=-"}, kQueues));
    Checked(plane->cluster->RestartOperator());
  }
  void TearDown() override { plane.reset(); }
  std::shared_ptr<ControlPlane> plane;
};

const Plane& shared = *static_cast<Plane*>(::testing::AddGlobalTestEnvironment(new Plane));  // NOLINT

class Controllers : public ::testing::Test {
 protected:
  void SetUp() override {
    cluster.Install(kKinds);
    // It may lose track of a Job that has the name of one which it has just seen deleted.
    const Daemon volcano(cluster.cluster().dir(), "volcano");
    volcano.Stop(5s);
    Checked(volcano.StartAgain());
  }

  void TearDown() override {
    EXPECT_THAT(cluster.oracle.violations(), IsEmpty());
    EXPECT_EQ(cluster.oracle.evictions(), 0);
    if (HasFailure()) {
      fmt::print("{}", Kubectl({"get", "pods,podgroups,vcjob,jobset,lws"}));
      for (const char* name : {"volcano", "kueue"})
        fmt::print("{}\n", Daemon(cluster.cluster().dir(), name).LogTail());
    }
    Cordon(false);
    LimitDefaultQueue("null");
    Kubectl({"delete", "--all", "--wait=false", "vcjob,jobset,lws,statefulset,jobs.batch"});
    EXPECT_TRUE(cluster.Await([this] { return cluster.All("pods").empty(); }));
  }

  std::string Kubectl(const Command& args) const { return Checked(cluster.cluster().Kubectl(args)); }
  void Cordon(bool closed) const {
    Kubectl({closed ? "cordon" : "uncordon", "--selector=kubernetes.io/hostname"});
  }
  void LimitDefaultQueue(std::string_view gpus) {
    Checked(cluster.Patch(kQueueKind.Path("", "default"),
                          fmt::format(R"({{"spec":{{"limit":{{"gpu":{}}}}}}})", gpus)));
  }

  // The Job controller ends a pod's name at random.
  [[nodiscard]] ObjectPtr Find(const std::string& name) const {
    for (const ObjectPtr& pod : cluster.All("pods")) {
      if (pod->Label("job-name") ? (*pod)["metadata"]["generateName"].View() == name + "-"
                                 : pod->meta.name == name)
        return pod;
    }
    return nullptr;
  }

  bool AllReach(const std::vector<MakePod>& pods, std::string_view phase) {
    return cluster.Await([&] {
      return std::ranges::all_of(
          pods, [&](const MakePod& pod) { return Find(pod.name()) && Find(pod.name())->phase() == phase; });
    });
  }

  void End(const std::vector<MakePod>& pods) {
    for (const MakePod& pod : pods) cluster.Annotate(Find(pod.name())->meta.name, kExitCode, "0");
  }

  RealTestbed cluster{shared.plane, {}};
};

// Lists are taken to be of one item.
void ExpectWithin(JsonView written, JsonView real, const std::string& where) {
  if (written.IsArray()) return ExpectWithin(written.First(), real.First(), where);
  for (const auto& [key, value] : written.Fields())
    ExpectWithin(value, real[key], fmt::format("{} {}", where, key));
  if (!written.IsObject()) EXPECT_EQ(real.Dump(), written.Dump()) << where;
}

class RealPlay : public Controllers, public ::testing::WithParamInterface<Play> {};

TEST_P(RealPlay, GoesAsItIsWritten) {
  const Play& play = GetParam();
  Cordon(true);
  const std::string uid = Object(Checked(cluster.Create(play.kind, "demo", play.workload))).meta.uid;
  ASSERT_TRUE(AllReach(play.acts.front().pods, "Pending"));
  for (const MakePod& pod : play.acts.front().pods)
    ASSERT_TRUE(cluster.WaitsFor(Find(pod.name())->meta.name, "unschedulable"));
  EXPECT_EQ(cluster.All("pods").size(), play.acts.front().pods.size());
  if (!play.pod_group.empty())
    ExpectWithin(Object(JsonOf(play.pod_group))["spec"],
                 (*cluster.Find(kVolcanoGroups.name(), "default/demo-" + uid))["spec"], "PodGroup");
  Cordon(false);

  std::vector<MakePod> running;
  for (const Act& act : play.acts) {
    running.insert(running.end(), act.pods.begin(), act.pods.end());
    ASSERT_TRUE(AllReach(running, "Running"));
    for (const MakePod& pod : act.pods) {
      const Object written(WithUid(pod.Json(), uid));
      for (const char* part : {"labels", "annotations", "ownerReferences"}) {
        if (written["metadata"][part])
          ExpectWithin(written["metadata"][part], (*Find(pod.name()))["metadata"][part], pod.name());
      }
    }
    if (act.ends) End(std::exchange(running, {}));
  }
  const bool serves = play.kind.kind == kLeaderWorkerSets.kind;
  if (!serves) End(running);
  const auto [field, value] = serves                   ? std::pair("readyReplicas", "1")
                              : play.pod_group.empty() ? std::pair("terminalState", "Completed")
                                                       : std::pair("state", R"("phase":"Completed")");
  EXPECT_TRUE(cluster.Await([&] {
    return cluster.StatusOf(play.kind, "demo", field).find(value) != std::string::npos;
  })) << cluster.StatusOf(play.kind, "demo", field);
}

INSTANTIATE_TEST_SUITE_P(, RealPlay, ::testing::ValuesIn(Plays()), ::testing::PrintToStringParamName());

std::string InKueue(std::string_view yaml) {
  return MergeJson(JsonOf(yaml), R"({"metadata":{"labels":{"kueue.x-k8s.io/queue-name":"team"}}})");
}

TEST_F(Controllers, KueuesStatefulSetRunsWithNoSecondQuota) {
  LimitDefaultQueue("0");
  const Object set(Checked(cluster.Create(kStatefulSets, "demo", InKueue(StatefulSetYaml()))));
  ExpectWithin(JsonDocument(JsonOf(kKueueTemplate)).root(), set["spec"]["template"]["metadata"], "template");
  ASSERT_TRUE(cluster.Await([&] { return cluster.StatusOf(kStatefulSets, "demo", "readyReplicas") == "3"; }));
  ExpectWithin(Object(JsonOf(kKueuePatch))["metadata"], (*cluster.Pod("demo-2"))["metadata"], "pod");
}

TEST_F(Controllers, KueuesLeaderWorkerSetRunsWithItsLeaderFirst) {
  LimitDefaultQueue("0");
  const std::vector<Play> plays = Plays();
  Checked(cluster.Create(kLeaderWorkerSets, "demo",
                         InKueue(std::ranges::find(plays, "LeaderFirst", &Play::title)->workload)));
  EXPECT_TRUE(
      cluster.Await([&] { return cluster.StatusOf(kLeaderWorkerSets, "demo", "readyReplicas") == "1"; }));
}

TEST_F(Controllers, KueueChargesAShareThatIsWrittenAsAResource) {
  LimitDefaultQueue("0");
  const std::string job = InKueue(R"(
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: i, resources: {limits: {nvidia.com/gpumem: 8192}}}])");
  Checked(cluster.Create(kJobs, "first", job));
  ASSERT_TRUE(AllReach({MakePod("first")}, "Running"));
  Checked(cluster.Create(kJobs, "second", job));
  ASSERT_TRUE(Eventually([&] {
    return Kubectl({"get", "workloads.kueue.x-k8s.io", "-oyaml"}).find("insufficient unused quota") !=
           std::string::npos;
  }));
  EXPECT_EQ(Find("second"), nullptr);
  End({MakePod("first")});
  EXPECT_TRUE(AllReach({MakePod("second")}, "Running"));
}

}  // namespace
}  // namespace allot::test
