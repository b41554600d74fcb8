// The history of booked GPU time.
#include "reconcilers/usage/usage_store.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using ::testing::DoubleNear;
using ::testing::Pair;

class SimulatedUsage : public ScenarioBase {};
class RealUsage : public ScenarioBase {};

Task<> ReadInto(UsageStore& store, std::optional<Result<StoredUsage>>& usage) {
  usage = co_await store.ReadSince(Day());
}

Timesheet Stored(Simulation& v) {
  SimTransport network(v.clock, v.world, v.world, v.api);
  Api api(v.world, network);
  UsageStore store(api, "allot-system");
  std::optional<Result<StoredUsage>> usage;
  Scope scope(v.world);
  scope.Spawn(ReadInto(store, usage));
  v.RunUntil([&] { return usage.has_value(); });
  return usage.value().value().sheet;
}

// By "namespace queue model".
std::map<std::string, double> Totals(Simulation& v) {
  std::map<std::string, double> totals;
  for (const auto& [day, seconds] : Stored(v).days) {
    for (const auto& [payer, amount] : seconds)
      totals[fmt::format("{} {} {}", payer.ns, payer.queue, payer.model)] += amount;
  }
  return totals;
}

TEST_F(SimulatedUsage, ChargesEachPodItsPartFromItsBindingToItsEnd) {
  Simulation& v = Simulate({{"node-0", 3}, {.name = "node-1", .backend = "hami", .model = "NVIDIA-A10"}});
  ASSERT_TRUE(Started(v, MakePod("mib").Annotate("gpu-memory", "6Gi").Queue("red")));
  ASSERT_TRUE(Started(v, MakePod("two").In("other").WholeGpus(2)));
  ASSERT_TRUE(Started(v, Half("vgpu").Annotate("allot.gpu/backend", "hami")));
  ASSERT_TRUE(Started(v, MakePod("cpu").Scheduler().Cpu("1").Queue("blue")));
  v.Create(Whole("waiting").Queue("blue").Cpu("999"));
  v.RunFor(200s);
  v.Delete("mib");
  v.Annotate("other/two", kExitCode, "0");
  v.RunFor(200s);
  v.Delete("vgpu");
  v.RunFor(1min);
  EXPECT_THAT(Totals(v), ElementsAre(Pair("default default a10", DoubleNear(200, 2)),
                                     Pair("default red l4", DoubleNear(50, 0.5)),
                                     Pair("other default l4", DoubleNear(400, 4))));
}

// Pods come and go all the while, also when nobody leads. The truth is taken from the API server's history.
TEST_F(SimulatedUsage, IsRightToOnePercentThroughCrashesPausesAndLostWrites) {
  Simulation& v = Simulate(Nodes(2, 4), {}, 2);
  const auto truth = std::make_shared<double>();
  v.api.AddObserver([truth, &v](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    const int change = (before && before->live() ? 1 : 0) - (after && after->live() ? 1 : 0);
    if (kind == "pods" && (after ? after : before)->meta.ns == "default")
      *truth += 0.5 * change * std::chrono::duration<double>(v.clock.Now().time_since_epoch()).count();
  });
  for (const int replica : {0, 1}) {
    v.network(replica).weather.fate = [&v](const ApiRequest& request) {
      const bool mishap =
          request.method == "PUT" && request.path.find("usage") != std::string::npos && v.clock.Chance(0.2);
      return mishap ? static_cast<Fate>(1 + v.clock.Below(static_cast<int>(Fate::kServerError)))
                    : Fate::kServed;
    };
  }
  for (int step = 0; step < 130; ++step) {
    if (step < 120) v.Create(Half(fmt::format("pod-{}", step)));
    if (const int leader = v.Leader(); step % 7 == 3 && leader >= 0)
      step % 2 == 0 ? v.Crash(leader, 30s) : v.process(leader).Pause(40s);
    v.RunFor(2s + v.clock.UpTo(30s));
    if (step >= 10) v.Delete(fmt::format("pod-{}", step - 10));
  }
  v.RunFor(2min);
  ASSERT_GT(*truth, 5000);
  EXPECT_THAT(Totals(v), ElementsAre(Pair("default default l4", DoubleNear(*truth, *truth / 100))));
}

