#include <rapidcheck.h>

#include <bit>

#include "test/harness/support/slices.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

MakePod WholeOn(std::string_view name, std::string_view node) {
  return MakePod(name).WholeGpus(1).OnNode(node);
}

TEST(ReclaimTest, ATrialThatEvictsAndStillDoesNotFitIsDiscarded) {
  Books books;
  for (const char* node : {"first", "second"}) books.Add(NodeSpec{node});
  for (const char* node : {"first", "second"}) books.Add(ReservationOf(node, node));
  books.Add(InGroup(Sharer("sibling", "0.1").Priority(10).Group("job"), "first", "first"));
  books.Add(InGroup(Sharer("ghost", "0.9"), "first", "first"));
  books.Add(InGroup(Sharer("victim", "0.9").Priority(1), "second", "second"));
  const std::string before = Describe(books.cluster.ledger);
  std::vector<Trial> trials;
  EXPECT_THAT(
      books.VictimsFor(
          Sharer("preemptor", "0.5").Priority(10).Group("job").Annotate("allot.gpu/spread", "true"), &trials),
      ElementsAre("victim"));
  EXPECT_THAT(trials,
              ElementsAre(::testing::FieldsAre("first", 1, false), ::testing::FieldsAre("second", 1, true)));
  EXPECT_EQ(Describe(books.cluster.ledger), before);
}

TEST(ReclaimTest, EveryProtectionHolds) {
  const auto victims = [](MakePod resident, MakePod preemptor) {
    Books books;
    books.Add(NodeSpec{"n"});
    books.Add(std::move(resident));
    return books.VictimsFor(preemptor.WholeGpus(1).Priority(10)).at(0);
  };
  const MakePod low = WholeOn("low", "n").Label("app", "db");
  EXPECT_EQ(victims(low, MakePod("c")), "low");
  EXPECT_EQ(victims(low, MakePod("c").Merge(R"({"spec":{"preemptionPolicy":"Never"}})")), "none");
  EXPECT_EQ(
      victims(
          low,
          MakePod("c").Merge(
              R"({"spec":{"affinity":{"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app":"db"}}}]}}}})")),
      "none");
  for (const MakePod& guarded :
       {MakePod(low).Priority(10), MakePod(low).In("kube-system"),
        MakePod(low).Scheduler("default-scheduler"), MakePod(low).Annotate("allot.gpu/preemptible", "false"),
        MakePod(low).Annotate("volcano.sh/preemptable", "false"),
        MakePod(low).Label("kai.scheduler/preemptibility", "non-preemptible")}) {
    EXPECT_EQ(victims(guarded, MakePod("c")), "none") << guarded.Json();
  }
}

TEST(ReclaimTest, AVictimGangShrinksToItsMinimumOrGoesWhole) {
  for (const auto& [wanted, evicted] : {std::pair(1, 1), {2, 3}}) {
    Books books;
    books.Add(NodeSpec{"n", 3});
    for (const char* name : {"a", "b", "c"}) books.Add(WholeOn(name, "n").Gang("job", 2));
    EXPECT_THAT(books.VictimsFor(MakePod("preemptor").WholeGpus(wanted).Priority(1)),
                ::testing::SizeIs(evicted));
  }
}

TEST(ReclaimTest, APlanEndsWhenItsVictimIsStuckThoughTheRoomHasComeAnyway) {
  Books books;
  books.Add(NodeSpec{"n", 2});
  books.Add(WholeOn("victim", "n"));
  const PodPtr neighbour = books.Add(WholeOn("neighbour", "n").Priority(10));
  const std::vector preemptors{books.Anywhere(books.Add(MakePod("preemptor").WholeGpus(1).Priority(1)))};
  const std::optional<Plan> plan =
      PlanReclaim(books.cluster, FairShares(books.cluster), preemptors, 1, books.packer, books.now);
  ASSERT_TRUE(plan);
  books.cluster.ledger.Nominate(plan->places.front());
  books.Add(WholeOn("victim", "n").Merge(R"({"metadata":{"deletionTimestamp":"2026-08-01T10:00:30Z"}})"));
  books.cluster.Forget(*neighbour);
  EXPECT_TRUE(StillSound(books.cluster, *plan, preemptors, books.packer, books.now));
  EXPECT_FALSE(StillSound(books.cluster, *plan, preemptors, books.packer, books.now + 2min));
}

