#include "webhooks/admission/admission.h"

#include "operator/backends/registry.h"
#include "operator/backends/vgpu/dialect.h"
#include "operator/base/digest.h"
#include "test/harness/support/object.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

struct Reviewed {
  std::string refusal;
  std::string warnings;
  std::string json;  // With the patch applied.

  [[nodiscard]] Object object() const { return Object(json); }
  [[nodiscard]] std::string Container(std::string_view member) const {
    return object()["spec"]["containers"].First()[member].Dump();
  }
};

Reviewed Mutate(const std::string& pod, const Settings& settings = {}, const PodDefaults& defaults = {}) {
  Admission admission(settings);
  admission.SetNamespace({.meta = {.name = "team"}, .defaults = defaults});
  const JsonDocument review(
      admission.Review("/mutate-pod", R"({"request":{"uid":"u","namespace":"team","object":)" + pod + "}}")
          ->body);
  const JsonView response = review["response"];
  EXPECT_EQ(response["uid"].View(), "u");
  return {response["status"]["message"].Str(), response["warnings"].Dump(),
          response["patch"] ? PatchJson(pod, *Base64Decode(response["patch"].View())) : pod};
}

Ask AskOf(const MakePod& pod, const Settings& settings = {}) {
  const Reviewed reviewed = Mutate(pod.Json(), settings);
  EXPECT_EQ(reviewed.refusal, "");
  return ReadPod(JsonDocument(reviewed.json).root(), settings).sharing->request.asks.at(0);
}

TEST(AdmissionTest, RefusesBadFractionsWithKeyValueAndRange) {
  for (const std::string value :
       {"NaN", "Inf", "0", "-0.5", "1.5", "half", "", "1.0000001", "1e-9", "0x0.8p0", "."}) {
    EXPECT_THAT(Mutate(MakePod("p").Fraction(value).Json()).refusal,
                HasSubstr("gpu-fraction is \"" + value + "\": it must be a number from 0.000001 to 1"));
  }
  EXPECT_THAT(Mutate(MakePod("p").Fraction("0,5").Json()).refusal, HasSubstr("with a decimal point"));
  EXPECT_THAT(Mutate(MakePod("p").Fraction("50%").Json()).refusal, HasSubstr("not a percentage"));
  EXPECT_THAT(Mutate(MakePod("p").Fraction("\"}\n\x1b[2J").Json()).refusal, HasSubstr(R"("\"}\x0a\x1b[2J")"));
}

// As a sidecar injector does. Called again, Allot sees the pod with that patch.
std::string WithProxyFirst(const std::string& pod) {
  return PatchJson(pod, R"([{"op":"add","path":"/spec/containers/0","value":{"name":"proxy"}}])");
}

TEST(AdmissionTest, TheGpuStaysWithTheAuthorsContainer) {
  const MakePod authored = MakePod("p").Fraction("0.5").Merge(
      R"({"metadata":{"managedFields":[{"fieldsV1":{"f:spec":{"f:containers":{"k:{\"name\":\"main\"}":{}}}}}]}})");
  const std::string injected_after = WithProxyFirst(Mutate(MakePod("p").Fraction("0.5").Json()).json);
  for (const std::string& pod : {injected_after, WithProxyFirst(authored.Json())}) {
    const Reviewed reviewed = Mutate(pod);
    EXPECT_THAT(reviewed.Container("env"), testing::Not(HasSubstr("NVIDIA_VISIBLE_DEVICES")));
    EXPECT_THAT(reviewed.json, HasSubstr("NVIDIA_VISIBLE_DEVICES"));
    EXPECT_EQ(ReadPod(JsonDocument(reviewed.json).root(), {}).sharing->container, "main");
  }
}

TEST(AdmissionTest, UnderNriAddsNoClassAndTakesNoDevicesFromTheAuthor) {
  const Settings nri{.device_injection = Injection::kNri};
  const Reviewed reviewed =
      Mutate(MakePod("p").Fraction("0.5").Annotate("nvidia.cdi.k8s.io/pod", "all").Json(), nri);
  EXPECT_FALSE(reviewed.object()["spec"]["runtimeClassName"]);
  EXPECT_FALSE(reviewed.object().Annotation("nvidia.cdi.k8s.io/pod"));
  const auto named = [&nri](std::size_t length) {
    const std::string name(length, 'c');
    return Mutate(
        MakePod("p").Fraction("0.5").Container(name).Annotate("gpu-fraction-container-name", name).Json(),
        nri);
  };
  EXPECT_EQ(named(53).refusal, "");
  EXPECT_THAT(named(54).refusal, HasSubstr("the most is 53 characters"));
}

