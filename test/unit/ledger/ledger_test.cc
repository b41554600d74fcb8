#include "operator/ledger/audit.h"
#include "test/harness/oracle/oracle.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

std::vector<std::string_view> ReasonsFound(const Books& books) {
  std::vector<std::string_view> reasons;
  for (const Finding& finding : Audit(books.cluster)) reasons.push_back(finding.reason());
  return reasons;
}

TEST(LedgerTest, SharesAddUpExactly) {
  Books books;
  books.Add(NodeSpec{.name = "n", .gpu_mib = 15109});
  books.Add(ReservationOf("n", "g"));
  for (const char* name : {"a", "b", "c"}) books.Add(InGroup(Sharer(name, "0.3"), "n", "g"));
  EXPECT_EQ(books.Try(Sharer("exact", "0.1")), Reason::kFits);
  EXPECT_EQ(books.Try(Sharer("one-millionth-over", "0.100001")), Reason::kGpuMemory);
}

TEST(LedgerTest, UnderKaiTheArithmeticIsKais) {
  Books books{.settings = {.scheduler = Settings::Scheduler::kKai}};
  books.Add(NodeSpec{.name = "n", .gpu_mib = 199});  // To KAI, 100.
  books.Add(ReservationOf("n", "g"));
  books.Add(InGroup(Sharer("a", "0.29"), "n", "g"));  // To KAI, 28.
  EXPECT_EQ(books.Try(Sharer("right-by-kai", "0.72")), Reason::kFits);
  EXPECT_EQ(books.Try(Sharer("over", "0.73")), Reason::kGpuMemory);
}

TEST(LedgerDeathTest, NoEntryGoesBackAStage) {
  Books books;
  books.Add(NodeSpec{"n"});
  Ledger& ledger = books.cluster.ledger;
  const Booking booking =
      *PlacePod(books.cluster, books.Anywhere(books.Add(Sharer("a", "0.6"))), books.packer);
  EXPECT_DEATH(ledger.MarkBound(booking), "Find");
  EXPECT_DEATH(ledger.Assume(booking), "depth_");
  ledger.Hold(booking);
  EXPECT_DEATH(ledger.Nominate(booking), "stage");
  ledger.Commit(booking);
  EXPECT_DEATH(ledger.Hold(booking), "stage");
  ledger.MarkBound(booking);
  EXPECT_DEATH(ledger.Commit(booking), "stage");
  const auto keep_an_assumption = [&] {
    Ledger::Transaction trial(ledger);
    ledger.Assume(booking);
    trial.Commit();
  };
  EXPECT_DEATH(keep_an_assumption(), "assumed");
}

TEST(LedgerTest, ANewNodeTakesTheSlotOfAGoneOneButNotItsPlaceInANodeSet) {
  Books books;
  Ledger& ledger = books.cluster.ledger;
  books.Add(NodeSpec{"old"});
  const NodeSet offered = NodeSet::All(ledger);
  EXPECT_TRUE(offered.Contains(*ledger.FindNode("old")));
  ledger.Forget(*NodePtr(ledger.FindNode("old")->node));
  books.Add(NodeSpec{"new"});
  EXPECT_EQ(ledger.nodes().size(), 1U);
  EXPECT_FALSE(offered.Contains(*ledger.FindNode("new")));
  EXPECT_TRUE(NodeSet::All(ledger).Contains(*ledger.FindNode("new")));
}

TEST(LedgerTest, AHoldThatOutlivesItsNodeLeaksNoSlot) {
  Books books;
  Ledger& ledger = books.cluster.ledger;
  for (const std::string name : {"a", "b", "c", "d"}) {
    books.Add(NodeSpec{name});
    const PodPtr pod = books.Add(Sharer(name, "0.5"));
    ledger.Hold({.pod = pod, .node = name});
    ledger.Forget(*NodePtr(ledger.FindNode(name)->node));
    ledger.Release(pod->meta.uid);
  }
  EXPECT_EQ(ledger.nodes().size(), 2U);
}

