#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

std::string OneSharedGpu() { return NodeDoc("n1", 1) + ReservationDoc("a", "n1"); }

TEST(GpusTest, ListsEachGpuOfAMixedClusterOnce) {
  const JsonDocument report = InspectJson({"gpus"}, SavedSnapshot("mixed.yaml"));
  EXPECT_THAT(Column(report["gpus"], "id"), ElementsAre("GPU-1a2b3c4d-0005", "GPU-2b3c4d5e-0006", "a100-0/2",
                                                        "a100-1/0", "GPU-84f3cc11-0004", "GPU-51c0ffee-0001",
                                                        "GPU-62d1aaff-0002", "GPU-73e2bb00-0003"));
  EXPECT_THAT(Column(report["gpus"], "bookedMiB"),
              ElementsAre("24740", "25600", "40960", "0", "81920", "6144", "0", "0"));
  EXPECT_THAT(Column(report["gpus"], "pods"),
              ElementsAre(R"(["ml/notebook","ml/probe"])", R"(["serving/embedder"])", R"(["batch/render"])",
                          "[]", R"(["serving/llm"])", R"(["ml/labeller"])", "[]", "[]"));
  EXPECT_THAT(Column(report["gpus"], "health"),
              ElementsAre("ok", "ok", "ok", "ok", "ok", "ok", "unhealthy", "mig"));
}

TEST(GpusTest, ShowsATinyShareAsItIs) {
  const std::string snapshot = OneSharedGpu() + PodDoc("tiny", "0.004").On("n1", "a");
  EXPECT_THAT(Inspect({"gpus", "-o=json"}, snapshot).out, HasSubstr(R"("share": 0.004,)"));
  EXPECT_THAT(Inspect({"gpus", "-o", "yaml"}, snapshot).out, HasSubstr("share: 0.004\n"));
  EXPECT_THAT(Inspect({"gpus"}, snapshot).out, HasSubstr("[#.........]  0.004  40Mi    9960Mi"));
}

TEST(GpusTest, DrawsMigInstancesUnderTheirCard) {
  const std::string snapshot = R"(
kind: Node
apiVersion: v1
metadata:
  name: n1
  labels: {nvidia.com/gpu.memory: "40960", nvidia.com/gpu.count: "1", nvidia.com/mig-2g.10gb.memory: "9856"}
status: {allocatable: {pods: "110", nvidia.com/mig-1g.5gb: "2", nvidia.com/mig-2g.10gb: "1"}}
---
kind: Pod
apiVersion: v1
metadata: {name: speech}
spec: {nodeName: n1, containers: [{name: main, resources: {limits: {nvidia.com/mig-2g.10gb: "1"}}}]}
)";
  const JsonDocument report = InspectJson({"gpus"}, snapshot);
  EXPECT_THAT(Column(report["gpus"], "bookedMiB"), ElementsAre("9856"));
  EXPECT_THAT(Column(report["gpus"].First()["instances"], "pods"),
              ElementsAre("[]", "[]", R"(["default/speech"])"));
  EXPECT_THAT(Inspect({"gpus"}, snapshot).out, HasSubstr("`- 2g.10gb"));
}

TEST(GpusTest, KeepsToANamespaceIfAsked) {
  EXPECT_THAT(Column(InspectJson({"gpus", "-n", "batch"}, SavedSnapshot("mixed.yaml"))["gpus"], "id"),
              ElementsAre("a100-0/2"));
}

TEST(GpusTest, BooksOpenBindRequestsAsFarAsTheyFit) {
  const JsonDocument report =
      InspectJson({"gpus"}, OneSharedGpu() + PodDoc("p", "0.6") + PodDoc("q", "0.6") +
                                RequestDoc("p", "n1", "a") + RequestDoc("q", "n1", "a"));
  EXPECT_THAT(Column(report["gpus"], "pods"), ElementsAre(R"(["default/p"])"));
  EXPECT_TRUE(report["gpus"].First()["shares"].First()["binding"].IsTrue());
}

