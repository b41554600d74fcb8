// What the operator tells each namespace, and how seldom.
#include "reconcilers/answers/namespace_reports.h"
#include "reconcilers/answers/waiting_answers.h"
#include "test/unit/books.h"

namespace allot::test {
namespace {

class AnswersTest : public testing::Test {
 protected:
  // Its GPU is shared by ml/own and rivals/rival-a, and has a tenth free.
  AnswersTest() {
    AddNode({.name = "n"}, "{}");
    Add(ReservationOf("n", "a"));
    Add(InGroup(Sharer("own", "0.2").In("ml").Queue("team"), "n", "a"));
    Add(InGroup(Sharer("rival-a", "0.7").In("rivals").Queue("rival-queue"), "n", "a"));
    AddQueue("org", "{}");
    AddQueue("team", R"({"parent":"org"})");
    AddQueue("rival-queue", R"({"parent":"org","namespaces":["rivals"],"quota":{"gpu":"0.7"}})");
  }

  void AddNode(const NodeSpec& node, std::string_view patch) {
    objects_.nodes.push_back(std::make_shared<inspect::SeenNode>(
        inspect::SeeNode(JsonDocument(MergeJson(node.Json(), patch)).root(), settings_)));
  }
  void AddQueue(std::string_view name, std::string_view spec) {
    objects_.queues.push_back(std::make_shared<Queue>(ReadQueue(JsonDocument(QueueJson(name, spec)).root())));
  }
  void Add(MakePod pod) {
    pod.Merge(fmt::format(R"({{"metadata":{{"uid":"uid-{}"}}}})", objects_.pods.size()));
    objects_.pods.push_back(
        std::make_shared<inspect::SeenPod>(inspect::SeePod(JsonDocument(pod.Json()).root(), settings_)));
  }

  // The events of one round, by the name of what they are about.
  std::map<std::string, std::string> Round(Duration later = 2s, int most_worked_out = 1000) {
    inspect::Snapshot snapshot(objects_, settings_, now_ += later);
    outbox_.BeginRound(now_);
    waiting_.Round(snapshot, [&most_worked_out] { return most_worked_out-- > 0; }, outbox_);
    std::map<std::string, std::string> events;
    for (const Outbox::Write& write : outbox_.TakeWrites())
      events[JsonDocument(write.event)["involvedObject"]["name"].Str()] = write.event;
    return events;
  }