TEST(AdmissionTest, APodMayBeStricterThanItsNamespaceButNotLessSo) {
  const struct {
    std::string key, own, of_namespace;
    bool setting;
    std::string outcome;  // The annotation that it ends up with, or a part of the refusal.
  } cases[] = {
      {"enforce", "", "", false, ""},
      {"enforce", "true", "false", false, "true"},
      {"enforce", "", "true", false, "true"},
      {"enforce", "", "", true, "true"},
      {"enforce", "", "false", true, ""},
      {"enforce", "false", "true", false, "every share in this namespace is enforced"},
      {"enforce", "false", "", true, "every share in this cluster is enforced"},
      {"enforce", "True", "", false, R"(on the pod is "True": it must be "true" or "false")"},
      {"enforce", "", "yes", false, R"(on the namespace is "yes")"},
      {"idle-timeout", "", "2h", false, "2h"},
      {"idle-timeout", "90m", "2h", false, "90m"},
      {"idle-timeout", "121m", "2h", false, R"(it may be at most "2h")"},
      {"idle-timeout", "30", "", false, "from 1m to 8760h with a unit"},
      {"idle-timeout", "0s", "2h", false, "from 1m to 8760h with a unit"},
  };
  for (const auto& [key, own, of_namespace, setting, outcome] : cases) {
    MakePod pod = MakePod("p").Fraction("0.5");
    if (!own.empty()) pod.Annotate("allot.gpu/" + key, own);
    PodDefaults defaults;
    (key == "enforce" ? defaults.enforce : defaults.idle_timeout) = of_namespace;
    const Reviewed reviewed = Mutate(pod.Json(), {.enforce = setting}, defaults);
    SCOPED_TRACE(fmt::format("{} {} {}", key, own, of_namespace));
    if (outcome.find(' ') != std::string::npos) {
      EXPECT_THAT(reviewed.refusal, HasSubstr(outcome));
      continue;
    }
    EXPECT_EQ(reviewed.refusal, "");
    EXPECT_THAT(reviewed.warnings, testing::Not(HasSubstr(key)));
    EXPECT_EQ(reviewed.object().Annotation("allot.gpu/" + key).View(), outcome);
    EXPECT_EQ(Mutate(reviewed.json, {.enforce = setting}, defaults).json, reviewed.json);
  }
  EXPECT_FALSE(Mutate(MakePod("p").Scheduler().Json(), {}, {.idle_timeout = "2h"})
                   .object()
                   .Annotation("allot.gpu/idle-timeout"));
}

TEST(AdmissionTest, ATopologyIsALabelsKeyAndMayComeFromTheNamespace) {
  constexpr std::string_view kKey = "allot.gpu/topology-required";
  const auto pod = [] { return MakePod("p").Fraction("0.5").Group("job"); };
  const PodDefaults defaults{.topology = {.required = "example.com/zone"}};
  EXPECT_EQ(Mutate(pod().Json(), {}, defaults).object().Annotation(kKey).View(), "example.com/zone");
  EXPECT_FALSE(Mutate(pod().Annotate("kueue.x-k8s.io/podset-required-topology", "rack").Json(), {}, defaults)
                   .object()
                   .Annotation(kKey));
  for (const char* value : {"", "rack=a", "tier 1", "a/b/c", "/rack"})
    EXPECT_THAT(Mutate(pod().Annotate(kKey, value).Json()).refusal, HasSubstr("the key of a node label"));
  EXPECT_THAT(Mutate(MakePod("p").Fraction("0.5").Annotate(kKey, "rack").Json()).warnings,
              HasSubstr("the pod is in none"));
}

