#include "operator/placement/packing.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "operator/backends/vgpu/dialect.h"
#include "operator/placement/place.h"
#include "operator/placement/request_mix.h"

namespace allot {
namespace {

constexpr std::int64_t kCardMib = 16000;

struct MakePod : Pod {
  MakePod& Shares(Share share, Backend backend = kReservationBackend, int count = 1, int cores = 0) {
    request.backend = backend;
    request.asks.push_back(
        {.position = static_cast<int>(request.asks.size()), .count = count, .memory = share, .cores = cores});
    return *this;
  }
  MakePod& Percent(int percent) { return Shares(Share::Fraction(percent * kMillion / 100)); }
  MakePod& Gpus(std::int64_t gpus) {
    requests.gpus = gpus;
    return *this;
  }
  MakePod& Cpus(std::int64_t cpus) {
    requests.cpu_milli = cpus * 1000;
    return *this;
  }
  MakePod& Only(const std::string& model) {
    wishes.models.allowed = {model};
    return *this;
  }
  MakePod& By(Policy policy) {
    wishes.node_policy = request.gpu_policy = policy;
    return *this;
  }

  [[nodiscard]] PodPtr Build(int uid = 0) const {
    auto pod = std::make_shared<Pod>(static_cast<const Pod&>(*this));
    pod->meta.uid = std::to_string(uid);
    pod->scheduling = std::make_shared<const Scheduling>(wishes);
    if (!request.asks.empty()) pod->sharing = std::make_shared<const Sharing>(Sharing{.request = request});
    return pod;
  }