  Settings settings_;
  inspect::Objects objects_;
  WallTime now_ = *ParseTime("2026-08-01T10:00:00Z");
  Outbox outbox_{4};
  WaitingAnswers waiting_;
};

TEST_F(AnswersTest, NameNoOtherTenantsPodQueueOrTaint) {
  AddNode({.name = "m"}, R"({"spec":{"taints":[{"key":"team","value":"rivals","effect":"NoSchedule"}]}})");
  Add(Sharer("rival-b", "0.9").In("rivals").Queue("rival-queue").Priority(5));
  Add(Sharer("big", "0.5").In("ml").Queue("team"));
  Add(Sharer("lost", "0.5").In("ml").Queue("queue"));
  auto events = Round();
  EXPECT_THAT(events["big"], testing::AllOf(HasSubstr("wait for a pod of another namespace to end"),
                                            HasSubstr("taint team:NoSchedule"), HasSubstr("in line")));
  EXPECT_THAT(events["lost"], HasSubstr("QueueMissing"));
  EXPECT_THAT(events["big"] + events["lost"], testing::Not(HasSubstr("rival")));
  EXPECT_THAT(events["rival-b"], testing::AllOf(HasSubstr("in line"), testing::Not(HasSubstr("ml/"))));
}

TEST_F(AnswersTest, AreWrittenOnceUntilTheyChangeOrWouldExpire) {
  Add(Sharer("first", "0.01").In("ml").Queue("team").Gang("job", 4));
  EXPECT_THAT(Round()["first"], HasSubstr("1 of 4 members"));
  EXPECT_THAT(Round(), IsEmpty());
  Add(Sharer("second", "0.01").In("ml").Queue("team").Gang("job", 4));
  EXPECT_THAT(Round()["first"], HasSubstr("2 of 4 members"));
  EXPECT_THAT(Round(29min), IsEmpty());
  EXPECT_EQ(Round(1min).size(), 2U);
}

TEST_F(AnswersTest, APodThatFitsIsToldNothingUnlessThatLasts) {
  Add(Sharer("small", "0.1").In("ml").Queue("team"));
  EXPECT_THAT(Round(), IsEmpty());
  EXPECT_THAT(Round(29s), IsEmpty());
  EXPECT_THAT(Round(1s)["small"], HasSubstr("yet it has not been placed"));
}

TEST_F(AnswersTest, ACrowdCostsFewWritesAndKeepsNoOtherNamespaceWaiting) {
  for (int i = 0; i < 300; ++i)
    Add(Sharer(fmt::format("crowd-{}", i), "0.9")
            .In("rivals")
            .Queue("rival-queue")
            .Label("pod-template-hash", "5d"));
  EXPECT_EQ(Round(2s, /*most_worked_out=*/1).size(), 48U);
  Add(Sharer("late", "0.5").In("ml").Queue("team"));
  const auto events = Round();
  EXPECT_EQ(events.size(), 8U);
  EXPECT_TRUE(events.contains("late"));
}

TEST_F(AnswersTest, AReportHasOnlyTheNamespacesOwnPodsAndQueues) {
  Add(Sharer("nosy", "0.1").In("ml").Queue("rival-queue"));
  const inspect::Snapshot snapshot(objects_, settings_, now_);
  const PodPtr own = snapshot.pods.at("ml/own")->pod;
  inspect::Readings readings;
  readings.by_node["n"] = {{own->meta.uid, "GPU-a", 1000, 1200, 40}, {"uid-2", "GPU-a", 9000, 9000}};
  outbox_.BeginRound(now_);
  ReportHoldings(snapshot, readings, {{"ml", ""}, {"idle", ""}}, outbox_);
  std::map<std::string, inspect::Notice> notices;
  for (const Outbox::Write& write : outbox_.TakeWrites()) {
    EXPECT_EQ(write.ns, "ml");
    EXPECT_THAT(write.event,
                testing::AllOf(testing::Not(HasSubstr("rival")), testing::Not(HasSubstr("uid-2"))));
    notices[write.name] = inspect::ReadNotice(JsonDocument(write.event).root());
  }
  const inspect::PodsByUid pods{{own->meta.uid, own}};
  const std::vector<inspect::GpuRow> gpus = inspect::ReadGpus(notices["allot.report.gpus"], pods);
  ASSERT_EQ(gpus.size(), 1U);
  EXPECT_EQ(gpus[0].share, 900'000);
  EXPECT_THAT(gpus[0].holdings, ElementsAre(testing::Field(&inspect::Holding::share, 200'000)));
  EXPECT_THAT(inspect::ReadQueues(notices["allot.report.gpus"]),
              ElementsAre(testing::Field(&inspect::QueueRow::name, "org"),
                          testing::Field(&inspect::QueueRow::name, "team")));
  const std::vector<inspect::TopRow> top = inspect::ReadTop(notices["allot.report.top"], pods);
  ASSERT_EQ(top.size(), 1U);
  EXPECT_EQ(top[0].holding.reading->peak_mib, 1200);
}

TEST_F(AnswersTest, ANamespaceWithNoPodsSeesTheQueueThatItGivesThem) {
  outbox_.BeginRound(now_);
  ReportHoldings(inspect::Snapshot(objects_, settings_, now_), {}, {{"new", "team"}}, outbox_);
  EXPECT_THAT(outbox_.TakeWrites(), ElementsAre(testing::Field(&Outbox::Write::event, HasSubstr("team"))));
}

TEST_F(AnswersTest, AReportThatWouldNotFitInAnEventSaysThatItIsCut) {
  const inspect::GpuRow gpu{.node = "n", .id = "GPU-a", .holdings = {{objects_.pods[1]->pod}}};
  const inspect::Notice notice = inspect::GpusNotice("ml", std::vector(2000, gpu), {});
  EXPECT_FALSE(notice.complete);
  EXPECT_LT(notice.data.size(), 250U << 10);
}

}  // namespace
}  // namespace allot::test
