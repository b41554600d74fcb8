#include <numeric>
#include <random>

#include "operator/placement/defrag.h"
#include "operator/placement/move_plan.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

using Tenths = std::vector<std::vector<int>>;  // The pods on each GPU. One that is negative may not be moved.

// Each GPU is on a node of its own.
void Fill(Books& books, const Tenths& gpus) {
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    const std::string node = fmt::format("n{}", gpu);
    books.Add(NodeSpec{node});
    books.Add(ReservationOf(node, node));
    for (std::size_t i = 0; i < gpus[gpu].size(); ++i) {
      MakePod pod = InGroup(
          Sharer(fmt::format("{}-{}", node, i), fmt::format("0.{}", std::abs(gpus[gpu][i]))), node, node);
      books.Add(gpus[gpu][i] > 0 ? pod.ReplicaOf(pod.name()) : pod);
    }
  }
}

bool Pack(std::span<const int> pods, std::vector<int>& gaps) {
  return pods.empty() || std::ranges::any_of(gaps, [&](int& gap) {
           const bool fits = (gap -= pods.front()) >= 0 && Pack(pods.subspan(1), gaps);
           gap += pods.front();
           return fits;
         });
}

// The moves that empty those GPUs, one bit for each, if any do.
std::optional<int> MovesToEmpty(const Tenths& gpus, unsigned emptied) {
  std::vector<int> moved;
  std::vector<int> gaps;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    int gap = 10;
    for (const int pod : gpus[gpu]) gap -= std::abs(pod);
    (emptied >> gpu & 1) != 0 ? void(moved.insert(moved.end(), gpus[gpu].begin(), gpus[gpu].end()))
                              : gaps.push_back(gap);
  }
  const bool allowed = std::ranges::all_of(moved, [](int pod) { return pod > 0; });
  return allowed && Pack(moved, gaps) ? std::optional(static_cast<int>(moved.size())) : std::nullopt;
}

TEST(MovesTest, AreAsFewAsBruteForceFinds) {
  std::mt19937 random(1);
  int with_moves = 0;
  for (int round = 0; round < 150; ++round) {
    Tenths gpus(2 + random() % 5);
    for (std::vector<int>& pods : gpus) {
      for (int left = 10, count = 1 + static_cast<int>(random() % 3); count > 0 && left > 1; --count) {
        const int size = 1 + static_cast<int>(random() % std::min(left - 1, 6));
        left -= size;
        pods.push_back(random() % 8 == 0 ? -size : size);
      }
    }
    SCOPED_TRACE(::testing::PrintToString(gpus));
    std::pair<int, int> most_freed;  // GPUs, negated, and moves.
    int for_one = 0;
    for (unsigned emptied = 1; emptied < 1U << gpus.size(); ++emptied) {
      const std::optional<int> moves = MovesToEmpty(gpus, emptied);
      if (moves) most_freed = std::min(most_freed, {-std::popcount(emptied), *moves});
      if (moves && (for_one == 0 || *moves < for_one)) for_one = *moves;
    }
    Books books;
    Fill(books, gpus);
    const std::uint64_t revision = books.cluster.ledger.revision();
    const Defragmentation all = PlanDefragmentation(books.cluster, 100, books.packer, books.now);
    EXPECT_EQ(std::pair(-all.gpus_freed, static_cast<int>(all.moves.size())), most_freed);
    EXPECT_EQ(books.cluster.ledger.revision(), revision);
    const std::optional<Plan> one =
        PlanMoves(books.cluster, {books.Anywhere(books.Add(MakePod("whole").WholeGpus(1)))}, 1, 16, {},
                  books.packer, books.now);
    EXPECT_EQ(one ? std::ssize(one->victims) : 0, for_one);
    with_moves += for_one > 0 ? 1 : 0;
  }
  EXPECT_GT(with_moves, 75);
}

// Whether a whole GPU is freed by moving `small` in beside a pod that stays.
bool IsMoved(MakePod small, const std::function<void(Books&)>& prepare = {},
             MakePod waiting = MakePod("whole").WholeGpus(1)) {
  Books books;
  books.settings.defrag.enabled = true;
  Fill(books, {{-5}, {}});
  books.Add(InGroup(std::move(small), "n1", "n1").Label("app", "small"));
  if (prepare) prepare(books);
  return PlanMoves(books.cluster, {books.Anywhere(books.Add(std::move(waiting)))}, 1, 16, {}, books.packer,
                   books.now)
      .has_value();
}

