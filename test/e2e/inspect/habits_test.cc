// What people who know kubectl type without thinking.
#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

std::string OwnedBy(const PodDoc& pod, std::string_view kind, std::string_view owner) {
  std::string yaml = pod.Yaml();
  return yaml.insert(yaml.find("name: "),
                     fmt::format("ownerReferences: [{{kind: {}, name: {}}}], ", kind, owner));
}

std::string Office() {
  const auto replica = [](const char* name) {
    return PodDoc(name, "0.6").Label("app", "chat").Label("pod-template-hash", "5d");
  };
  return NodeDoc("n1", 1) + NodeDoc("n2", 1) + ReservationDoc("a", "n1") + ReservationDoc("b", "n2") +
         QueueDoc("team", "") +
         "---\n{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: gold, labels: {tier: '1'}}}\n" +
         OwnedBy(replica("chat-5d-a").On("n1", "a"), "ReplicaSet", "chat-5d") +
         OwnedBy(replica("chat-5d-b"), "ReplicaSet", "chat-5d") +
         OwnedBy(PodDoc("db-0", "0.7").Label("app", "db").On("n2", "b"), "StatefulSet", "db") +
         OwnedBy(PodDoc("nightly-123-x", "0.9").InQueue("team"), "Job", "nightly-123") +
         OwnedBy(PodDoc("odd-0", "0.1").Spec("schedulingGates", "[{name: later}]"), "Gadget", "odd");
}

std::string Prints(Command arguments) {
  const Output output = Inspect(std::move(arguments), Office());
  return output.ok() ? output.out : fmt::format("{} {}", output.exit_code, output.err);
}

TEST(HabitsTest, NamesAndSelectorsNarrowAList) {
  for (const auto& [arguments, want] : std::vector<std::pair<Command, std::string>>{
           {{"gpus"}, "GPU-a\nGPU-b\n"},
           {{"gpus", "n2"}, "GPU-b\n"},
           {{"gpus", "node/n1", "n2"}, "GPU-a\nGPU-b\n"},
           {{"gpus", "n3"}, "2 allot: there is no node \"n3\"\n"},
           {{"gpus", "-l", "app=chat"}, "GPU-a\n"},
           {{"gpus", "-l", "app != chat"}, "GPU-b\n"},
           {{"gpus", "-l=app in (db, web),!tier"}, "GPU-b\n"},
           {{"gpus", "-lnvidia.com/gpu.memory>9999"}, "GPU-a\nGPU-b\n"},
           {{"gpus", "-l", "nvidia.com/gpu.product=L4"}, ""},
           {{"queues", "team"}, "queue.allot.gpu/team\n"},
           {{"queues", "-l", "tier"}, "queue.allot.gpu/gold\n"},
           {{"queues", "taem"}, "2 allot: there is no queue \"taem\"\n"},
           {{"why"}, "pod/chat-5d-b\npod/nightly-123-x\npod/odd-0\n"},
           {{"why", "-l", "app==chat"}, "pod/chat-5d-b\n"},
           {{"why", "-n", "other"}, ""}}) {
    Command named = arguments;
    named.emplace_back("-oname");
    EXPECT_EQ(Prints(named), want) << arguments.back();
  }
  for (const char* bad : {"a=b=c", "a in b", "a in (b", "a,", "==b", "a>b", "!a=b", "a b"})
    EXPECT_THAT(Prints({"gpus", "-l", bad}), HasSubstr("2 allot: --selector: ")) << bad;
}

TEST(HabitsTest, NoHeadersLeavesOnlyRows) {
  EXPECT_THAT(Prints({"gpus", "--no-headers"}), testing::StartsWith("n1 "));
  EXPECT_THAT(Prints({"queues", "team", "--no-headers"}), testing::MatchesRegex("team [^\n]*\n"));
  EXPECT_THAT(Prints({"why", "--no-headers"}),
              testing::ContainsRegex("^default/chat-5d-b +default +Fragmentation"));
  EXPECT_EQ(Prints({"why", "--no-headers", "-nother"}), "");
}

TEST(HabitsTest, FlagsMayComeBeforeTheSubcommand) {
  EXPECT_EQ(Prints({"-o", "name", "-A", "--namespace=x", "gpus", "n1"}), "GPU-a\n");
  EXPECT_EQ(Prints({"-n", "gpus", "-oname", "why"}), "");  // A namespace that is called as a command is.
  EXPECT_THAT(Prints({"-w", "gpus"}), HasSubstr("--watch follows a live cluster"));
}

TEST(HabitsTest, WhyTakesAWorkload) {
  for (const char* chat : {"deploy/chat", "deployments.apps/chat", "rs/chat-5d"})
    EXPECT_THAT(Prints({"why", chat}),
                AllOf(HasSubstr("1 of 2 pods waits"), HasSubstr("default/chat-5d-b: ")))
        << chat;
  EXPECT_EQ(Prints({"why", "sts", "db"}), "sts/db: 0 of 1 pod wait (1 Running).\n");
  EXPECT_EQ(Prints({"why", "cronjob/nightly", "-oname"}), "pod/nightly-123-x\n");
  EXPECT_THAT(Prints({"why", "gadgets/odd"}), HasSubstr("scheduling gates: later"));
  EXPECT_THAT(Prints({"why", "pod", "db-0"}), HasSubstr("It is running"));
  EXPECT_THAT(Prints({"why", "deploy/cha"}), HasSubstr("2 allot: \"deploy/cha\" has no pods"));
  const JsonDocument why = InspectJson({"why", "deploy/chat"}, Office());
  EXPECT_EQ(why["pod"].View(), "default/chat-5d-b");
  EXPECT_THAT(Column(why["pods"], "cause"), ElementsAre("Fragmentation", "Running"));
}

}  // namespace
}  // namespace allot::test
