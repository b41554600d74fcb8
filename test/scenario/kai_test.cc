// Allot as KAI Scheduler's binder, with BindRequests shaped as that scheduler writes them.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class UnderKai : public Scenario {
 protected:
  Testbed& Start(const std::vector<NodeSpec>& nodes) {
    return Scenario::Start(nodes, {"scheduler=kai", "memoryLimitVariable=true"});
  }
};
using SimulatedUnderKai = ScenarioBase;
class RealUnderKai : public ScenarioBase {
 protected:
  RealTestbed& Start(const std::vector<NodeSpec>& nodes) {
    return Share(nodes, {"scheduler=kai", "memoryLimitVariable=true"});
  }
};
ALLOT_ON_BOTH_TESTBEDS(UnderKai);

MakePod KaiReservation(std::string_view name, std::string_view group) {
  return MakePod(name)
      .In(kReservationNamespace)
      .OnNode("node-0")
      .Label("app", "kai-resource-reservation")
      .Label("runai-gpu-group", group)
      .Limit("nvidia.com/gpu", "1");
}

TEST_P(UnderKai, EveryKindOfRequestIsBoundWithWhatKaiReads) {
  Testbed& v = Start(Nodes(1, 4));
  v.Patch(kNodes.Path("", "node-0") + "/status",
          R"({"status":{"allocatable":{"nvidia.com/mig-1g.5gb":"1"}}})");
  v.CrashOperator();  // KAI would try again if the operator had not seen that yet.
  v.BindByHand(MakePod("memory").Annotate("gpu-memory", "6Gi"), "node-0", {"g1"},
               R"({"receivedGPU":{"portion":"0.26"}})");
  v.BindByHand(Half("two").Annotate("gpu-fraction-num-devices", "2"), "node-0", {"g1", "g2"});
  v.BindByHand(MakePod("whole").Limit("nvidia.com/gpu", "2"), "node-0", {},
               R"({"predictedNUMAZones":[{"zone":"node-1","amount":{"cpu":"4"}}]})");
  v.BindByHand(MakePod("mig").Limit("nvidia.com/mig-1g.5gb", "1"), "node-0", {},
               R"({"receivedResourceType":"MigInstance"})");
  v.BindByHand(MakePod("cpu").Cpu("1"), "node-0", {});
  ASSERT_TRUE(v.AllRun({"memory", "two", "whole", "mig", "cpu"}));

  EXPECT_EQ(v.Pod("memory")->Annotation("gpu-memory").View(), "6144");
  EXPECT_EQ(v.Env("memory", "GPU_PORTION"), "0.26");
  EXPECT_EQ(v.Env("memory", "CUDA_DEVICE_MEMORY_LIMIT"), "6144m");
  EXPECT_EQ(v.Pod("two")->Label("runai-gpu-group").View(), "g1");
  EXPECT_EQ(v.Pod("two")->Label("runai-gpu-group/g2").View(), "g2");
  EXPECT_EQ(v.Pod("two")->Annotation("received-resource-type").View(), "Fraction");
  EXPECT_EQ(v.Pod("mig")->Annotation("received-resource-type").View(), "MigInstance");
  EXPECT_THAT(v.Pod("whole")->Annotation("kai.scheduler/numa-placement-predicted").Str(),
              HasSubstr(R"("zone":"node-1")"));
}

TEST_P(UnderKai, AWholeGpuWaitsForTheReservationThatKaiAlreadyCountsAsGone) {
  Testbed& v = Start(Nodes(1, 1));
  v.BindByHand(Half("sharer"), "node-0", {"g1"});
  ASSERT_TRUE(v.Runs("sharer"));
  const std::string reservation = v.Reservations().at(0)->meta.Key();
  v.Annotate(reservation, kLinger, "true");
  v.Delete("sharer");
  ASSERT_TRUE(v.Await([&] { return v.Pod(reservation)->meta.deleting; }));
  v.BindByHand(MakePod("whole").Limit("nvidia.com/gpu", "1"), "node-0", {});
  v.BindByHand(MakePod("witness"), "node-0", {});
  ASSERT_TRUE(v.Runs("witness"));
  EXPECT_EQ(v.Pod("whole")->node(), "");
  v.Annotate(reservation, kLinger, "");
  EXPECT_TRUE(v.Runs("whole"));
}

