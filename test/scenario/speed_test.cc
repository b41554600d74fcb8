// What a bind costs in calls, and what keeps a crowd out of a pod's way. How long they take is for `make
// bench`.
#include "reconcilers/scheduling/crowding.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class BindCost : public ScenarioBase {
 protected:
  // The operator's calls about the pod, about reservations and about events, until its request has succeeded.
  static std::vector<std::string> CallsFor(Simulation& v, const MakePod& pod) {
    std::vector<std::string> calls;
    v.network().weather.fate = [&calls](const ApiRequest& request) {
      for (const char* kind : {"/binding", "/status", "/bindrequests", "/pods", "/events"}) {
        if (request.path.find(kind) == std::string::npos) continue;
        calls.push_back(request.method + " " + kind);
        break;
      }
      return Fate::kServed;
    };
    v.Create(pod);
    EXPECT_EQ(v.Outcome(pod.name()), "Succeeded");
    v.network().weather.fate = nullptr;
    return calls;
  }
};

TEST_F(BindCost, APlainPodIsNotWrittenTo) {
  Simulation& v = Simulate(Nodes(1, 2));
  EXPECT_THAT(CallsFor(v, Whole("a")), ElementsAre("POST /bindrequests", "POST /binding", "PATCH /status"));
}

TEST_F(BindCost, APodBesideASharedGpuIsWrittenToOnceAndReadsNoReservation) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.Create(Half("a"));
  ASSERT_EQ(v.Outcome("a"), "Succeeded");
  EXPECT_THAT(CallsFor(v, Half("b")), ElementsAre("PATCH /pods", "POST /bindrequests", "POST /binding",
                                                  "PATCH /status", "POST /events"));
  EXPECT_THAT(CallsFor(v, Whole("c")),
              ElementsAre("PATCH /pods", "POST /bindrequests", "POST /binding", "PATCH /status"));
}

TEST_F(BindCost, OpeningAReservationOutlastsTheKubeletsWriteButNotAChangeOfGroup) {
  Simulation& v = Simulate(Nodes(1, 1));
  std::optional<ApiRequest> opening;
  v.network().weather.fate = [&opening](const ApiRequest& request) {
    if (request.method != "PATCH" || request.body.find("closed") == std::string::npos) return Fate::kServed;
    opening = request;
    return Fate::kServerError;
  };
  v.Create(Half("a"));
  ASSERT_TRUE(v.Await([&] { return opening.has_value(); }));
  const auto move_to = [&](const std::string& group) {
    v.Patch(opening->path, fmt::format(R"({{"metadata":{{"labels":{{"runai-gpu-group":"{}"}}}}}})", group));
  };
  const std::string group = v.Reservations().front()->Label("runai-gpu-group").Str();
  move_to("another");
  EXPECT_EQ(v.Call(*opening).status, 422);
  move_to(group);
  v.Patch(opening->path + "/status", R"({"status":{"podIP":"192.0.2.1"}})");
  EXPECT_EQ(v.Call(*opening).status, 200);
  v.network().weather.fate = nullptr;
  EXPECT_TRUE(v.Runs("a"));
}

TEST_F(BindCost, StatusesAwaitTheEndOfABurstWhoseBindsComeInWaves) {
  Simulation& v = Simulate(Nodes(4, 1));
  v.network().weather.reply_delay = [](const ApiRequest& request) -> Duration {
    return request.path.ends_with("/binding") ? 1s : 0s;
  };
  const std::vector<std::string> pods = Names("pod", 200);
  for (const std::string& name : pods) v.Create(MakePod(name).Scheduler());
  const auto bound = [&v](const std::string& name) { return !v.Pod(name)->node().empty(); };
  ASSERT_TRUE(v.RunUntil([&] { return std::ranges::all_of(pods, bound); }, 9s));
  EXPECT_NE(v.Request("pod-0")->phase(), "Succeeded");
}

TEST_F(BindCost, AStatusGivesWayToOtherBindsForTenSecondsAtMost) {
  Simulation& v = Simulate(Nodes(4, 1));
  auto pods = [&v, made = 0](Duration time) mutable {
    for (; time > 0s; time -= 100ms, v.RunFor(100ms))
      v.Create(MakePod(fmt::format("pod-{}", made++)).Scheduler());
  };
  pods(9s);
  EXPECT_NE(v.Request("pod-0")->phase(), "Succeeded");
  pods(2s);
  EXPECT_EQ(v.Request("pod-0")->phase(), "Succeeded");
}