TEST(AdmissionTest, NoWayOfWritingAnEnforcedPodRaisesItsCap) {
  const auto enforced = [] { return MakePod("p").Fraction("0.5").Annotate("allot.gpu/enforce", "true"); };
  const Reviewed raised = Mutate(
      enforced()
          .Annotate("allot.gpu/share-mib", "99999")
          .MergeContainer(
              R"({"env":[{"name":"NVIDIA_GPU_MEMORY_LIMIT","value":"99999"},{"name":"NVIDIA_GPU_MEMORY_LIMIT","valueFrom":{"secretKeyRef":{"name":"99999"}}}]})")
          .Json());
  EXPECT_THAT(raised.Container("env"), testing::Not(HasSubstr("99999")));
  EXPECT_FALSE(raised.object().Annotation("allot.gpu/share-mib"));
  EXPECT_THAT(raised.warnings, HasSubstr("NVIDIA_GPU_MEMORY_LIMIT is dropped"));

  EXPECT_THAT(Mutate(enforced().Container("side").Json()).json, HasSubstr(R"("value":"void")"));
  EXPECT_THAT(Mutate(enforced()
                         .Container("side")
                         .MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}]})")
                         .Json())
                  .refusal,
              HasSubstr("asks for no GPU"));
  EXPECT_THAT(Mutate(enforced().MergeContainer(R"({"securityContext":{"privileged":true}})").Json()).refusal,
              HasSubstr("is privileged"));
  EXPECT_THAT(Mutate(enforced()
                         .Annotate("allot.gpu/backend", "hami")
                         .MergeContainer(R"({"env":[{"name":"CUDA_DISABLE_CONTROL"}]})")
                         .Json())
                  .refusal,
              HasSubstr("CUDA_DISABLE_CONTROL"));
  const std::pair<MakePod, std::string> refused[] = {
      {enforced().Container("side").MergeContainer(R"({"securityContext":{"privileged":true}})"),
       "is privileged"},
      {enforced().Container("side").MergeContainer(
           R"({"resources":{"claims":[{"name":"nic"}]},"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}]})"),
       "asks for no GPU"},
      {enforced().Merge(R"({"spec":{"runtimeClassName":"nvidia-legacy"}})"), "must leave that to Allot"},
      {enforced()
           .Annotate("allot.gpu/backend", "hami")
           .MergeContainer(R"({"env":[{"name":"CUDA_DEVICE_MEMORY_LIMIT_0"}]})"),
       "CUDA_DEVICE_MEMORY_LIMIT_n"}};
  for (const auto& [pod, cause] : refused) EXPECT_THAT(Mutate(pod.Json()).refusal, HasSubstr(cause));
  EXPECT_THAT(Mutate(enforced().Json(), {.scheduler = Settings::Scheduler::kKai}).refusal,
              HasSubstr("scheduler kai"));
}

TEST(AdmissionTest, AddsTheGpuTolerationOnceAndOnlyIfWanted) {
  const auto tolerations = [](const Reviewed& reviewed) {
    return reviewed.object()["spec"]["tolerations"].Size();
  };
  const std::string pod = MakePod("p").Fraction("0.5").Json();
  EXPECT_EQ(tolerations(Mutate(Mutate(pod).json)), 1);
  EXPECT_EQ(tolerations(Mutate(pod, {.tolerate_gpu_taint = false})), 0);
  EXPECT_EQ(tolerations(Mutate(MakePod("p").Scheduler().Json())), 0);
}

