#include "operator/codec/topology_codec.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

std::string Said(const Topology& topology) { return topology.required + "|" + topology.preferred; }

TEST(TopologyTest, IsReadInEveryDialect) {
  const auto of_pod = [](std::string_view annotations, std::string_view selector = "{}") {
    return Said(
        ReadTopology(JsonDocument(JsonOf(annotations)).root(), JsonDocument(JsonOf(selector)).root()));
  };
  const auto of_group = [](std::string_view spec) {
    return Said(ReadGroupTopology(JsonDocument(JsonOf(spec)).root()));
  };
  EXPECT_EQ(of_pod("{allot.gpu/topology-required: ' zone ', allot.gpu/topology-preferred: rack}"),
            "zone|rack");
  EXPECT_EQ(of_pod("{kai.scheduler/topology: t, kai.scheduler/topology-preferred-placement: rack}"), "|rack");
  EXPECT_EQ(of_pod("{volcano.sh/network-topology-highest-tier: '2'}"), "tier 2|tier 1");
  EXPECT_EQ(of_pod("{kueue.x-k8s.io/podset-required-topology: rack}"), "rack|");
  EXPECT_EQ(of_pod("{kueue.x-k8s.io/podset-required-topology: rack}", "{rack: a}"), "|");
  EXPECT_EQ(of_pod("{kueue.x-k8s.io/podset-preferred-topology: rack}", "{kubernetes.io/hostname: n}"), "|");
  EXPECT_EQ(
      of_group(
          "{topologyConstraint: {topology: t, requiredTopologyLevel: zone, preferredTopologyLevel: rack}}"),
      "zone|rack");
  EXPECT_EQ(of_group("{networkTopology: {highestTierName: spine}}"), "tier spine|tier 1");
  EXPECT_EQ(of_group("{networkTopology: {mode: soft, highestTierAllowed: 2}}"), "|tier 1");
  EXPECT_EQ(of_group("{schedulingConstraints: {topology: [{key: rack}]}}"), "rack|");
  EXPECT_EQ(of_group("{minMember: 2}"), "|");
}

// The last digits of the GPUs that the pod gets on a HAMi node of four.
std::string GpusFor(MakePod pod, std::string_view key, const std::string& value) {
  Books books;
  books.Add(NodeSpec{"n", 4, "hami"}, AnnotationPatch(key, value));
  const std::optional<Booking> place =
      PlacePod(books.cluster, books.Anywhere(books.Add(std::move(pod))), books.packer);
  std::string digits;
  for (const Grant& grant : place.value().grants) digits += grant.device.back();
  std::ranges::sort(digits);
  return digits;
}

MakePod Shares(std::string_view count, std::string_view policy = "binpack") {
  return OnHami("p", "1000").Limit("nvidia.com/gpu", count).Annotate("hami.io/gpu-scheduler-policy", policy);
}

TEST(TopologyTest, APodsGpusAreTheBestLinkedSet) {
  const std::string inventory = JsonOf(R"(gpus:
    - {uuid: GPU-n-0, links: [X, PIX, SYS, NV1]}
    - {uuid: GPU-n-1, links: [PIX, X, SYS, NV4]}
    - {uuid: GPU-n-2, links: [SYS, SYS, X, PHB]}
    - {uuid: GPU-n-3, links: [NV1, NV4, PHB, X]})");
  EXPECT_EQ(GpusFor(Shares("2"), "allot.gpu/inventory", inventory), "13");
  EXPECT_EQ(GpusFor(Shares("3"), "allot.gpu/inventory", inventory), "013");
  EXPECT_EQ(GpusFor(Shares("1"), "allot.gpu/inventory", inventory), "0");
  EXPECT_EQ(GpusFor(Shares("1", "topology-aware"), "allot.gpu/inventory", inventory), "2");

  const std::string scores = JsonOf(R"([{uuid: GPU-n-0, score: {GPU-n-1: 10, GPU-n-2: 220, GPU-n-3: 10}},
    {uuid: GPU-n-1, score: {GPU-n-0: 10, GPU-n-2: 10, GPU-n-3: 50}}, {uuid: GPU-n-2, score: {GPU-n-0: 220, GPU-n-1: 10, GPU-n-3: 10}},
    {uuid: GPU-n-3, score: {GPU-n-0: 10, GPU-n-1: 50, GPU-n-2: 10}}])");
  EXPECT_EQ(GpusFor(Shares("2", "topology-aware"), "hami.io/node-nvidia-score", scores), "02");
  EXPECT_EQ(GpusFor(Shares("2"), "hami.io/node-nvidia-score", "[{"), "01");
}

TEST(TopologyTest, WithoutLinksNumaNodesDecide) {
  constexpr std::string_view kKey = "hami.io/node-nvidia-register";
  const std::string gpus =
      "GPU-n-0,10,16000,100,NVIDIA-T4,1,true:GPU-n-1,10,24000,100,NVIDIA-T4,0,true:"
      "GPU-n-2,10,8000,100,NVIDIA-T4,2,true:GPU-n-3,10,24000,100,NVIDIA-T4,1,true:";
  EXPECT_EQ(GpusFor(Shares("2"), kKey, gpus), "03");
  EXPECT_EQ(GpusFor(Shares("1", "numa,binpack"), kKey, gpus), "1");
  EXPECT_EQ(GpusFor(Shares("1", "binpack,numa"), kKey, gpus), "2");
}

}  // namespace
}  // namespace allot::test