TEST(GpusTest, WritesNoEscapeSequence) {
  const std::string snapshot = OneSharedGpu() + PodDoc(R"("p\e[2J\u009b\u202e")", "0.5").On("n1", "a");
  for (const char* format : {"wide", "json", "yaml"}) {
    EXPECT_THAT(Inspect({"gpus", "-o", format}, snapshot).out,
                AllOf(HasSubstr(R"(p\u001b[2J\u009b\u202e)"), Not(HasSubstr("\x1b"))))
        << format;
  }
}

TEST(GpusTest, UsesColourOnlyOnATerminalThatWantsIt) {
  const auto on_terminal = [](const std::string& no_colour) {
    return RunCommand({"env", "TERM=xterm", "NO_COLOR=" + no_colour, "ALLOT=" + AllotProgram(), "script",
                       "-qec", R"("$ALLOT" gpus -f test/e2e/inspect/snapshots/mixed.yaml)", "/dev/null"})
        .out;
  };
  EXPECT_THAT(on_terminal(""), HasSubstr("\x1b[31munhealthy"));
  EXPECT_THAT(on_terminal("1"), AllOf(HasSubstr("unhealthy"), Not(HasSubstr("\x1b"))));
}

TEST(CheckTest, ExitsWithOneOnEachBrokenPromise) {
  const auto spread = [](const char* name) {
    return PodDoc(name, "0.1")
        .On("n1", "a")
        .Label("allot.gpu/pod-group", "web")
        .Annotate("allot.gpu/spread", "true");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"GPUOverfull", OneSharedGpu() + PodDoc("p", "0.5").On("n1", "a") + PodDoc("q", "0.501").On("n1", "a")},
      {"ReservationOrphaned", OneSharedGpu()},
      {"ReservationLost", NodeDoc("n1", 1) + PodDoc("p", "0.5").On("n1", "a")},
      {"SpreadBroken", OneSharedGpu() + spread("p") + spread("q")},
  };
  for (const auto& [reason, snapshot] : cases) {
    const Output output = Inspect({"check", "-o", "json"}, snapshot);
    EXPECT_EQ(output.exit_code, 1) << reason;
    EXPECT_THAT(Column(JsonDocument(output.out)["findings"], "reason"), ElementsAre(reason));
  }
}

TEST(CheckTest, PassesAFullGpuAndAReservationThatIsAboutToBeUsed) {
  EXPECT_TRUE(
      Inspect({"check"}, OneSharedGpu() + PodDoc("p", "0.5").On("n1", "a") + PodDoc("q", "0.5").On("n1", "a"))
          .ok());
  EXPECT_TRUE(Inspect({"check"}, OneSharedGpu() + PodDoc("p", "0.5") + RequestDoc("p", "n1", "a")).ok());
}

TEST(QueuesTest, ChargesOnlyAllotsPodsAndSumsUpTheTree) {
  const JsonDocument report = InspectJson(
      {"queues"}, OneSharedGpu() + QueueDoc("org", "quota: {gpu: 1}") +
                      QueueDoc("team", "parent: org, quota: {gpu: 0.2}") +
                      PodDoc("ours", "0.5").On("n1", "a").InQueue("team") +
                      PodDoc("theirs", "0.3").On("n1", "a").InQueue("team").ScheduledBy("kai-scheduler") +
                      PodDoc("lost", "0.1").InQueue("typo"));
  EXPECT_THAT(Column(report["queues"], "name"), ElementsAre("org", "team", "typo"));
  EXPECT_THAT(
      Column(report["queues"], "used"),
      ElementsAre(HasSubstr(R"("gpu":"0.5")"), HasSubstr(R"("gpu":"0.5")"), HasSubstr(R"("gpu":"0")")));
  EXPECT_THAT(Column(report["queues"], "borrowed"), ElementsAre(R"({"gpu":"0"})", R"({"gpu":"0.3"})", "{}"));
  EXPECT_THAT(Column(report["queues"], "pending"), ElementsAre("0", "0", "1"));
}

TEST(ImportTest, TranslatesUnitsAndSaysWhatIsLost) {
  const Output output = Inspect({"import"}, SavedSnapshot("foreign_queues.yaml"));
  const JsonDocument report = InspectJson({"queues"}, NodeDoc("n1", 1) + output.out);
  EXPECT_THAT(Column(report["queues"], "name"), ElementsAre("batch", "department", "analytics"));
  EXPECT_THAT(Column(report["queues"], "quota"),
              ElementsAre(R"({"cpu":"0.5","gpu":"2"})", R"({"cpu":"1.5","gpu":"4"})",
                          R"({"cpu":"1.5","gpu":"0.5"})"));
  EXPECT_THAT(Column(report["queues"], "limit"),
              ElementsAre(R"({"gpu":"8","memory":"64Gi"})", "{}", R"({"gpu":"2.5","memory":"62500000Ki"})"));
  EXPECT_THAT(Column(report["queues"], "weight"), ElementsAre("3", "1", "2"));
  EXPECT_THAT(output.out, AllOf(HasSubstr("reclaimable: false"), HasSubstr("300s")));
  EXPECT_THAT(output.err, AllOf(HasSubstr("analytics: priority: 200"),
                                HasSubstr("batch: capability of volcano.sh/vgpu-memory")));
}