TEST(LedgerTest, AnUnboundPodNeverEndsItsEntryAndADiscardedTrialLeavesNoTrace) {
  Books books;
  books.Add(NodeSpec{"n"});
  Ledger& ledger = books.cluster.ledger;
  const PodPtr pod = books.Add(Sharer("a", "0.6"));
  Booking booking = *PlacePod(books.cluster, books.Anywhere(pod), books.packer);
  ledger.Commit(booking);
  ledger.MarkBound(booking);
  books.Add(Sharer("a", "0.6"));
  EXPECT_EQ(books.Try(Sharer("b", "0.6")), Reason::kGpuMemory);

  const std::pair before(Describe(ledger), ledger.revision());
  std::ignore = ledger.TakeFreedNodes();
  {
    const Ledger::Transaction outer(ledger);
    {
      Ledger::Transaction inner(ledger);
      ledger.Release("a");
      inner.Commit();
    }
    EXPECT_NE(Describe(ledger), before.first);
  }
  EXPECT_EQ(std::pair(Describe(ledger), ledger.revision()), before);
  EXPECT_FALSE(ledger.has_freed_nodes());
}

TEST(LedgerTest, PodsOfOtherSchedulersCountAndMayOverfill) {
  Books books;
  books.Add(NodeSpec{"n", 1, "volcano"});
  for (const char* name : {"a", "b"}) {
    books.Add(MakePod(name)
                  .Scheduler("volcano")
                  .OnNode("n")
                  .Limit("volcano.sh/vgpu-number", "1")
                  .Annotate("volcano.sh/vgpu-ids-new", "GPU-n-0[0-1],NVIDIA,20000,0:"));
  }
  EXPECT_EQ(books.cluster.ledger.FindGpu("n", "GPU-n-0")->Free(), 0);
  EXPECT_THAT(ReasonsFound(books), ElementsAre("GPUOverfull"));
}

TEST(FitTest, NoReasonNeedsAnEscapeInTheExtendersReply) {
  for (int i = 0; i <= static_cast<int>(Reason::kPlacedElsewhere); ++i) {
    const std::string_view text = TextOf(static_cast<Reason>(i));
    EXPECT_EQ(JsonString(text), fmt::format("\"{}\"", text));
  }
}

TEST(FitTest, VgpuRules) {
  const auto beside = [](std::string_view resident, MakePod pod, std::string_view node_patch = "{}") {
    Books books;
    books.Add(NodeSpec{.name = "n", .backend = "hami", .slots = 2}, node_patch);
    if (!resident.empty())
      books.Add(OnHami("resident", "1").OnNode("n").Annotate("hami.io/vgpu-devices-allocated", resident));
    return books.Try(std::move(pod));
  };
  const auto registered = [](std::string_view devices) {
    return AnnotationPatch("hami.io/node-nvidia-register", devices);
  };
  EXPECT_EQ(beside("GPU-n-0,NVIDIA,1,50:;", OnHami("p", "1", "50")), Reason::kFits);
  EXPECT_EQ(beside("GPU-n-0,NVIDIA,1,50:;", OnHami("p", "1", "51")), Reason::kGpuCores);
  EXPECT_EQ(beside("GPU-n-0,NVIDIA,1,0:;", OnHami("p", "1", "100")), Reason::kGpuCores);
  EXPECT_EQ(beside("GPU-n-0,NVIDIA,1,100:;", OnHami("p", "1", "0")), Reason::kGpuCores);
  EXPECT_EQ(beside("GPU-n-0,NVIDIA,1,0:;GPU-n-0,NVIDIA,1,0:;", OnHami("p", "1")), Reason::kGpuSlots);
  EXPECT_EQ(
      beside("GPU-n-0,NVIDIA,1,0:;", OnHami("p", "1").Annotate("hami.io/gpu-scheduler-policy", "mutex")),
      Reason::kGpuCores);
  EXPECT_EQ(beside("", OnHami("p", "1").Annotate("nvidia.com/use-gputype", "A100, l4")), Reason::kFits);
  EXPECT_EQ(beside("", OnHami("p", "1").Annotate("nvidia.com/nouse-gputype", "L4")), Reason::kGpuModel);
  EXPECT_EQ(beside("", OnHami("p", "1").Annotate("nvidia.com/nouse-gpuuuid", "GPU-n-0")), Reason::kGpuModel);
  EXPECT_EQ(beside("", OnHami("p", "1"), AnnotationPatch("hami.io/device-cordon", "GPU-n-0")),
            Reason::kGpuUnusable);
  EXPECT_EQ(beside("", OnHami("p", "1"), registered("GPU-n-0,2,9,100,NVIDIA-L4,0,false:")),
            Reason::kGpuUnusable);
  EXPECT_EQ(beside("", OnHami("p", "1"), registered("GPU-n-0,2,9,100,NVIDIA-L4,0,true,0,mig:")),
            Reason::kGpuUnusable);
  // NVIDIA's plugin has replaced HAMi's, whose annotation is still there.
  EXPECT_EQ(beside("", Sharer("p", "0.5"),
                   R"({"status":{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}})"),
            Reason::kFits);
}