TEST_F(BindCost, ARequestSucceedsThoughItsPodEndsBeforeTheStatusIsWritten) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.Create(Whole("brief").Annotate(kExitCode, "0"));
  EXPECT_EQ(v.Outcome("brief"), "Succeeded");
}

class Burst : public ScenarioBase {
 protected:
  static MakePod Plain(const std::string& name) { return MakePod(name).Scheduler(); }
};

// Bound at 8 a second, the last would wait for longer than a bind call may.
TEST_F(Burst, WaitsInTheSchedulerAndCostsNoMoreWritesForIt) {
  Simulation& v = Simulate(Nodes(10, 1));
  int writes = 0;
  v.network().weather.reply_delay = [&writes](const ApiRequest& request) -> Duration {
    const bool counts = request.method != "GET" && request.path.find("/default/") != std::string::npos;
    writes += static_cast<int>(counts);
    return request.path.ends_with("/binding") ? 2s : 0s;
  };
  const std::vector<std::string> pods = Names("pod", 1000);
  for (const std::string& name : pods) v.Create(Plain(name));
  const auto succeeded = [&v](const std::string& name) {
    return v.Request(name) && v.Request(name)->phase() == "Succeeded";
  };
  EXPECT_TRUE(v.RunUntil([&] { return std::ranges::all_of(pods, succeeded); }, 3min, 5s));
  EXPECT_LT(v.scheduler.most_open_binds, 100);
  EXPECT_EQ(writes, 3 * std::ssize(pods));
}

TEST_F(Burst, ANewLeaderDoesNotWakeThePodsThatAreStillInLine) {
  Simulation& v = Simulate(Nodes(10, 8));
  const std::vector<std::string> pods = Names("pod", 600);
  for (const std::string& name : pods) v.Create(MakePod(name).Fraction("0.1"));
  ASSERT_TRUE(v.Runs("pod-0"));
  const auto wakes = std::make_shared<int>(0);
  v.api.AddObserver([wakes](std::string_view kind, const ObjectPtr&, const ObjectPtr& after) {
    *wakes += static_cast<int>(kind == "pods" && after && after->Annotation("allot.gpu/wake"));
  });
  v.CrashOperator();
  ASSERT_TRUE(v.AllRun(pods));
  EXPECT_LT(*wakes, 60);
}

TEST_F(Burst, BindsThatWaitForANodeHoldUpNoOtherPod) {
  Simulation& v = Simulate(Nodes(2, 1), {"reservation.timeout=1m"});
  v.SetFault("node-0", "stall");
  for (const std::string& name : Names("stuck", 80))
    v.Create(PinTo(MakePod(name).Fraction("0.01"), "node-0"));
  ASSERT_TRUE(v.RunUntil([&v] { return v.scheduler.most_open_binds == 80; }, 5s));
  v.Create(Plain("other"));
  EXPECT_TRUE(v.RunUntil([&v] { return !v.Pod("other")->node().empty(); }, 1s));
}

TEST_F(Burst, CleaningUpManyReservationsHoldsUpNoNewOne) {
  Simulation& v = Simulate(Nodes(80, 8));
  const std::vector<std::string> old = Names("old", 600);
  for (const std::string& name : old) v.Create(MakePod(name).Fraction("0.6"));
  ASSERT_TRUE(v.RunUntil([&] { return CountRunning(v, old) == std::ssize(old); }, 1min, 1s));
  v.network().weather.reply_delay = [](const ApiRequest& request) -> Duration {
    return request.path.find("labelSelector") != std::string::npos ? 1s : 0s;
  };
  for (const std::string& name : old) v.Delete(name);
  v.RunFor(1s);
  const std::vector<std::string> fresh = Names("new", 5);
  for (const std::string& name : fresh) v.Create(Half(name).Annotate("allot.gpu/share-with", name));
  ASSERT_TRUE(v.RunUntil([&] { return CountRunning(v, fresh) == std::ssize(fresh); }));
  EXPECT_GT(v.Reservations().size(), 240);
}

