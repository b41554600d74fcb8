#include "operator/agent/conduct.h"

#include "operator/agent/host.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

TEST(HostTest, FindsThePodInEachKindOfCgroupPath) {
  const std::string uid = "5b322aea-a116-40f6-ab4b-0123456789ab";
  const std::pair<std::string, std::string> cases[] = {
      {"0::/kubepods/burstable/pod" + uid + "/4f2c\n", uid},
      {"0::/kubepods.slice/kubepods-pod5b322aea_a116_40f6_ab4b_0123456789ab.slice/crio-4f2c.scope\n", uid},
      {"0::/../../kubepods-besteffort-pod5b322aea_a116_40f6_ab4b_0123456789ab.slice/"
       "cri-containerd-4f.scope\n",
       uid},
      {"12:pids:/kubepods/pod" + uid + "/4f2c\n0::/\n", uid},
      {"0::/kubepods/pod" + uid + "/4f2c/pod00000000-0000-0000-0000-000000000000\n", uid},
      {"0::/kubepods/pod8a7c1e52a903bd4f689a41d25e8b60c7/4f2c8a7c1e\n", ""},  // A static pod.
      {"0::/system.slice/podman.service\n", ""},
      {"", ""}};
  for (const auto& [cgroups, pod] : cases) EXPECT_EQ(PodInCgroups(cgroups), pod) << cgroups;
}

MakePod HalfOfGpuA() { return InGroup(Sharer("p", "0.5"), "n", "g").Annotate("allot.gpu/devices", "GPU-a"); }

// After ten minutes of the same samples.
std::vector<std::string> MisusesAfter(const std::vector<GpuSample>& samples, MakePod made = HalfOfGpuA(),
                                      std::int64_t told_mib = 0) {
  const PodPtr pod = Books().Add(made.Phase("Running"));
  const std::vector<GpuFacts> gpus{{"GPU-a", "T4", 1000}, {"GPU-b", "T4", 1000}};
  const Entitlements entitlements({}, gpus);
  Conduct conduct{Instant()};
  for (Instant now; now <= Instant(10min); now += 5s)
    conduct.Take({pod->meta, *pod, 10min, told_mib}, {samples, entitlements, now});
  std::vector<std::string> kinds;
  for (const Misuse& misuse : conduct.Misuses()) kinds.emplace_back(NameOf(misuse.kind));
  return kinds;
}

TEST(ConductTest, WhatWasNotMeasuredIsNoMisuse) {
  const auto on = [](const char* uuid, std::vector<ProcessSample> processes, int percent = 0) {
    return GpuSample{
        .uuid = uuid, .listed = true, .timed = true, .processes = std::move(processes), .percent = percent};
  };
  const ProcessSample resting{"p", 100};
  const struct {
    const char* name;
    std::vector<GpuSample> samples;
    std::vector<std::string> misuses;
  } cases[] = {
      {"it rests", {on("GPU-a", {resting})}, {"idle"}},
      {"it has no process", {on("GPU-a", {})}, {"idle"}},
      {"only its neighbour works", {on("GPU-a", {resting, {"q", 100, 90, true}}, 90)}, {"idle"}},
      {"unknown work on another GPU",
       {on("GPU-a", {resting}), on("GPU-b", {{"", 0, 90, true}}, 90)},
       {"idle"}},
      {"it only decodes video", {on("GPU-a", {{"p", 100, 0, true}})}, {}},
      {"work of a process that has ended", {on("GPU-a", {resting, {"", 0, 5, true}})}, {}},
      {"work of no process", {on("GPU-a", {resting}, 30)}, {}},
      {"use is not told by process", {{.uuid = "GPU-a", .listed = true, .percent = 0}}, {}},
      {"its GPU is not seen", {on("GPU-b", {})}, {}},
      {"no GPU is seen", {}, {}},
      {"two processes pass the share", {on("GPU-a", {{"p", 300, 9, true}, {"p", 201}})}, {"overuse"}},
      {"one's memory is unknown", {on("GPU-a", {{"p", 900, 9, true}, {"p", std::nullopt}})}, {}},
      {"the list is incomplete", {{.uuid = "GPU-a", .timed = true, .processes = {{"p", 900}}}}, {}},
  };
  for (const auto& [name, samples, misuses] : cases) EXPECT_EQ(MisusesAfter(samples), misuses) << name;
}

TEST(ConductTest, APodOfWholeGpusIsNotIdleWhileAGpuDoesNotAnswer) {
  const GpuSample quiet{.uuid = "GPU-a", .listed = true, .timed = true, .percent = 0};
  const MakePod whole = MakePod("p").WholeGpus(1).OnNode("n");
  EXPECT_THAT(MisusesAfter({quiet}, whole), ElementsAre("idle"));
  EXPECT_THAT(MisusesAfter({quiet, GpuSample()}, whole), IsEmpty());
}

TEST(ConductTest, TheShareIsWhatThePodWasToldAndACapMayMissEachProcesssContext) {
  const auto using_mib = [](std::int64_t first, std::int64_t second) {
    return std::vector<GpuSample>{
        {.uuid = "GPU-a", .listed = true, .processes = {{"p", first}, {"p", second}}}};
  };
  EXPECT_THAT(MisusesAfter(using_mib(400, 50), HalfOfGpuA(), 450), IsEmpty());
  EXPECT_THAT(MisusesAfter(using_mib(400, 51), HalfOfGpuA(), 450), ElementsAre("overuse"));
  const MakePod capped = HalfOfGpuA()
                             .Annotate("allot.gpu/enforce", "true")
                             .MergeContainer(R"({"env":[{"name":"NVIDIA_GPU_MEMORY_LIMIT"}]})");
  EXPECT_THAT(MisusesAfter(using_mib(500, 2 * kContextMib), capped), IsEmpty());
  EXPECT_THAT(MisusesAfter(using_mib(501, 2 * kContextMib), capped), ElementsAre("overuse"));
}

}  // namespace
}  // namespace allot::test