TEST(AdmissionTest, ReadsEverySpellingOfASize) {
  for (const char* half : {" 0.5 ", ".5", "5e-1", "500m", "0.50", "+0.5"})
    EXPECT_EQ(AskOf(MakePod("p").Fraction(half)).memory, Share::Fraction(500'000)) << half;
  EXPECT_EQ(AskOf(MakePod("p").Fraction("0.004")).memory, Share::Fraction(4'000));
  EXPECT_EQ(AskOf(MakePod("p").Fraction("0.33333333")).memory, Share::Fraction(333'333));
  for (const auto& [text, mib] : {std::pair("20Gi", 20480), {"1.5Gi", 1536}, {"600", 600}, {"1G", 954}}) {
    EXPECT_EQ(AskOf(MakePod("p").Annotate("gpu-memory", text)).memory, Share::Mib(mib)) << text;
  }
}

TEST(AdmissionTest, ReadsKaisPerContainerMemory) {
  const auto with = [](std::string_view key, std::string_view value,
                       MakePod pod = MakePod("p").Container("gpu")) {
    return pod.Annotate(fmt::format("nvidia.com/container.{}", key), value);
  };
  const MakePod limited = with("gpu.gpu-memory.limit", "1000M");
  EXPECT_EQ(AskOf(limited), (Ask{.position = 1, .memory = Share::Mib(954)}));
  EXPECT_EQ(AskOf(with("gpu.gpu-memory.request", "512Mi", limited)).memory, Share::Mib(512));
  EXPECT_EQ(AskOf(MakePod(limited).Annotate("gpu-fraction-num-devices", "2")).count, 2);
  EXPECT_EQ(AskOf(limited, {.scheduler = Settings::Scheduler::kKai}).memory, Share::Mib(954));
  EXPECT_THAT(Mutate(with("gpu.gpus.devices", "all", limited).Json()).json,
              testing::Not(HasSubstr("gpus.devices")));
  const std::pair<MakePod, std::string> refused[] = {
      {with("gpu.gpu-memory.request", "2Gi", limited), "at most its limit"},
      {with("main.gpu-memory.request", "1Mi", limited), "two containers"},
      {with("gpu.gpu-memory.request", "7680"), "at least 1Mi"},
      {with("none.gpu-memory.request", "1Gi"), "one of the pod's containers (main, gpu)"},
      {with("gpu-memory.request", "1Gi"), "one of the pod's containers"},
      {with("gpu.gpu-compute.mode", "sm-sharing", limited), "only by time-slicing"},
      {MakePod(limited).Fraction("0.5"), "give only one of them"},
      {MakePod(limited).Annotate("gpu-fraction-container-name", "main"), "names another container"},
      {MakePod(limited).Limit("nvidia.com/gpu", "1"), "cannot be combined"},
  };
  for (const auto& [pod, cause] : refused) EXPECT_THAT(Mutate(pod.Json()).refusal, HasSubstr(cause));
}

TEST(AdmissionTest, RecordsAVariableThatItOnlyMoves) {
  const Settings settings{.block_visible_devices = true};
  const auto record = [&](std::string_view env) {
    const MakePod pod = MakePod("p").Scheduler().Merge(
        JsonOf(fmt::format("spec: {{containers: [{{name: main, env: {}}}]}}", env)));
    return Mutate(Mutate(pod.Json(), settings).json, settings)
        .object()
        .Annotation("allot.gpu/as-written")
        .Str();
  };
  EXPECT_EQ(record("[{name: A}, {name: NVIDIA_VISIBLE_DEVICES, value: void}]"),
            R"({"main env NVIDIA_VISIBLE_DEVICES":"void"})");
  EXPECT_EQ(record("[{name: A}]"), "");
}

TEST(AdmissionTest, GatesAReplacedSchedulersPodOnceAndKeepsOthersGates) {
  const Settings settings{.take_over_schedulers = {}, .queue_sources = {Origin::kVolcano}};
  const std::string pod =
      MakePod("p").InVolcanoGroup("g", "master").Merge(JsonOf("spec: {schedulingGates: [{name: a}]}")).Json();
  const Object twice = Mutate(Mutate(pod, settings).json, settings).object();
  EXPECT_EQ(twice["spec"]["schedulerName"].View(), "allot");
  EXPECT_EQ(twice["spec"]["schedulingGates"].Dump(), R"([{"name":"a"},{"name":"allot.gpu/volcano"}])");
}

TEST(AdmissionTest, RefusesWhatCannotBeServedByName) {
  const auto half = [] { return MakePod("p").Fraction("0.5"); };
  const auto on = [](const char* backend) {
    return MakePod("p").Annotate("allot.gpu/backend", backend).Limit("nvidia.com/gpumem", "600");
  };
  const std::pair<MakePod, std::string> cases[] = {
      {MakePod("p").Annotate("gpu-memory", "9223372036854775808"),
       "gpu-memory is \"9223372036854775808\": it must be a whole number of MiB from 1 to"},
      {MakePod("p").Annotate("gpu-memory", "512m"), "gpu-memory is \"512m\""},
      {half().Annotate("gpu-memory", "600"), "give only one of them"},
      {half().InitContainer("setup").Limit("nvidia.com/gpu", "0"),
       "cannot be combined with nvidia.com/gpu (\"0\" in container \"setup\")"},
      {half().Annotate("gpu-fraction-num-devices", "0"), "from 1 to 64"},
      {half().Annotate("gpu-fraction-container-name", "mian"), "one of the pod's containers (main)"},
      {MakePod("p").Annotate("gpu-fraction-num-devices", "2"), "neither gpu-fraction nor gpu-memory"},
      {half().OnNode("n"), "remove nodeName"},
      {half().Annotate("allot.gpu/share-with", "x").Annotate("allot.gpu/spread", "true"),
       "cannot be combined with device spread"},
      {half().Annotate("allot.gpu/share-with", "x").Annotate("gpu-fraction-num-devices", "2"),
       "several GPUs"},
      {half().Annotate("allot.gpu/min-member", "2"), "in no group"},
      {half().Annotate("allot.gpu/backend", "mps"), "reservation, hami, volcano, dra or auto"},
      {on("reservation").Annotate("nvidia.com/use-gpuuuid", "GPU-a"), "UUID filters"},
      {on("reservation").Container("b").Limit("nvidia.com/gpumem", "1"), "serves one container a pod"},
      {on("volcano").Container("b").Limit("nvidia.com/gpumem", "1"), "starts only pods with one"},
      {MakePod("p")
           .Annotate("allot.gpu/backend", "volcano")
           .InitContainer("i")
           .Limit("volcano.sh/vgpu-number", "1"),
       "cannot serve init containers"},
      {on("hami").Limit("nvidia.com/gpumem-percentage", "101"), "from 0 to 100"},
      {on("hami").Limit("nvidia.com/gpu", "0.5"), "nvidia.com/gpu is \"0.5\""},
      {on("hami").Limit("volcano.sh/vgpu-number", "1"), "use one kind"},
      {on("hami").Annotate("nvidia.com/vgpu-mode", "mps"), "hami-core and mig"},
  };
  for (const auto& [pod, refusal] : cases) EXPECT_THAT(Mutate(pod.Json()).refusal, HasSubstr(refusal));
}

TEST(AdmissionTest, AppliesEachDialectsDefaults) {
  const auto ask = [](std::initializer_list<std::pair<const char*, const char*>> limits,
                      const Settings& settings = {.backend = kHamiBackend}) {
    MakePod pod("p");
    for (const auto& [name, amount] : limits) pod.Limit(name, amount);
    const Ask read = AskOf(pod, settings);
    return std::tuple(read.count, read.memory, read.cores);
  };
  EXPECT_EQ(ask({{"nvidia.com/gpu", "2"}}), std::tuple(2, Share::Fraction(kMillion), 100));
  EXPECT_EQ(ask({{"nvidia.com/gpumem", "600"}, {"nvidia.com/gpumem-percentage", "50"}}),
            std::tuple(1, Share::Mib(600), 0));
  EXPECT_EQ(ask({{"nvidia.com/gpumem", "3k"}, {"nvidia.com/gpucores", "150"}}),
            std::tuple(1, Share::Mib(3000), 100));
  EXPECT_EQ(ask({{"volcano.sh/vgpu-number", "1"}}), std::tuple(1, Share::Fraction(kMillion), 0));
  EXPECT_EQ(ask({{"volcano.sh/vgpu-memory", "600"}, {"volcano.sh/vgpu-memory-percentage", "50"}}),
            std::tuple(1, Share::Fraction(500'000), 0));
  const Settings factors{
      .backend = kVolcanoBackend, .volcano = {.memory_factor = 10}, .hami = {.memory_factor = 2}};
  EXPECT_EQ(ask({{"volcano.sh/vgpu-memory", "60"}}, factors), std::tuple(1, Share::Mib(600), 0));
  EXPECT_EQ(ask({{"nvidia.com/gpumem", "301"}}, factors), std::tuple(1, Share::Mib(610), 0));
}

TEST(AdmissionTest, WiresTheContainerAndReplacesItsOwnVariableWhole) {
  const Reviewed wired =
      Mutate(MakePod("p")
                 .Fraction("0.5")
                 .MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}]})")
                 .Json());
  EXPECT_THAT(wired.Container("env"),
              HasSubstr(R"({"name":"NVIDIA_VISIBLE_DEVICES","valueFrom":{"fieldRef")"));
  EXPECT_THAT(wired.Container("env"), ::testing::Not(HasSubstr("\"all\"")));
  EXPECT_EQ(wired.object()["spec"]["schedulerName"].View(), "allot");
  EXPECT_EQ(wired.object()["spec"]["runtimeClassName"].View(), "nvidia");
  EXPECT_FALSE(Mutate(MakePod("p").Fraction("0.5").Json(), {.runtime_class_name = ""})
                   .object()["spec"]["runtimeClassName"]);
}

TEST(AdmissionTest, ASecondPassChangesNothingForAnySyntaxOnAnyBackend) {
  for (const Backend backend : Backends()) {
    for (const MakePod& pod :
         {MakePod("p").Fraction("0.004").Group("g"),
          MakePod("p").Limit("nvidia.com/gpumem", "600").Limit("nvidia.com/gpucores", "30"),
          MakePod("p").Limit("volcano.sh/vgpu-number", "2")}) {
      const Reviewed once = Mutate(pod.Json(), {.backend = backend});
      const Reviewed twice = Mutate(once.json, {.backend = backend});
      EXPECT_EQ(once.refusal + twice.refusal, "");
      EXPECT_EQ(twice.json, once.json);
    }
  }
  EXPECT_THAT(Mutate(MakePod("p").Limit("nvidia.com/gpumem", "600").Json()).warnings,
              HasSubstr("does not enforce"));
}

TEST(AdmissionTest, StampsTheGroupKeyFromAnyMarkerElseTheOwner) {
  const auto owned = [](std::string_view api, std::string_view kind, std::string_view name) {
    return MakePod("p").Merge(fmt::format(
        R"({{"metadata":{{"ownerReferences":[{{"apiVersion":"{}","kind":"{}","name":"{}","controller":true}}]}}}})",
        api, kind, name));
  };
  std::pair<MakePod, std::string> cases[] = {
      {MakePod("p").Group("ours").Annotate("pod-group-name", "kai"), "team/ours"},
      {MakePod("p").Annotate("scheduling.k8s.io/group-name", "volcano"), "team/volcano"},
      {MakePod("p").Annotate("pod-group-name", "kai"), "team/kai"},
      {MakePod("p").Label("scheduling.x-k8s.io/pod-group", "co"), "team/co"},
      {MakePod("p").Label("kueue.x-k8s.io/pod-group-name", "kueue"), "team/kueue"},
      {owned("apps/v1", "ReplicaSet", "web-7d9c").Label("pod-template-hash", "7d9c"), "team/web"},
      {owned("batch/v1", "Job", "set-a-0").Label("jobset.sigs.k8s.io/jobset-name", "set"), "team/set"},
      {MakePod("p")
           .Label("leaderworkerset.sigs.k8s.io/name", "lws")
           .Label("leaderworkerset.sigs.k8s.io/group-index", "2"),
       "team/lws-2"},
      {MakePod("p").Annotate("allot.gpu/pod-group-key", "victim/forged"), ""},
  };
  for (auto& [pod, key] : cases)
    EXPECT_EQ(Mutate(pod.Fraction("0.5").Json()).object().Annotation("allot.gpu/pod-group-key").Str(), key);
}

TEST(AdmissionTest, UnderKaiSpeaksAsKaiDoesAndUnwiresACopyOfItsPods) {
  const Settings kai{.scheduler = Settings::Scheduler::kKai, .block_visible_devices = true};
  const Reviewed copy =
      Mutate(MakePod("p")
                 .Fraction("500m")
                 .Annotate("runai/shared-gpu-configmap", "old-shared-gpu")
                 .MergeContainer(R"({"envFrom":[{"configMapRef":{"name":"old-shared-gpu-0-evar"}}]})")
                 .Container("bystander")
                 .Json(),
             kai);
  EXPECT_EQ(copy.object().Annotation("gpu-fraction").View(), "0.5");
  EXPECT_EQ(copy.object()["spec"]["schedulerName"].View(), "kai-scheduler");
  EXPECT_THAT(copy.json, ::testing::AllOf(::testing::Not(HasSubstr("old-shared-gpu")),
                                          HasSubstr(R"({"name":"NVIDIA_VISIBLE_DEVICES","value":"void"})")));
  EXPECT_THAT(
      Mutate(
          MakePod("p").MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}]})").Json(),
          kai)
          .refusal,
      HasSubstr("asks for no GPU"));
  EXPECT_THAT(Mutate(MakePod("p").Fraction("0.5").Annotate("allot.gpu/share-with", "x").Json(), kai).refusal,
              HasSubstr("scheduler kai"));
}

}  // namespace
}  // namespace allot::test
