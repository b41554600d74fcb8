#include <dlfcn.h>

#include "crds/bind_request_codec.h"
#include "operator/agent/reserve.h"
#include "operator/backends/vgpu/dialect.h"
#include "operator/backends/vgpu/wire.h"
#include "operator/codec/plan_codec.h"
#include "operator/codec/settings_file.h"
#include "operator/codec/writes.h"
#include "reconcilers/reservation/reservations.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

TEST(QuantityTest, IsExactAndSaturates) {
  const std::pair<const char*, std::optional<std::int64_t>> cases[] = {
      {"1", 1000},         {"100m", 100},           {"0.0001", 1},
      {"1Ki", 1'024'000},  {"1e3", 1'000'000},      {"-2", -2000},
      {"1500u", 2},        {"8Ei", kMaxAmount},     {"1e99", kMaxAmount},
      {"", std::nullopt},  {"1.2.3", std::nullopt}, {"1e", std::nullopt},
      {"1K", std::nullopt}};
  for (const auto& [text, amount] : cases)
    EXPECT_EQ(ParseQuantity(text, Scale::kThousandths), amount) << text;
}

TEST(VgpuWireTest, ReadsAllFiveRegistrationForms) {
  for (
      const char* text :
      {"GPU-aa,10,24576,NVIDIA-Tesla T9,true:", "GPU-aa,10,24576,NVIDIA-NVIDIA Tesla T9,true,hami-core:",
       "GPU-aa,10,24576,100,NVIDIA-Tesla T9,0,true:",
       "GPU-aa,10,24576,100,NVIDIA-Tesla T9,0,true,1,hami-core:",
       R"([{"id":"GPU-aa","count":10,"devmem":24576,"devcore":100,"type":"NVIDIA Tesla T9","health":true,"other":1}])"}) {
    const Registration read = ParseRegistration(text, kHamiBackend, {});
    EXPECT_THAT(read.problems, IsEmpty());
    EXPECT_THAT(read.devices, ElementsAre(Device{.uuid = "GPU-aa",
                                                 .model = "tesla-t9",
                                                 .mib = 24576,
                                                 .slots = 10,
                                                 .rounding = Device::Rounding::kPlugin}))
        << text;
  }
  EXPECT_FALSE(ParseRegistration(R"([{"id":"GPU-aa","count":1,"devmem":1,"devcore":100}])", kHamiBackend, {})
                   .devices.at(0)
                   .healthy);
  EXPECT_EQ(
      ParseRegistration("GPU-aa,10,2457,NVIDIA-X,true:", kVolcanoBackend, {.volcano = {.memory_factor = 10}})
          .devices.at(0)
          .mib,
      24570);
}

TEST(VgpuWireTest, WritesDeviceListsByteForByte) {
  const std::vector<Grant> two{{"GPU-aa", 0, ContainerKind::kApp, Share::Mib(2048), 25},
                               {"GPU-bb", 0, ContainerKind::kApp, Share::Mib(2048), 25}};
  const std::vector<Grant> third{{"GPU-aa", 2, ContainerKind::kApp, Share::Mib(2048), 25}};
  const auto format = [](const std::vector<Grant>& grants, Backend plugin, int inits, int apps,
                         const Settings& settings = {}) {
    return FormatDeviceList(
        grants, {.request = {.backend = plugin}, .init_containers = inits, .app_containers = apps}, settings);
  };
  EXPECT_EQ(format(two, kVolcanoBackend, 0, 1), "GPU-aa,NVIDIA,2048,25:GPU-bb,NVIDIA,2048,25:");
  EXPECT_EQ(format(two, kHamiBackend, 0, 1), "GPU-aa,NVIDIA,2048,25:GPU-bb,NVIDIA,2048,25:;");
  EXPECT_EQ(format(third, kVolcanoBackend, 1, 2), ";GPU-aa,NVIDIA,2048,25:");
  EXPECT_EQ(format(third, kHamiBackend, 1, 2), ";;GPU-aa,NVIDIA,2048,25:;");
  EXPECT_EQ(format(third, kVolcanoBackend, 1, 2, {.volcano = {.memory_factor = 4}}),
            ";GPU-aa,NVIDIA,512,25:");
}