TEST_P(UnderKai, FailedIsRetriedUntilTheBackoffLimitIsReached) {
  Testbed& v = Start(Nodes(1, 1));
  v.Forbid("POST", "/lucky/binding", 1);
  v.Forbid("POST", "/unlucky/binding", 100);
  for (const char* name : {"lucky", "unlucky"})
    v.BindByHand(Half(name), "node-0", {"g1"}, R"({"backoffLimit":2})");
  ASSERT_TRUE(v.Await([&] { return v.Request("lucky") && v.Request("lucky")->phase() == "Succeeded"; }));
  EXPECT_TRUE(v.Await([&] { return (*v.Request("unlucky"))["status"]["failedAttempts"].Int() == 2; }));
  EXPECT_EQ(v.Request("unlucky")->phase(), "Failed");
}

TEST_F(SimulatedUnderKai, WhatKaiLeftIsAdopted) {
  Simulation& v = Simulate(Nodes(1, 3), {"scheduler=kai"});
  v.Crash(0, 5s);
  for (const char* name : {"gpu-reservation-node-0-abcde", "gpu-reservation-0123456789abcdef"})
    ASSERT_TRUE(Started(v, KaiReservation(name, "doubled")));
  ASSERT_TRUE(Started(v, KaiReservation("gpu-reservation-node-0-fghij", "orphan")));
  const std::string uuid = v.Pod("kai-resource-reservation/gpu-reservation-node-0-abcde")
                               ->Annotation("run.ai/reserve_for_gpu_index")
                               .Str();
  v.Create(Half("veteran")
               .OnNode("node-0")
               .Label("runai-gpu-group", "doubled")
               .MergeContainer(
                   fmt::format(R"({{"env":[{{"name":"NVIDIA_VISIBLE_DEVICES","value":"{}"}}]}})", uuid)));
  v.BindByHand(Half("pending").WiredByKai(), "node-0", {"doubled"});

  ASSERT_TRUE(v.AllRun({"veteran", "pending"}));
  EXPECT_EQ(v.Env("pending", "GPU_PORTION"), "0.50");
  v.RunFor(1min);
  EXPECT_THAT(v.Reservations(), SizeIs(2));  // Nobody can tell which of the two KAI's pods are on.
  v.BindByHand(MakePod("one-more").Fraction("0.1"), "node-0", {"doubled"});
  EXPECT_THAT(v.Outcome("one-more"), StartsWith("Failed: no room"));
  for (const char* pod : {"veteran", "pending"}) v.Delete(pod);
  EXPECT_TRUE(v.Await([&] { return v.Reservations().empty(); }));
}

TEST_F(SimulatedUnderKai, AnOldLeaderDoesNotOverwriteTheConfigMapThatItsSuccessorFilled) {
  Simulation& v = Simulate(Nodes(1, 2), {"scheduler=kai"}, 2);
  v.BindByHand(Half("resident"), "node-0", {"g1"});
  ASSERT_TRUE(v.Runs("resident"));
  const int old = v.Leader();
  v.network(old).weather.fate = [&v, old](const ApiRequest& request) {
    if (request.method != "POST" || !request.path.ends_with("/default/configmaps")) return Fate::kServed;
    v.process(old).Freeze(1min);
    v.world.Post([&v, old] { v.network(old).weather.fate = nullptr; });
    return Fate::kServed;
  };
  const MakePod pod = Half("a").WiredByKai();
  v.BindByHand(pod, "node-0", {"g1"});
  ASSERT_TRUE(v.Await([&v] { return v.Find("configmaps", "default/a-x7k2p9q-shared-gpu-0") != nullptr; }));
  v.Call({"DELETE", kRequestKind.Path("default", "a")});
  v.Create(kRequestKind, BindRequestFor("a", v.Pod("a")->meta.uid, "node-0", {"g2"}));
  ASSERT_TRUE(v.Runs("a"));
  v.RunFor(2min);
  EXPECT_EQ(
      (*v.Find("configmaps", "default/a-x7k2p9q-shared-gpu-0-evar"))["data"]["NVIDIA_VISIBLE_DEVICES"].Str(),
      v.GpusOf("a").at(0));
}