// kube-scheduler has begun a round of the 100 pods that it has had refused. It comes to "z" last.
class SettledCrowd : public ScenarioBase {
 protected:
  void SetUp() override {
    v = &Simulate(Nodes(1, 1));
    ASSERT_TRUE(Started(*v, Half("holder")));
    ASSERT_TRUE(Started(*v, Half("leaver")));
    for (const std::string& name : Names("crowd", 100)) v->Create(Whole(name));
    v->Create(Half("z"));
    v->RunFor(10s);
    ASSERT_EQ(v->scheduler.rejections.size(), 101);
    v->scheduler.filtered = 0;
    v->Annotate("holder", "note", "changed");
  }

  bool IsBoundWithin(const std::string& pod, Duration time) {
    return v->RunUntil([&] { return !v->Pod(pod)->node().empty(); }, time);
  }

  Simulation* v = nullptr;
};

TEST_F(SettledCrowd, IsRefusedSlowly) {
  v->RunFor(1s);
  EXPECT_LT(v->scheduler.filtered, 100);
  v->RunFor(1s);
  EXPECT_EQ(v->scheduler.filtered, 101);
}

TEST_F(SettledCrowd, IsRefusedAtOnceWhileANewPodWaitsBehindIt) {
  v->RunFor(10ms);
  v->Create(MakePod("y").Scheduler());
  EXPECT_TRUE(IsBoundWithin("y", 800ms));
}

TEST_F(SettledCrowd, IsRefusedAtOnceWhileAPodWithAHoldWaitsBehindIt) {
  v->Delete("leaver", /*force=*/true);
  EXPECT_TRUE(IsBoundWithin("z", 900ms));
}

class RealCrowd : public ScenarioBase {};

TEST_F(RealCrowd, APodThatFitsPassesPodsThatDoNotAndAllOfThoseAreHeard) {
  RealTestbed& v = Share(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Whole("holder")));
  const auto gated = [&v](const std::string& name) {
    return (*v.Pod(name))["spec"]["schedulingGates"].Size() > 0;
  };
  // kube-scheduler does not try a pod whose claim is missing, so these stay its backlog.
  for (const std::string& name : Names("unheard", Crowding::kBacklog)) v.Create(WithClaim(name, "missing"));
  int made = 0;
  const auto is_paced = [&](const MakePod& pod) {
    return v.Create(pod).body.find("allot.gpu/pace") != std::string::npos;
  };
  ASSERT_TRUE(v.Await([&] { return is_paced(Whole(fmt::format("crowd-{}", made++))); }));

  v.Create(MakePod("fits").Scheduler());
  EXPECT_TRUE(v.Runs("fits"));
  for (const std::string& name : Names("crowd", made)) {
    EXPECT_TRUE(v.WaitsFor(name, "Insufficient nvidia.com/gpu")) << name;
    EXPECT_FALSE(gated(name));
  }
}

class Pacing : public ScenarioBase {};

TEST_F(Pacing, LetsInWhatFitsAtOnceAndTheRestByPriorityWithQueuesTakingTurns) {
  Simulation& v = Simulate(Nodes(1, 1));
  for (const char* queue : {"red", "blue"}) v.Create(kQueueKind, QueueJson(queue, "{}"));
  ASSERT_TRUE(Started(v, Whole("holder").Queue("red").Annotate("allot.gpu/preemptible", "false")));
  const auto create = [&v](MakePod pod) {
    v.Create(pod.Merge(R"({"spec":{"schedulingGates":[{"name":"allot.gpu/pace"}]}})"));
  };
  const auto gated = [&v](const std::string& name) {
    return (*v.Pod(name))["spec"]["schedulingGates"].Size() > 0;
  };
  const std::vector<std::string> crowd = Names("crowd", 20);
  for (const std::string& name : crowd) create(Whole(name).Queue("red"));
  create(Whole("urgent").Queue("red").Priority(1));
  create(Whole("other").Queue("blue"));
  create(MakePod("fits").Scheduler().Queue("red"));

  ASSERT_TRUE(v.Runs("fits"));
  EXPECT_GE(std::ranges::count_if(crowd, gated), 17);
  ASSERT_TRUE(v.Await([&] { return !gated("urgent") && !gated("other"); }));
  EXPECT_GE(std::ranges::count_if(crowd, gated), 15);
  v.CrashOperator();
  EXPECT_TRUE(v.Await([&] { return std::ranges::none_of(crowd, gated); }));
}

}  // namespace
}  // namespace allot::test