  GpuRequest request;
  Scheduling wishes;
};

Node MakeNode(const std::string& name, int gpus, Backend backend = kReservationBackend,
              const std::string& model = "t4") {
  Node node{.meta = {.name = name},
            .allocatable = {.cpu_milli = 64'000},
            .pod_slots = 110,
            .backend = backend,
            .typical = {.model = model, .mib = kCardMib}};
  if (backend->uses_groups) node.allocatable.gpus = gpus;
  for (int i = 0; i < gpus && !backend->uses_groups; ++i) {
    node.devices.push_back({.uuid = name + "-" + std::to_string(i),
                            .model = model,
                            .mib = kCardMib,
                            .slots = 4,
                            .rounding = Device::Rounding::kPlugin});
  }
  return node;
}

class PackingTest : public testing::Test {
 protected:
  void Add(Node node) { cluster_.Observe(std::make_shared<const Node>(std::move(node))); }
  [[nodiscard]] PendingPod Anywhere(PodPtr pod) const {
    return {std::move(pod), std::make_shared<const NodeSet>(NodeSet::All(cluster_.ledger))};
  }
  void Teach(const MakePod& pod, int times) {
    for (const PodPtr built = pod.Build(); times > 0; --times) packer_.Learn(*built);
  }
  void Seat(const MakePod& pod, const std::string& node, const std::vector<std::string>& groups = {}) {
    cluster_.ledger.Hold(
        {pod.Build(++uid_), node, Stage::kHeld,
         groups.empty() ? std::vector<Grant>() : GrantGroups(pod.request.asks.front(), groups)});
  }
  Booking Place(const MakePod& pod) {
    const PodPtr built = pod.Build(++uid_);
    packer_.Learn(*built);
    const Booking booking = PlacePod(cluster_, Anywhere(built), packer_).value();
    cluster_.ledger.Hold(booking);
    return booking;
  }
  std::size_t GpusTakenBy(const MakePod& pod, int times) {
    std::set<std::string> gpus;
    while (times-- > 0) gpus.insert(Place(pod).grants.at(0).device);
    return gpus.size();
  }

  Cluster cluster_{Settings()};
  Packer packer_{Policy::kFragmentation};
  int uid_ = 0;
};

TEST_F(PackingTest, HalvesPairUpBeforeAndAfterTheMixIsKnown) {
  for (int i = 0; i < 16; ++i) Add(MakeNode(std::to_string(i), 8));
  EXPECT_EQ(GpusTakenBy(MakePod().Percent(50), 2), 1);
  EXPECT_EQ(GpusTakenBy(MakePod().Percent(50), 64), 32);
  EXPECT_EQ(GpusTakenBy(MakePod().Percent(50).Cpus(2), 64), 32);
}

TEST_F(PackingTest, RequestsInMibPairUpOnVgpuDriver) {
  for (int i = 0; i < 16; ++i) Add(MakeNode(std::to_string(i), 4, kHamiBackend));
  EXPECT_EQ(GpusTakenBy(MakePod().Shares(Share::Mib(kCardMib / 2), kHamiBackend), 64), 32);
}

TEST_F(PackingTest, LeavesTheGapThatTheCommonPodFills) {
  Add(MakeNode("a", 2));
  Seat(MakePod().Percent(50), "a", {"half-free"});
  Seat(MakePod().Percent(30), "a", {"mostly-free"});
  Teach(MakePod().Percent(50), 100);
  EXPECT_EQ(Place(MakePod().Percent(20)).grants.at(0).device, "mostly-free");
}

TEST_F(PackingTest, TakesTheTightestGapWhileLittleIsKnown) {
  Add(MakeNode("a", 2));
  Seat(MakePod().Percent(50), "a", {"half-free"});
  Seat(MakePod().Percent(30), "a", {"mostly-free"});
  Teach(MakePod().Percent(50), 5);
  EXPECT_EQ(Place(MakePod().Percent(20)).grants.at(0).device, "half-free");
}

TEST_F(PackingTest, APodsOwnPolicyWins) {
  Add(MakeNode("a", 2));
  Add(MakeNode("b", 2));
  Seat(MakePod().Percent(50), "a", {"half-free"});
  Seat(MakePod().Percent(30), "a", {"mostly-free"});
  Teach(MakePod().Percent(50), 100);
  EXPECT_EQ(Place(MakePod().Percent(20).By(Policy::kBinpack)).grants.at(0).device, "half-free");
  EXPECT_EQ(Place(MakePod().Percent(20).By(Policy::kSpread)).node, "b");
}

TEST_F(PackingTest, PodsWithoutGpusLeaveTheCpuThatGpusNeed) {
  Add(MakeNode("needs-its-cpu", 4));
  Add(MakeNode("cpu-to-spare", 4));
  Seat(MakePod().Gpus(2).Cpus(32), "needs-its-cpu");
  Seat(MakePod().Gpus(1), "cpu-to-spare");
  Teach(MakePod().Gpus(1).Cpus(16), 100);
  EXPECT_EQ(Place(MakePod().Cpus(16)).node, "cpu-to-spare");
}

TEST_F(PackingTest, KeepsAModelForThePodsThatNeedIt) {
  Add(MakeNode("wanted", 2, kReservationBackend, "a100"));
  Add(MakeNode("other", 8));
  Teach(MakePod().Gpus(1).Only("a100"), 50);
  EXPECT_EQ(Place(MakePod().Gpus(1)).node, "other");
}

TEST_F(PackingTest, KeepsRoomForPodsOfSeveralGpus) {
  Add(MakeNode("four", 4));
  Add(MakeNode("five", 5));
  Teach(MakePod().Gpus(4), 50);
  EXPECT_EQ(Place(MakePod().Gpus(1)).node, "five");
}

class RandomPackingTest : public PackingTest, public testing::WithParamInterface<int> {
 protected:
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  Backend AnyBackend() { return Below(2) == 0 ? kReservationBackend : kHamiBackend; }

  Node AnyNode(const std::string& name) {
    Node node = MakeNode(name, Below(6), AnyBackend(), Below(2) == 0 ? "t4" : "a100");
    node.typical.mib = Below(3) * kCardMib;
    if (!node.devices.empty() && Below(3) == 0) node.devices.back().mib *= 2;
    if (!node.devices.empty() && Below(5) == 0) node.devices.front().healthy = false;
    return node;
  }

  MakePod AnyPod() {
    MakePod pod = MakePod().Cpus(Below(4) * 5);
    if (Below(5) == 0) pod.Only("a100");
    if (Below(8) == 0) pod.By(Below(2) == 0 ? Policy::kBinpack : Policy::kSpread);
    if (Below(4) == 0) return pod.Gpus(Below(3));
    const Backend backend = AnyBackend();
    do {
      const Share share =
          Below(2) == 0 ? Share::Mib(1 + Below(20'000)) : Share::Fraction(kMillion / (1 + Below(9)));
      pod.Shares(share, backend, Below(6) == 0 ? 2 : 1, !backend->uses_groups ? Below(3) * 50 : 0);
    } while (!backend->uses_groups && Below(6) == 0);
    return pod;
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(RandomPackingTest, SkippingNodesByTheirFloorLosesNoBetterPlace) {
  for (int i = 0; i < 30; ++i) Add(AnyNode(std::to_string(i)));
  for (int uid = 1; uid <= 600; ++uid) {
    const PodPtr pod = AnyPod().Build(uid);
    packer_.Learn(*pod);
    const std::optional<Booking> quick = PlacePod(cluster_, Anywhere(pod), packer_);
    const auto refused = PlaceOrRefuse(cluster_, Anywhere(pod), packer_);
    ASSERT_EQ(refused.has_value(), quick.has_value()) << "pod " << uid;
    const std::span<const Floor> floors = packer_.CostFloors(cluster_.ledger, *pod);
    const auto check_floor = [&](const NodeBook& book, Reason reason, double cost) {
      if (reason == Reason::kFits)
        EXPECT_LE(floors[book.index].cost, cost + 1e-6) << "pod " << uid << " on " << book.name;
      if (!refused)
        EXPECT_EQ(TextOf(refused.error()[book.index]), TextOf(reason))
            << "pod " << uid << " on " << book.name;
    };
    const std::optional<Booking> thorough =
        PlacePod(cluster_, Anywhere(pod), packer_, When::kNow, check_floor);
    ASSERT_EQ(quick.has_value(), thorough.has_value()) << "pod " << uid;
    if (quick) cluster_.ledger.Hold(*quick);
    cluster_.ledger.Release(std::to_string(Below(2 * uid)));
    if (Below(100) == 0) Add(AnyNode(std::to_string(Below(35))));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPackingTest, testing::Range(0, 20));

TEST(RequestMixTest, OldArrivalsFade) {
  RequestMix mix;
  const PodPtr before = MakePod().Gpus(1).Build();
  const PodPtr lately = MakePod().Gpus(2).Build();
  for (int i = 0; i < 4 * RequestMix::kHalfLife; ++i) mix.Add(*before);
  for (int i = 0; i < 2 * RequestMix::kHalfLife; ++i) mix.Add(*lately);
  EXPECT_EQ(mix.Shapes().front().count, 2);
}

TEST(RequestMixTest, EndlessVarietyNeitherGrowsItNorDisplacesTheCommonShape) {
  RequestMix mix;
  for (int i = 1; i < 3000; ++i) {
    mix.Add(*MakePod().Shares(Share::Mib(i)).Build());
    if (i % 10 == 0) mix.Add(*MakePod().Gpus(8).Build());
  }
  EXPECT_EQ(mix.Shapes().size(), RequestMix::kMostShapes);
  EXPECT_EQ(mix.Shapes().front().count, 8);
}

}  // namespace
}  // namespace allot