TEST(ImportTest, CarriesLabelsAndNamesTheRestOfTheMetadataAndEachVgpuCap) {
  const Output output = Inspect({"import"}, R"(
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: root, labels: {team: "42", app.kubernetes.io/managed-by: Helm}, annotations: {owner: ana}}
spec: {capability: {volcano.sh/vgpu-number: 4, volcano.sh/vgpu-memory: 40000, volcano.sh/vgpu-cores: 200}})");
  EXPECT_EQ(JsonDocument(JsonOf(output.out))["metadata"]["labels"].Dump(), R"({"team":"42"})");
  for (const char* loss :
       {R"(label "app.kubernetes.io/managed-by" is dropped)", R"(annotations are dropped: "owner")",
        R"(vgpu-number is dropped: to keep its vGPUs within "4")", "vgpu-memory is dropped",
        "vgpu-cores is dropped"})
    EXPECT_THAT(output.err, HasSubstr(loss));
}

TEST(SettingsFileTest, ThatIsEmptyIsAnError) {
  const std::string cluster = SourceDirectory() / "test/e2e/inspect/snapshots/mixed.yaml";
  for (const char* text : {"", " \n", "# policy: spread\n", "---\n"}) {
    const Output output = RunCommand({AllotProgram(), "gpus", "-f", cluster, "--settings", "-"}, text);
    EXPECT_EQ(output.exit_code, 2) << text;
    EXPECT_THAT(output.err, HasSubstr("standard input is empty"));
  }
  EXPECT_TRUE(RunCommand({AllotProgram(), "gpus", "-f", cluster, "--settings", "-"}, "{}").ok());
}

TEST(ImportTest, KeepsKaisReadingOfAnUnsetLimit) {
  const Output output =
      Inspect({"import"}, "{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: bare}}");
  EXPECT_THAT(output.out, HasSubstr("  limit:\n    cpu: \"0\"\n    gpu: \"0\""));
  EXPECT_THAT(output.err, HasSubstr("no gpu limit is set, which KAI reads as 0"));
}

TEST(FilesTest, GiveTheSameResultHoweverTheyWereSaved) {
  const std::string clean = SavedSnapshot("mixed.yaml");
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const Output expected = Inspect({"gpus", "-o", "wide"}, clean);
  ASSERT_TRUE(expected.ok()) << expected.err;
  for (const std::string& saved : {windows, utf16, clean + "---\n" + clean})
    EXPECT_EQ(Inspect({"gpus", "-o", "wide"}, saved).out, expected.out);
  EXPECT_EQ(
      Inspect({"gpus", "-o", "wide", "-f", "test/e2e/inspect/snapshots/foreign_queues.yaml"}, clean).out,
      expected.out);
}

TEST(FilesTest, MayBeTypedListsWithUnquotedNumbers) {
  const JsonDocument report = InspectJson({"gpus"}, R"({"apiVersion": "v1", "kind": "NodeList", "items": [
      {"metadata": {"name": "n1", "labels": {"nvidia.com/gpu.memory": 16000}}, "status": {"allocatable": {"nvidia.com/gpu": 1}}}]})");
  EXPECT_THAT(Column(report["gpus"], "memoryMiB"), ElementsAre("16000"));
}

TEST(FilesTest, MayCarryTheSettingsWhichFlagsOverride) {
  const std::string snapshot = OneSharedGpu() + R"(---
{apiVersion: v1, kind: ConfigMap, metadata: {name: allot}, data: {settings.yaml: "reservation: {namespace: elsewhere}"}})";
  EXPECT_THAT(Column(InspectJson({"gpus"}, snapshot)["gpus"], "backend"), ElementsAre("plugin"));
  EXPECT_THAT(Column(InspectJson({"gpus", "--set", "reservation.namespace=kai-resource-reservation"},
                                 snapshot)["gpus"],
                     "backend"),
              ElementsAre("reservation"));
}