TEST(PodCodecTest, AResizeUnderWayCountsAtItsLargerSide) {
  const auto cpu = [](std::string_view wanted, std::string_view conditions) {
    const std::string status = fmt::format(
        R"({{"status":{{"conditions":{},"containerStatuses":[{{"name":"main","resources":{{"requests":{{"cpu":"2"}}}}}}]}}}})",
        conditions);
    return Books().Add(MakePod("p").Cpu(wanted).Merge(status))->requests.cpu_milli;
  };
  EXPECT_EQ(cpu("1", "[]"), 2000);
  EXPECT_EQ(cpu("3", "[]"), 3000);
  EXPECT_EQ(cpu("99", R"([{"type":"PodResizePending","reason":"Infeasible"}])"), 2000);
}

TEST(ReservationTest, IsNamedByKaisRule) {
  EXPECT_EQ(ReservationName("node-1", "g1"), "gpu-reservation-09e54cf062fba56e");
  EXPECT_EQ(ReservationName("node-1", "share-1"), ReservationName("node-2", "share-1"));
}

TEST(ReservationTest, FindsItsGpuThroughNvmlElseFromThePlugin) {
  void* library = dlopen(FAKE_NVML, RTLD_NOW);  // From here on it is found by its name alone.
  ASSERT_NE(library, nullptr);
  const auto discover = [](const char* nvml_gpus, const char* visible) {
    setenv("FAKE_NVML_GPUS", nvml_gpus, 1);
    setenv("NVIDIA_VISIBLE_DEVICES", visible, 1);
    const Result<GpuFacts> gpu = DiscoverGpu();
    return gpu ? fmt::format("{},{},{}", gpu->uuid, gpu->model, gpu->mib) : gpu.error();
  };
  EXPECT_EQ(discover("1", "void"), "GPU-from-nvml,Tesla T4,15360");
  EXPECT_EQ(discover("8", "nvidia.com/gpu=GPU-from-plugin"), "GPU-from-plugin,,0");
  EXPECT_THAT(discover("8", "all"), HasSubstr("NVML shows 8 GPUs, and NVIDIA_VISIBLE_DEVICES is \"all\""));
  dlclose(library);
}

TEST(ClusterPolicyTest, SaysHowItsReleaseInjects) {
  const struct {
    std::string version, cdi;
    Injection injection;
  } cases[] = {
      {"v25.3.4", R"({"enabled":false})", Injection::kUuid},
      {"v25.3.4", R"({"enabled":true})", Injection::kUuid},
      {"v25.3.4", R"({"enabled":true,"default":true})", Injection::kCdi},
      {"v25.10.0", "{}", Injection::kCdi},
      {"v25.10.0", R"({"enabled":false})", Injection::kUuid},
      {"v26.3.1", R"({"enabled":true,"nriPluginEnabled":true})", Injection::kNri},
      {"v26.3.1", R"({"enabled":false,"nriPluginEnabled":true})", Injection::kUuid},
      {"", R"({"enabled":true})", Injection::kCdi},
      {"", "{}", Injection::kUuid},
  };
  for (const auto& c : cases) {
    const JsonDocument policy(
        fmt::format(R"({{"metadata":{{"labels":{{"app.kubernetes.io/version":"{}"}}}},"spec":{{"cdi":{}}}}})",
                    c.version, c.cdi));
    EXPECT_EQ(ReadClusterPolicy(policy.root()).injection, c.injection) << c.version << c.cdi;
  }
}

TEST(ClusterPolicyTest, SaysThatItsToolkitCapsOnlyWhereThatIsSure) {
  const std::pair<std::string, bool> cases[] = {
      {"toolkit: {version: v1.20.1}", true},
      {"toolkit: {version: 1.21.0-ubi9}", true},
      {"toolkit: {version: v1.20.0}", false},
      {"toolkit: {version: 'sha256:1201'}", false},
      {"toolkit: {version: v1.20.1, enabled: false}", false},
      {"toolkit: {version: v1.20.1, env: [{name: NVIDIA_CONTAINER_RUNTIME_MODE, value: legacy}]}", false},
      {"toolkit: {version: v1.20.1}, cdi: {enabled: true}, devicePlugin: {version: v0.20.0}", false},
      {"toolkit: {version: v1.20.1}, cdi: {enabled: true}, devicePlugin: {version: v0.20.1}", true},
      {"", false}};
  for (const auto& [spec, caps] : cases)
    EXPECT_EQ(ReadClusterPolicy(JsonDocument(JsonOf("spec: {" + spec + "}")).root()).toolkit_caps, caps)
        << spec;
}

