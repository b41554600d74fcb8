#include "operator/codec/workloads.h"

#include "operator/codec/settings_file.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

// The minimum of the gang of these pods, under an object "w" of that kind.
int MinimumOf(std::string_view kind, std::string_view object, const std::vector<MakePod>& pods) {
  Books books;
  const std::string json = MergeJson(JsonOf(object), R"({"metadata":{"namespace":"default","name":"w"}})");
  books.cluster.Observe(std::make_shared<const GangSpec>(
      std::ranges::find(WorkloadKinds(), kind, &WorkloadKind::name)->Read(JsonDocument(json).root())));
  std::string key;
  for (const MakePod& pod : pods) key = books.Add(pod)->group_key;
  return books.cluster.FindGroup(key).value().min_member;
}

MakePod OfKubeflow(std::string_view kind, std::string_view role) {
  return MakePod(role)
      .Label("training.kubeflow.org/replica-type", role)
      .Merge(JsonOf(fmt::format("metadata: {{ownerReferences: [{{apiVersion: kubeflow.org/v1, kind: {}, "
                                "name: w, controller: true}}]}}",
                                kind)));
}

TEST(WorkloadKindTest, APodThatGivesNoRoleIsOfThoseThatStartAtOnce) {
  const MakePod of_set = MakePod("p").Label("jobset.sigs.k8s.io/jobset-name", "w");
  const MakePod of_lws = MakePod("p").Label("leaderworkerset.sigs.k8s.io/name", "w");
  const MakePod of_ray = MakePod("p").Label("ray.io/cluster", "w");
  const std::tuple<std::string_view, std::string_view, MakePod, int> cases[] = {
      {"kai", "spec: {minMember: 3}", MakePod("p").Annotate("pod-group-name", "w"), 3},
      {"coscheduling", "spec: {}", MakePod("p").Label("scheduling.x-k8s.io/pod-group", "w"), 1},
      {"JobSet",
       "spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 3}}}, {name: b}, "
       "{name: c, dependsOn: [{}]}]}",
       of_set, 7},
      {"JobSet",
       "spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: [{name: a}, {name: b, replicas: "
       "9}]}",
       of_set, 1},
      {"JobSet", R"(
spec:
  replicatedJobs:
    - name: a
      replicas: 2
      template: {metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}, spec: {parallelism: 3}})",
       of_set, 2},
      {"JobSet", R"(
metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack, alpha.jobset.sigs.k8s.io/node-selector: x}}
spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 3}}}]})",
       of_set, 6},
      {"LeaderWorkerSet", "spec: {leaderWorkerTemplate: {size: 4}}", of_lws, 4},
      {"LeaderWorkerSet", "spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 4}}", of_lws, 1},
      {"RayCluster",
       "spec: {workerGroupSpecs: [{groupName: a, replicas: 3, numOfHosts: 2}, {groupName: b, replicas: 5, "
       "suspend: true}]}",
       of_ray, 7},
      {"RayCluster", "spec: {workerGroupSpecs: [{groupName: a, replicas: 9, maxReplicas: 2}]}", of_ray, 3},
      {"RayCluster",
       "spec: {enableInTreeAutoscaling: true, workerGroupSpecs: [{groupName: a, replicas: 30}]}", of_ray, 1},
  };
  for (const auto& [kind, object, pod, minimum] : cases)
    EXPECT_EQ(MinimumOf(kind, object, {pod}), minimum) << object;
}

TEST(WorkloadKindTest, KubeflowsJobsGiveTheirReplicasUnlessTheyNameAMinimum) {
  const MakePod worker = OfKubeflow("PyTorchJob", "worker");
  EXPECT_EQ(
      MinimumOf("PyTorchJob", "spec: {pytorchReplicaSpecs: {Master: {}, Worker: {replicas: 3}}}", {worker}),
      4);
  EXPECT_EQ(MinimumOf("PyTorchJob",
                      "spec: {elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 8}}}",
                      {worker}),
            2);
  EXPECT_EQ(MinimumOf("TFJob",
                      "spec: {runPolicy: {schedulingPolicy: {minAvailable: 9}}, tfReplicaSpecs: {PS: {}, "
                      "Worker: {replicas: 2}}}",
                      {OfKubeflow("TFJob", "ps")}),
            3);
  EXPECT_EQ(MinimumOf("MPIJobV2",
                      "spec: {launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {}, "
                      "Worker: {replicas: 2}}}",
                      {MakePod("p")
                           .Label("training.kubeflow.org/operator-name", "mpi-operator")
                           .Label("training.kubeflow.org/job-name", "w")
                           .Label("training.kubeflow.org/job-role", "worker")}),
            2);
}

TEST(WorkloadKindTest, NoCountOfAnothersOutweighsWhatAWorkloadCanHaveNow) {
  const MakePod leader = MakePod("w-0")
                             .Label("leaderworkerset.sigs.k8s.io/name", "w")
                             .Label("leaderworkerset.sigs.k8s.io/worker-index", "0");
  const std::string_view set = "spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 4}}";
  EXPECT_EQ(MinimumOf("LeaderWorkerSet", set, {MakePod(leader).Annotate("allot.gpu/min-member", "4")}), 1);
  EXPECT_EQ(MinimumOf("LeaderWorkerSet", "spec: {leaderWorkerTemplate: {size: 4}}",
                      {MakePod(leader)
                           .Label("kueue.x-k8s.io/pod-group-name", "g")
                           .Annotate("kueue.x-k8s.io/pod-group-total-count", "9")}),
            4);
}

TEST(WorkloadKindTest, VolcanoIgnoresTasksMinimumsThatAddUpToMoreThanTheGroups) {
  EXPECT_EQ(MinimumOf("volcano", "spec: {minMember: 2, minTaskMember: {master: 1, worker: 4}}",
                      {MakePod("p").InVolcanoGroup("w", "worker")}),
            2);
}

TEST(WorkloadKindTest, SubGroupsThatFormACircleAreLeftOut) {
  EXPECT_EQ(MinimumOf("kai",
                      "spec: {minMember: 2, subGroups: [{name: a, parent: b}, {name: b, parent: a}, {name: "
                      "c, parent: c}, {name: c}]}",
                      {MakePod("p").Annotate("pod-group-name", "w")}),
            2);
}

TEST(QueueSourcesTest, AreOneOrMoreKnownNames) {
  EXPECT_THAT(ParseSettings("queueSources: [Volcano, allot]", "", {})->queue_sources,
              ElementsAre(Origin::kVolcano, Origin::kAllot));
  for (const char* bad : {"queueSources: []", "queueSources: [allot, kueue]"})
    EXPECT_THAT(ParseSettings(bad, "", {}).error(), HasSubstr("one or more of allot, kai, volcano"));
  EXPECT_THAT(ParseSettings("{scheduler: kai, queueSources: kai}", "", {}).error(),
              HasSubstr("replaces none"));
}

}  // namespace
}  // namespace allot::test