TEST(FairShareTest, AParentGetsNothingThatItsChildrenMayNotUse) {
  Books books;
  books.Add(NodeSpec{"n", 4});
  books.AddQueue("dept", R"({"quota":{"gpu":"2"}})");
  books.AddQueue("capped", R"({"parent":"dept","limit":{"gpu":"1"}})");
  books.AddQueue("other", "{}");
  for (const char* queue : {"capped", "other"}) {
    for (int i = 0; i < 4; ++i) books.Add(MakePod(fmt::format("{}-{}", queue, i)).WholeGpus(1).Queue(queue));
  }
  const FairShares shares(books.cluster);
  EXPECT_EQ(shares.Of(*books.cluster.queues.Find("dept"), "gpu"), kMillion);
  EXPECT_EQ(shares.Of(*books.cluster.queues.Find("other"), "gpu"), 3 * kMillion);
}

TEST(CapTest, EveryKindOfGpuIsChargedAndAQuotasScopesHold) {
  Books books;
  books.Add(NodeSpec{"n", 4}, R"({"status":{"allocatable":{"nvidia.com/mig-3g.20gb":"7"}}})");
  books.AddQueue("default", R"({"limit":{"gpu":"1"}})");
  books.cluster.Observe(std::make_shared<const NamespaceQuota>(ReadNamespaceQuota(
      JsonDocument(MergeJson(QuotaJson("requests.nvidia.com/gpu", "0"),
                             R"({"spec":{"scopeSelector":{"matchExpressions":[)"
                             R"({"scopeName":"PriorityClass","operator":"In","values":["priority-10"]}]}}})"))
          .root(),
      books.settings)));
  const auto verdict = [&books](const MakePod& pod) {
    return Fitter(books.cluster, books.Anywhere(books.Add(pod)), books.packer)
        .Try(*books.cluster.ledger.FindNode("n"));
  };
  EXPECT_EQ(verdict(MakePod("two").Scheduler().Limit("nvidia.com/mig-3g.20gb", "2")), Reason::kFits);
  EXPECT_EQ(verdict(MakePod("three").Scheduler().Limit("nvidia.com/mig-3g.20gb", "3")), Reason::kQueueLimit);
  EXPECT_EQ(verdict(Sharer("low", "0.1").Priority(1)), Reason::kFits);
  EXPECT_EQ(verdict(Sharer("high", "0.1").Priority(10)), Reason::kNamespaceQuota);
}

TEST(CapTest, AClaimThatIsNotAllocatedYetKeepsItsPartOfAQuotaOfMemory) {
  Books books;
  const NodeSpec dra{"dra", 1, "dra"};
  books.Add(dra);
  books.Add(NodeSpec{"n"});
  const auto in_default = [](const std::string& json) {
    return JsonDocument(MergeJson(json, R"({"metadata":{"namespace":"default"}})"));
  };
  books.cluster.Observe(
      std::make_shared<const ResourceSlice>(ReadResourceSlice(JsonDocument(SliceJson(dra)).root())));
  books.cluster.Observe(std::make_shared<const ResourceClaim>(
      ReadResourceClaim(in_default(ClaimJson("c")).root(), books.settings)));
  books.cluster.Observe(std::make_shared<const NamespaceQuota>(
      ReadNamespaceQuota(in_default(QuotaJson("limits.nvidia.com/gpumem", "30000")).root(), books.settings)));
  const PendingPod half = books.Anywhere(books.Add(Sharer("half", "0.5")));
  const auto verdict = [&] {
    return Fitter(books.cluster, half, books.packer).Try(*books.cluster.ledger.FindNode("n"));
  };
  EXPECT_EQ(verdict(), Reason::kFits);
  books.cluster.ledger.Nominate({books.Add(MakePod("claimant").Scheduler().Claim("c")), "dra"});
  EXPECT_EQ(verdict(), Reason::kNamespaceQuota);
}

TEST(ReclaimTest, AQuotaIsClaimedFromASiblingAndFromOutsideAtOnce) {
  Books books;
  books.Add(NodeSpec{"n", 5});
  books.AddQueue("dept", "{}");
  for (const char* name : {"taker", "sibling"})
    books.AddQueue(name, R"({"parent":"dept","quota":{"gpu":"2"}})");
  books.AddQueue("outside", R"({"quota":{"gpu":"1"},"weight":100})");
  for (const char* name : {"s1", "s2", "s3"}) books.Add(WholeOn(name, "n").Queue("sibling"));
  for (const char* name : {"o1", "o2"}) books.Add(WholeOn(name, "n").Queue("outside"));
  EXPECT_THAT(books.VictimsFor(MakePod("preemptor").WholeGpus(2).Queue("taker")),
              UnorderedElementsAre("s3", "o2"));
}