// As release 9886710 wrote it.
TEST(StoredPlanTest, IsReadAndWrittenInItsFirstFormat) {
  const std::string stored =
      R"({"places":[{"grants":[)"
      R"({"container":0,"cores":0,"device":"GPU-a","kind":0,"memoryMiB":600,"millionths":0},)"
      R"({"container":1,"cores":10,"device":"GPU-a","kind":1,"memoryMiB":0,"millionths":250000},)"
      R"({"container":2,"cores":0,"device":"GPU-b","kind":2,"memoryMiB":0,"millionths":500000}],)"
      R"("node":"n","pod":"default/p","uid":"p"}],)"
      R"("victims":[{"borrowed":true,"pod":"default/v","uid":"v","withGang":false}]})";
  Books books;
  const std::optional<Plan> plan = ReadPlan(
      stored, [&books](const std::string&, std::string_view uid) { return books.Add(Sharer(uid, "0.5")); });
  ASSERT_TRUE(plan);
  EXPECT_THAT(plan->places.at(0).grants, ElementsAre(testing::Field(&Grant::kind, ContainerKind::kInit),
                                                     testing::Field(&Grant::kind, ContainerKind::kSidecar),
                                                     testing::Field(&Grant::kind, ContainerKind::kApp)));
  EXPECT_EQ(plan->victims.at(0).cause, Victim::Cause::kBorrowed);
  EXPECT_EQ(PlanJson(*plan), stored);
}

TEST(BindRequestTest, PrefersKaisNewerListOfGroups) {
  EXPECT_THAT(ReadSelectedGroups(JsonDocument(R"({"selectedGPUGroups":["old"]})").root()),
              ElementsAre("old"));
  const JsonDocument both(
      R"({"selectedGPUGroups":["old"],"selectedFractionalGpuGroups":[{"id":"a"},{"id":"b"}]})");
  EXPECT_THAT(ReadSelectedGroups(both.root()), ElementsAre("a", "b"));
}

TEST(SettingsTest, AStatedInjectionWinsOverTheClusterPolicy) {
  const auto under_nri = [](std::string_view file) {
    return ParseSettings(file, "f", {})->InjectionUnder(Injection::kNri);
  };
  EXPECT_EQ(under_nri(""), Injection::kNri);
  EXPECT_EQ(under_nri("deviceInjection: auto\ncdi: false"), Injection::kNri);
  EXPECT_EQ(under_nri("cdi: true"), Injection::kCdi);
  EXPECT_EQ(under_nri("deviceInjection: uuid"), Injection::kUuid);
  EXPECT_THAT(ParseSettings("deviceInjection: uuid\ncdi: true", "f", {}).error(), HasSubstr("remove cdi"));
}

TEST(SettingsTest, FlagsOverrideTheFile) {
  const std::vector<std::string> overrides{"reservation.timeout=2m", "dra.drivers=a,b"};
  const Result<Settings> read = ParseSettings(
      "backend: hami\nruntimeClassName: \"\"\nreservation:\n  timeout: 5s\ngang:\n", "f", overrides);
  ASSERT_TRUE(read) << read.error();
  EXPECT_EQ(std::tuple(read->backend, read->runtime_class_name, read->reservation.timeout),
            std::tuple(Backend(kHamiBackend), "", 2min));
  EXPECT_THAT(read->dra.drivers, ElementsAre("a", "b"));
}

TEST(SettingsTest, AnErrorNamesTheKeyAndTheLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"cdi: true\nbakend: hami\n", "f: line 2: \"bakend\" is not a setting; did you mean backend?"},
      {"\nreservation:\n  timeout: 40\n",
       "f: line 3: reservation.timeout is \"40\": it must be a duration with a unit"},
      {"cdi: maybe\n", "f: line 1: cdi is \"maybe\": it must be one of true, false"},
      {"lease: 5s\n", "line 1: lease is a section"},
      {"cdi: true\ncdi: false\n", "line 2"},
      {"scheduler: kai\nbackend: hami\n", "with scheduler kai it must be reservation"},
  };
  for (const auto& [text, error] : cases) {
    const Result<Settings> read = ParseSettings(text, "f", {});
    EXPECT_THAT(read ? "" : read.error(), HasSubstr(error));
  }
}

}  // namespace
}  // namespace allot::test