TEST(FitTest, ACordonMayNameAGpuByTheStartOfItsUuid) {
  const auto under = [](std::string_view cordon, int gpus, MakePod pod) {
    Books books;
    books.Add(NodeSpec{"n", gpus}, AnnotationPatch("allot.gpu/cordon", cordon));
    books.Add(ReservationOf("n", "g").Annotate("run.ai/reserve_for_gpu_index", "GPU-1a2b3c4d-77aa"));
    books.Add(InGroup(Sharer("a", "0.3"), "n", "g"));
    return books.Try(std::move(pod));
  };
  for (const char* cordon : {"GPU-1a2b3c4d", "GPU-1a2b3c4d-77aa", "GPU-1a2b3c4d,GPU-1a2b3c4d-77aa"}) {
    EXPECT_NE(under(cordon, 1, Sharer("b", "0.3")), Reason::kFits) << cordon;
    EXPECT_EQ(under(cordon, 2, MakePod("b").WholeGpus(1)), Reason::kFits) << cordon;
  }
  for (const char* cordon : {"GPU", "GPU-1a2b"}) {
    EXPECT_EQ(under(cordon, 1, Sharer("b", "0.3")), Reason::kFits) << cordon;
    EXPECT_EQ(under(cordon, 2, MakePod("b").WholeGpus(1)), Reason::kExposedGpu) << cordon;
  }
}

TEST(FitTest, APodChoosesBinpackOrSpread) {
  for (const auto& [policy, group] : {std::pair("binpack", true), {"spread", false}}) {
    Books books;
    books.Add(NodeSpec{"n", 2});
    books.Add(ReservationOf("n", "g"));
    books.Add(InGroup(Sharer("a", "0.3"), "n", "g"));
    const PodPtr pod = books.Add(Sharer("b", "0.3").Annotate("allot.gpu/policy", policy));
    EXPECT_EQ(PlacePod(books.cluster, books.Anywhere(pod), books.packer)->grants.at(0).device == "g", group)
        << policy;
  }
}

TEST(GangTest, TheFinishedPodsOfAnEarlierRunAreNotMembers) {
  Books books;
  const auto at = [](MakePod pod, std::string_view time) {
    return pod.Gang("job", 2).Merge(
        fmt::format(R"({{"metadata":{{"creationTimestamp":"2026-08-01T{}Z"}}}})", time));
  };
  for (const char* name : {"old-a", "old-b"})
    books.Add(at(MakePod(name).OnNode("n").Phase("Succeeded"), "09:00:00"));
  EXPECT_EQ(books.cluster.GangOf(*books.Add(at(Sharer("new", "0.5"), "10:00:00")))->Missing(), 2);
}

class DraBookTest : public ::testing::Test {
 protected:
  void AddSlice(std::string_view name, int generation, std::string_view devices,
                std::string_view driver = "gpu.nvidia.com") {
    ledger.Observe(std::make_shared<const ResourceSlice>(ReadResourceSlice(
        JsonDocument(
            fmt::format(
                R"({{"metadata":{{"name":"{}"}},"spec":{{"driver":"{}","nodeName":"n","pool":{{"name":"n","generation":{}}},"devices":[{}]}}}})",
                name, driver, generation, devices))
            .root())));
  }
  void AddClaim(std::string_view name, std::string_view device, std::string_view more = "",
                std::string_view driver = "gpu.nvidia.com") {
    ledger.Observe(std::make_shared<const ResourceClaim>(ReadResourceClaim(
        JsonDocument(
            fmt::format(
                R"({{"metadata":{{"name":"{0}","uid":"{0}"}},"status":{{"allocation":{{"devices":{{"results":[{{"driver":"{1}","pool":"n","device":"{2}"{3}}}]}}}}}}}})",
                name, driver, device, more))
            .root(),
        {})));
  }
  static std::string Gpu(std::string_view name, std::string_view memory = "80Gi",
                         std::string_view attributes = "") {
    return fmt::format(R"({{"name":"{}","capacity":{{"memory":{{"value":"{}"}}}},"attributes":{{{}}}}})",
                       name, memory, attributes);
  }
  [[nodiscard]] std::vector<std::int64_t> Used() const {
    std::vector<std::int64_t> used;
    for (const DraGpu& gpu : Gpus()) used.push_back(gpu.oversubscribed ? -1 : gpu.used);
    return used;
  }
  [[nodiscard]] const std::vector<DraGpu>& Gpus() const { return ledger.FindNode("n")->dra_gpus; }
  Ledger ledger{{"gpu.nvidia.com"}};
};