TEST(ReclaimTest, APluginsRoundingGivesNoRightOverAnEqualPod) {
  Books books;
  books.Add(NodeSpec{"n"});
  books.Add(NodeSpec{"other", 1, "hami"});
  books.Add(NodeSpec{"whole", 2});
  for (const char* queue : {"red", "blue"}) {
    books.AddQueue(queue, R"({"quota":{"gpu":"1"}})");
    books.Add(WholeOn(queue, "whole").Queue(queue));
  }
  books.Add(InGroup(Sharer("first", "0.6").Queue("red"), "n", "g"));
  EXPECT_THAT(books.VictimsFor(Sharer("second", "0.6").Queue("blue")), ElementsAre("none"));
}

TEST(ReclaimTest, QueuesLendOnlyWhatTheyHaveBorrowed) {
  const auto victims = [](std::string_view lender, std::string_view taker, std::string_view parent = "{}") {
    Books books;
    books.Add(NodeSpec{"n", 2});
    books.AddQueue("lender", lender);
    books.AddQueue("taker", taker);
    books.AddQueue("parent", parent);
    books.Add(WholeOn("a", "n").Queue("lender").Priority(10).Merge(
        R"({"metadata":{"creationTimestamp":"2026-08-01T09:50:00Z"}})"));
    books.Add(WholeOn("b", "n").Queue("lender").Priority(20).Merge(
        R"({"metadata":{"creationTimestamp":"2026-08-01T09:00:00Z"}})"));
    return books.VictimsFor(MakePod("preemptor").WholeGpus(1).Queue("taker")).at(0);
  };
  const char* one = R"({"quota":{"gpu":"1"}})";
  EXPECT_EQ(victims(one, one), "a");
  EXPECT_EQ(victims(R"({"quota":{"gpu":"1.5"}})", one), "a");
  EXPECT_EQ(victims(R"({"quota":{"gpu":"2"}})", one), "none");
  EXPECT_EQ(victims(R"({"reclaimable":false})", one), "none");
  EXPECT_EQ(victims(R"({"minRuntime":"30m"})", one), "b");
  EXPECT_EQ(victims(R"({"parent":"parent"})", one, R"({"quota":{"gpu":"2"}})"), "none");
  EXPECT_EQ(victims("{}", R"({"quota":{"gpu/NVIDIA L4":"1"}})"), "a");
  EXPECT_EQ(victims(R"({"quota":{"gpu/L4":"2"}})", R"({"quota":{"gpu/L4":"0","gpu/A100":"8"}})"), "none");
  EXPECT_EQ(victims("{}", R"({"quota":{"gpu":"1"},"parent":"parent"})", R"({"limit":{"gpu":"0.5"}})"),
            "none");
}

// A small cluster, and an account of the rules that shares nothing with the planner but the test of fit.
class SmallCluster {
 public:
  SmallCluster() {
    const auto below = [](int bound) { return *rc::gen::resize(100, rc::gen::inRange(0, bound)); };
    books_.AddQueue("mine", R"({"quota":{"gpu":"100"}})");
    books_.AddQueue("theirs", fmt::format(R"({{"quota":{{"gpu":"{}"}}}})", their_quota_ = below(3) * 0.5));
    budget_ = below(3);
    const bool gang_is_theirs = below(2) == 0;
    books_.cluster.Observe(std::make_shared<const DisruptionBudget>(
        DisruptionBudget{{"default", "b"}, Selector{{{"guarded", Selector::Operator::kExists}}}, budget_}));
    for (int n = 0, nodes = 1 + below(2); n < nodes; ++n) {
      const std::string node = fmt::format("n{}", n);
      books_.Add(NodeSpec{.name = node, .gpus = 2, .cpu_milli = 6000});
      for (int g = 0, cpus = 6; g < 2; ++g) {
        const std::string group = fmt::format("{}-{}", node, g);
        books_.Add(ReservationOf(node, group));
        for (int tenths = 0, pods = 0; pods < 2; ++pods) {
          Resident resident{1 + below(std::min(8, 10 - tenths)), below(3), below(2) == 0, below(4) == 0,
                            below(4) == 0};
          if (resident.in_gang) resident.theirs = gang_is_theirs;
          const int cpu = std::min(cpus, below(3));
          cpus -= cpu;
          tenths += resident.tenths;
          MakePod pod =
              InGroup(Sharer(fmt::format("p{}", residents_.size()), fmt::format("0.{}", resident.tenths)),
                      node, group);
          pod.Cpu(std::to_string(cpu)).Priority(resident.priority).Queue(resident.theirs ? "theirs" : "mine");
          if (resident.guarded) pod.Label("guarded", "yes");
          if (resident.in_gang) pod.Gang("victims", 2);
          books_.Add(pod);
          residents_.push_back(resident);
        }
      }
    }
    const int tenths = 3 + below(8);
    MakePod model = (tenths == 10 ? MakePod("c").WholeGpus(1) : Sharer("c", fmt::format("0.{}", tenths)))
                        .Cpu(std::to_string(below(4)));
    for (int i = 0, members = 1 + below(2); i < members; ++i) {
      Pod pod = *Books().Add(model.Priority(2).Queue("mine"));
      pod.meta.uid = pod.meta.name = fmt::format("c{}", i);
      preemptors_.push_back(books_.Anywhere(std::make_shared<const Pod>(pod)));
    }
  }