TEST_F(SimulatedUnderKai, AConfigMapThatThePodDoesNotOwnIsNeverTouched) {
  Simulation& v = Simulate(Nodes(1, 1), {"scheduler=kai"});
  v.Create(
      kConfigMapKind,
      R"({"metadata":{"name":"a-x7k2p9q-shared-gpu-0","namespace":"default"},"data":{"precious":"yes"}})");
  v.BindByHand(Half("a").WiredByKai(), "node-0", {"g1"});
  EXPECT_THAT(v.Outcome("a"), HasSubstr("exists and does not belong to the pod"));
  EXPECT_EQ((*v.Find("configmaps", "default/a-x7k2p9q-shared-gpu-0"))["data"].Dump(),
            R"({"precious":"yes"})");
}

TEST_F(RealUnderKai, VolumesThatWaitForAConsumerAreMatchedOrProvisioned) {
  RealTestbed& v = Start(Nodes(2, 1));
  const Resource volumes{"v1", "persistentvolumes"};
  const Resource claims{"v1", "persistentvolumeclaims"};
  const auto add_volume = [&](std::string_view name, std::string_view storage_class, std::string_view size,
                              std::string_view node, std::string_view more = "") {
    v.Create(
        volumes,
        fmt::format(
            R"({{"metadata":{{"name":"{}"}},"spec":{{"storageClassName":"{}","capacity":{{"storage":"{}"}},"accessModes":["ReadWriteOnce"],)"
            R"("local":{{"path":"/data"}},"nodeAffinity":{{"required":{{"nodeSelectorTerms":[{{"matchExpressions":[)"
            R"({{"key":"kubernetes.io/hostname","operator":"In","values":["{}"]}}]}}]}}}}{}}}}})",
            name, storage_class, size, node, more));
    ASSERT_TRUE(v.Await([&] {
      return Object(v.cluster().api().Call({.path = volumes.Path("", name)}).body).phase() != "Pending";
    }));
  };
  const auto bind = [&](const std::string& name, std::string_view storage_class, std::string_view size) {
    v.Create(
        claims,
        fmt::format(
            R"({{"metadata":{{"name":"{}","namespace":"default"}},"spec":{{"storageClassName":"{}","accessModes":["ReadWriteOnce"],)"
            R"("resources":{{"requests":{{"storage":"{}"}}}}}}}})",
            name, storage_class, size));
    v.BindByHand(
        MakePod(name).Merge(fmt::format(
            R"({{"spec":{{"volumes":[{{"name":"data","persistentVolumeClaim":{{"claimName":"{}"}}}}]}}}})",
            name)),
        "node-1", {});
  };
  const auto claim = [&](std::string_view name) {
    return Object(v.cluster().api().Call({.path = claims.Path("default", name)}).body);
  };
  for (const auto& [name, provisioner] :
       {std::pair("local", "kubernetes.io/no-provisioner"), std::pair("cloud", "csi.example.com")}) {
    v.Create(
        {"storage.k8s.io/v1", "storageclasses"},
        fmt::format(
            R"({{"metadata":{{"name":"{}"}},"provisioner":"{}","volumeBindingMode":"WaitForFirstConsumer"}})",
            name, provisioner));
  }
  add_volume("far", "local", "2Gi", "node-0");
  add_volume("small", "local", "1Gi", "node-1");
  add_volume("right", "local", "3Gi", "node-1");
  add_volume("large", "local", "9Gi", "node-1");
  bind("static", "local", "2Gi");
  ASSERT_TRUE(v.Runs("static"));
  EXPECT_EQ(claim("static")["spec"]["volumeName"].View(), "right");
  bind("huge", "local", "20Gi");
  EXPECT_THAT(v.Outcome("huge"), HasSubstr("no volume for PersistentVolumeClaim huge"));

  bind("dynamic", "cloud", "1Gi");
  ASSERT_TRUE(v.Await(
      [&] { return claim("dynamic").Annotation("volume.kubernetes.io/selected-node").View() == "node-1"; }));
  EXPECT_EQ(v.Pod("dynamic")->node(), "");
  add_volume("made", "cloud", "1Gi", "node-1",
             fmt::format(R"(,"claimRef":{{"namespace":"default","name":"dynamic","uid":"{}"}})",
                         claim("dynamic").meta.uid));
  EXPECT_TRUE(v.Runs("dynamic"));
}

}  // namespace
}  // namespace allot::test