TEST_F(DraBookTest, CountsEachDeviceOnceAndOnlyGpuDrivers) {
  AddSlice("s", 1, Gpu("gpu-0") + "," + Gpu("gpu-1") + "," + Gpu("gpu-2"));
  AddSlice("nics", 1, Gpu("nic-0"), "nic.example.com");
  AddClaim("a", "gpu-0");
  AddClaim("b", "gpu-1");
  AddClaim("nic", "gpu-2", "", "nic.example.com");
  AddClaim("admin", "gpu-0", R"(,"adminAccess":true)");
  EXPECT_THAT(Used(), ElementsAre(kMillion, kMillion, 0));
  AddClaim("again", "gpu-1");
  EXPECT_THAT(Used(), ElementsAre(kMillion, -1, 0));
}

TEST_F(DraBookTest, SumsConsumedCapacityAndChargesPartitionsToTheirGpu) {
  const std::string part = R"("type":{"string":"mig"},"parentUUID":{"string":"GPU-b"})";
  AddSlice("s", 1,
           Gpu("gpu-0") + "," + Gpu("gpu-1", "80Gi", R"("uuid":{"string":"GPU-b"})") + "," +
               Gpu("gpu-1-mig", "20Gi", part));
  for (const char* name : {"a", "b"})
    AddClaim(name, "gpu-0", R"(,"shareID":"x","consumedCapacity":{"memory":"30Gi"})");
  AddClaim("c", "gpu-1-mig");
  EXPECT_THAT(Used(), ElementsAre(750'000, 250'000));
  AddClaim("parent", "gpu-1");
  EXPECT_THAT(Used(), ElementsAre(750'000, -1));
}

TEST_F(DraBookTest, UsesTheNewestGenerationAndKeepsAllocationsThatOutliveIt) {
  AddSlice("old", 1, Gpu("gpu-0") + "," + Gpu("gpu-1"));
  AddClaim("a", "gpu-1");
  AddSlice("new", 2,
           R"({"name":"gpu-2","basic":{"capacity":{"memory":{"value":"1Gi"}}}})");  // As v1beta1 has it.
  EXPECT_THAT(Used(), ElementsAre(kMillion, 0));
  EXPECT_EQ(Gpus().at(1).device.mib, 1024);
}

// The mutants of the simulation show that the oracle sees P1 and P2 broken. These are its other checks.
TEST(OracleTest, NoticesAnEarlyGangMemberAnEvictionForNothingAndALeak) {
  Oracle oracle;
  ObjectPtr last;
  const auto next = [&](const MakePod& pod) {
    const ObjectPtr before = std::exchange(last, std::make_shared<const Object>(pod.Json()));
    oracle.Observe("pods", before, last);
  };
  MakePod pod = MakePod("a").Scheduler().Annotate("allot.gpu/attempt", "1");
  next(pod);
  EXPECT_THAT(oracle.Leftovers(), ElementsAre(HasSubstr("P3")));
  next(pod.OnNode("n"));
  next(pod.Merge(R"({"status":{"conditions":[{"reason":"EvictionByEvictionAPI"}]}})"));
  EXPECT_THAT(oracle.violations(), ElementsAre(HasSubstr("P5")));

  last = nullptr;
  MakePod member = MakePod("b")
                       .Gang("g", 2)
                       .Annotate("allot.gpu/pod-group-key", "default/g")
                       .Merge(R"({"metadata":{"uid":"b"}})");
  next(member);
  next(member.OnNode("n"));
  EXPECT_THAT(oracle.violations(), ElementsAre(HasSubstr("P5"), HasSubstr("P6")));
}

}  // namespace
}  // namespace allot::test