  void Check() {
    std::optional<EvictionCost> cheapest;
    for (unsigned set = 0; set < 1U << residents_.size(); ++set) {
      if (Allowed(set) && (!cheapest || CostOfSet(set) < *cheapest) && FitsWithout(set))
        cheapest = CostOfSet(set);
    }
    const std::string before = Describe(books_.cluster.ledger);
    const std::optional<Plan> plan = PlanReclaim(books_.cluster, FairShares(books_.cluster), preemptors_,
                                                 preemptors_.size(), books_.packer, books_.now);
    RC_ASSERT(Describe(books_.cluster.ledger) == before);
    RC_ASSERT(plan.has_value() == cheapest.has_value());
    if (!plan) return;

    unsigned set = 0;
    for (const Victim& victim : plan->victims) set |= 1U << std::stoi(victim.pod->meta.name.substr(1));
    RC_ASSERT(Allowed(set) && FitsWithout(set));
    RC_ASSERT(CostOfSet(set) == *cheapest);
    for (unsigned subset = set; subset != 0;) {
      subset = (subset - 1) & set;
      RC_ASSERT(!Allowed(subset) || !FitsWithout(subset));
    }
    for (const Booking& place : plan->places) books_.cluster.ledger.Nominate(place);
    RC_ASSERT(StillSound(books_.cluster, *plan, preemptors_, books_.packer, books_.now));
    evicting_plans += set != 0 ? 1 : 0;
  }

  static inline int evicting_plans = 0;

 private:
  struct Resident {
    int tenths, priority;
    bool theirs, guarded, in_gang;
  };

  [[nodiscard]] bool Allowed(unsigned set) const {
    int guarded = 0, gang_left = 0, gang_taken = 0, theirs_left = 0;
    std::vector<int> singles, members;  // The tenths of their pods that are taken.
    for (std::size_t i = 0; i < residents_.size(); ++i) {
      const Resident& resident = residents_[i];
      const bool taken = (set >> i & 1) != 0;
      if (taken && !resident.theirs && resident.priority >= 2) return false;
      guarded += taken && resident.guarded ? 1 : 0;
      if (resident.in_gang) ++(taken ? gang_taken : gang_left);
      if (resident.theirs && !taken) theirs_left += resident.tenths;
      if (resident.theirs && taken) (resident.in_gang ? members : singles).push_back(resident.tenths);
    }
    // Nothing that goes would fit in their quota beside what stays: no pod, and no gang at its minimum.
    std::ranges::sort(members);
    if (gang_left == 0 && members.size() > 1) members = {members[0] + members[1]};
    singles.insert(singles.end(), members.begin(), members.end());
    const auto borrowed = [&](int tenths) { return theirs_left + tenths > their_quota_ * 10; };
    return guarded <= budget_ && (gang_taken == 0 || gang_left != 1) &&
           std::ranges::all_of(singles, borrowed);
  }

  [[nodiscard]] EvictionCost CostOfSet(unsigned set) const {
    EvictionCost cost{.count = static_cast<std::size_t>(std::popcount(set))};
    for (std::size_t i = 0; i < residents_.size(); ++i) {
      if ((set >> i & 1) != 0) cost.rank = std::max(cost.rank, Pod::FullRank(residents_[i].priority));
    }
    return cost;
  }

  bool FitsWithout(unsigned set) {
    const Ledger::Transaction trial(books_.cluster.ledger);
    for (std::size_t i = 0; i < residents_.size(); ++i) {
      if ((set >> i & 1) != 0) books_.cluster.ledger.Release(fmt::format("p{}", i));
    }
    return !PlaceGang(books_.cluster, preemptors_, preemptors_.size(), books_.packer, When::kAfterCleanup)
                .empty();
  }

  Books books_;
  std::vector<Resident> residents_;
  std::vector<PendingPod> preemptors_;
  double their_quota_ = 0;
  int budget_ = 0;
};

TEST(ReclaimTest, AgreesWithBruteForceOnSmallClusters) {
  setenv("RC_PARAMS", "seed=1 max_success=400", /*overwrite=*/0);
  EXPECT_TRUE(rc::check([] { SmallCluster().Check(); }));
  EXPECT_GT(SmallCluster::evicting_plans, 100);
}

}  // namespace
}  // namespace allot::test