TEST(MovesTest, AreOnlyOfPodsThatMayBeMoved) {
  const auto small = [] { return Sharer("small", "0.3").ReplicaOf("set"); };
  const auto in_queue = [](std::string_view spec) {
    return [spec](Books& books) { books.AddQueue("default", spec); };
  };
  const auto under_budget = [](int allowed) {
    return [allowed](Books& books) {
      books.cluster.Observe(std::make_shared<const DisruptionBudget>(ReadDisruptionBudget(
          JsonDocument(JsonOf(fmt::format("{{metadata: {{name: b, namespace: default}}, spec: "
                                          "{{maxUnavailable: 1, selector: {{matchLabels: {{app: small}}}}}}, "
                                          "status: {{disruptionsAllowed: {}}}}}",
                                          allowed)))
              .root())));
    };
  };
  EXPECT_TRUE(IsMoved(small()));
  EXPECT_TRUE(IsMoved(Sharer("small", "0.3").ReplicaOf("set", "StatefulSet")));
  EXPECT_FALSE(IsMoved(Sharer("small", "0.3").ReplicaOf("set", "DaemonSet")));
  EXPECT_FALSE(IsMoved(Sharer("small", "0.3")));
  EXPECT_FALSE(IsMoved(small().Annotate("allot.gpu/preemptible", "false")));
  EXPECT_FALSE(IsMoved(small().Gang("job", 2)));
  EXPECT_FALSE(IsMoved(small().Priority(1)));
  EXPECT_FALSE(IsMoved(small().HostPort()));
  EXPECT_FALSE(IsMoved(
      small().Merge(R"({"spec":{"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"c"}}]}})")));
  EXPECT_FALSE(IsMoved(small().Merge(R"({"spec":{"nodeSelector":{"kubernetes.io/hostname":"n1"}}})")));
  EXPECT_FALSE(
      IsMoved(small(), {}, MakePod("whole").WholeGpus(1).Merge(R"({"spec":{"preemptionPolicy":"Never"}})")));
  EXPECT_TRUE(IsMoved(small(), under_budget(1)));
  EXPECT_FALSE(IsMoved(small(), under_budget(0)));
  EXPECT_FALSE(IsMoved(small().Merge(R"({"metadata":{"creationTimestamp":"2026-08-01T09:59:00Z"}})"),
                       in_queue(R"({"minRuntime":"2m"})")));
  EXPECT_FALSE(IsMoved(small(), in_queue(R"({"reclaimable":false})")));
  // The replacement must be able to start while the pod is still terminating.
  EXPECT_TRUE(IsMoved(small(), in_queue(R"({"limit":{"gpu":"2.1"}})")));
  EXPECT_FALSE(IsMoved(small(), in_queue(R"({"limit":{"gpu":"2"}})")));
}

TEST(MovesTest, MakeRoomForAGangInOneRack) {
  Books books;
  Fill(books, {{1}, {-3}, {2}, {1, 1}});
  for (int i = 0; i < 4; ++i)
    books.Add(NodeSpec{fmt::format("n{}", i)},
              fmt::format(R"({{"metadata":{{"labels":{{"rack":"r{}"}}}}}})", i / 2));
  std::vector<PendingPod> members;
  for (const char* name : {"a", "b"})
    members.push_back(books.Anywhere(books.Add(
        MakePod(name).WholeGpus(1).Gang("job", 2).Annotate("allot.gpu/topology-required", "rack"))));
  const std::optional<Plan> plan = PlanMoves(books.cluster, members, 2, 16, {}, books.packer, books.now);
  ASSERT_TRUE(plan);
  EXPECT_THAT((std::array{plan->places[0].node, plan->places[1].node}), UnorderedElementsAre("n2", "n3"));
  EXPECT_EQ(plan->victims.size(), 3);
}

TEST(MovesTest, CountAgainstTheRateLimitForAnHour) {
  Books books;
  MoveLog log(3);
  log.Note(books.now);
  EXPECT_EQ(log.Allowance(books.now + 59min), 2);
  EXPECT_EQ(log.Allowance(books.now + 59min, 5), 0);
  EXPECT_EQ(log.Allowance(books.now + 60min), 3);
}

}  // namespace
}  // namespace allot::test