TEST(FilesTest, ThatAreAmbiguousAreRefusedWithCauseAndLine) {
  const auto with_uid = [](const char* name) { return PodDoc(fmt::format("{}, uid: same", name), "0.5"); };
  const std::pair<std::string, std::string> cases[] = {
      {NodeDoc("n1", 1) + NodeDoc("n1", 2),
       R"(line 6: Node "n1" is given twice with different content, first at standard input: line 2)"},
      {NodeDoc("n1", 1) + with_uid("p") + with_uid("q"),
       "line 9: this Pod has the uid of the one at standard input: line 6"},
      {"kind: List\nitems:\n- {apiVersion: v1, kind: Node, metadata: {name: n1}}\n- metadata:\n    name: n2",
       "line 4, item 2: this is not a Kubernetes object"},
      {"{\"kind\": \"List\", \"items\": [\n\n  {\"items\": [1]}]}",
       "line 3, item 1, item 1: this is not a Kubernetes object"},
      {"[\n{\"kind\": \"pod\"}]", "line 2, item 1: kind is"},
      {"{apiVersion: v1, kind: PodList, metadata: {continue: abc}, items: []}", "only one page"},
      {"NAME READY\nnotebook 1/1", "line 1: this is not a Kubernetes object"},
      {PodDoc("p", "0.5").Yaml(), "there is no Node in standard input"},
      {"{apiVersion: v1, kind: POD, metadata: {name: p}}", "did you mean Pod?"},
      {"{apiVersion: V1, kind: Pod, metadata: {name: p}}", "it must be v1 or group/version"},
      {"```yaml\nkind: Pod\n```", "line 1 has a Markdown fence"},
      {"", "standard input is empty"},
  };
  for (const auto& [snapshot, message] : cases) {
    const Output output = Inspect({"check"}, snapshot);
    EXPECT_EQ(output.exit_code, 2);
    EXPECT_THAT(output.err, HasSubstr(message));
  }
}

std::string TwoMebibytesOf(const std::string& line) {
  std::string text;
  for (int i = 0; text.size() < 2 << 20; ++i) text += fmt::format(fmt::runtime(line), i);
  return text;
}

TEST(FilesTest, ThatAreLogsAreRefusedByTheirStart) {
  const std::pair<std::string, std::string> cases[] = {
      {"request {} of this kind was served\n", "it does not start with Kubernetes objects"},
      {"request {}: kind Pod\n", "it does not start with Kubernetes objects"},
      {"request {}: error: timeout\n", "line 1: illegal map value"},
      {"{{\"request\": {}}}\n", "line 1: this is not a Kubernetes object"},
  };
  for (const auto& [line, message] : cases) {
    const std::string path = (std::filesystem::path(testing::TempDir()) / "allot-long.log").string();
    WriteFile(path, TwoMebibytesOf(line) + "\xFF is an error for whoever reads this far");
    EXPECT_THAT(RunCommand({AllotProgram(), "check", "-f", path}).err, HasSubstr(message));
    std::filesystem::remove(path);
  }
}

TEST(FilesTest, ThatAreLongAreReadToTheEnd) {
  const std::string item = R"({{"apiVersion": "v1", "kind": "Secret", "metadata": {{"name": "s{}"}}}})";
  for (const std::string& start :
       {TwoMebibytesOf("---\n" + item + "\n"), "items:\n" + TwoMebibytesOf("- " + item + "\n"),
        "{\"items\": [" + TwoMebibytesOf(item + ",") + "[]]}\n"}) {
    EXPECT_EQ(InspectJson({"gpus"}, start + OneSharedGpu())["gpus"].Size(), 1U);
  }
}

TEST(CompletionTest, OffersCommandsFlagsAndValuesInBash) {
  const std::string script = RunCommand({AllotProgram(), "completion", "bash"}).out;
  const auto complete = [&script](std::string_view words) {
    const std::string line =
        fmt::format("COMP_LINE='{} {}'; COMP_POINT=${{#COMP_LINE}}", AllotProgram(), words);
    return RunCommand({"bash"}, script + line + "; _allot; echo ${COMPREPLY[*]}").out;
  };
  EXPECT_EQ(complete("d"), "defrag doctor dashboard\n");
  EXPECT_EQ(complete("-n ml wh"), "why\n");
  EXPECT_EQ(complete("why --con"), "--context\n");
  EXPECT_EQ(complete("gpus -o "), "wide json yaml name\n");
  EXPECT_EQ(complete("gpus --output=y"), "yaml\n");
  const std::string kubeconfig = (std::filesystem::path(testing::TempDir()) / "allot-contexts").string();
  WriteFile(kubeconfig, "contexts: [{name: x$(ran) y}, {name: 'arn:aws:eks'}]");
  EXPECT_EQ(complete("gpus --kubeconfig " + kubeconfig + " --context x"), "x\\$\\(ran\\)\\ y\n");
  EXPECT_EQ(complete("gpus --kubeconfig " + kubeconfig + " --context arn:aws:"), "eks\n");
  std::filesystem::remove(kubeconfig);
  EXPECT_EQ(complete("completion z"), "zsh\n");
  EXPECT_EQ(RunCommand({AllotProgram(), "__complete", "gpus", "-f", ""}).out, ":0\n");
}

}  // namespace
}  // namespace allot::test