TEST_F(SimulatedUsage, APodThatFinishedWhileNoReplicaRanPaysUntilItSaysThatItDid) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  v.RunFor(100s);
  v.Crash(0, 1000s);
  v.RunFor(300s);
  v.Patch(
      kPods.Path("default", "a") + "/status",
      fmt::format(
          R"({{"status":{{"phase":"Succeeded","containerStatuses":[{{"state":{{"terminated":{{"finishedAt":"{}"}}}}}}]}}}})",
          FormatTime(v.clock.WallNow())));
  v.RunFor(800s);
  EXPECT_THAT(Totals(v), ElementsAre(Pair("default default l4", DoubleNear(200, 1))));
}

TEST_F(SimulatedUsage, ALongOutageIsChargedToItsDaysAndOnlyFourteenMonthsAreKept) {
  using std::chrono::days;
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  // As if it had run for 500 days, of which the operator has counted none.
  const WallTime start = v.clock.WallNow() - days(500);
  v.Patch(
      kPods.Path("default", "a") + "/status",
      fmt::format(R"({{"status":{{"conditions":[{{"type":"PodScheduled","lastTransitionTime":"{}"}}]}}}})",
                  FormatTime(start)));
  v.Crash(0, 1s);
  v.RunFor(500ms);
  v.Call({"PUT", kConfigMaps.Path("allot-system", kOpenUsage),
          UsageMapJson(std::string(kOpenUsage), 0, {.through = start})});
  v.RunFor(2min);
  const Timesheet sheet = Stored(v);
  EXPECT_THAT(sheet.days, SizeIs(::testing::AllOf(::testing::Ge(395), ::testing::Le(397))));
  EXPECT_THAT(sheet.days.at(DayOf(v.clock.WallNow()) - days(390)), ElementsAre(Pair(::testing::_, 43'200)));
  EXPECT_THAT(v.All("configmaps"), SizeIs(::testing::Le(1 + kUsageMonths)));
  EXPECT_THAT(ReadUsageMap(v.Find("configmaps", "allot-system/allot-usage")->document->root())->sheet.days,
              SizeIs(1));
}

TEST_F(SimulatedUsage, AHistoryThatCannotBeReadIsLeftAsItIs) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.RunFor(1s);
  v.Patch(kConfigMaps.Path("allot-system", kOpenUsage), R"({"data":{"usage.json":"{\"format\":2}"}})");
  v.CrashOperator();
  ASSERT_TRUE(Started(v, Half("a")));
  v.RunFor(1min);
  EXPECT_EQ((*v.Find("configmaps", "allot-system/allot-usage"))["data"]["usage.json"].View(),
            R"({"format":2})");
}

TEST_F(RealUsage, TheCommandAndTheMetricShowItAndItOutlivesTheOperator) {
  RealTestbed& v = Share(Nodes(1, 1));
  const auto booked = [&v] {
    const Output csv = v.Allot({"usage", "--by=queue,model", "-ocsv"});
    const std::size_t row = csv.out.find("\nbilled,l4,");
    return row == std::string::npos ? 0 : std::stod(csv.out.substr(row + 11));
  };
  ASSERT_TRUE(Started(v, Half("a").Queue("billed")));
  v.Delete("a");
  ASSERT_TRUE(v.Await([&] { return !v.Pod("a") && booked() > 0; }));
  EXPECT_THAT(v.Metrics(v.Leader()),
              HasSubstr(R"(allot_gpu_seconds_total{model="l4",namespace="default",queue="billed"})"));
  const double before = booked();
  v.CrashOperator();
  ASSERT_TRUE(Started(v, Half("b").Queue("billed")));
  v.Delete("b");
  EXPECT_TRUE(v.Await([&] { return booked() > before; }));
  EXPECT_THAT(v.Allot({"usage", "-ojson"}).out, HasSubstr(R"("name": "billed")"));
  EXPECT_THAT(v.Allot({"usage", "--since=soon"}).err, HasSubstr(R"(--since: "soon" is neither a date)"));
}

}  // namespace
}  // namespace allot::test
