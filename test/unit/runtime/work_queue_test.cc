#include "operator/runtime/async/work_queue.h"

#include "test/unit/runtime/mock_transport.h"

namespace allot {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::Return;

// A reconcile takes 100 ms.
class WorkQueueTest : public fixtures::MockedApiTest {
 protected:
  Task<Reconciled> Work(std::string key) {
    Reconciled outcome = reconcile.Call(key);
    co_await Sleep(loop, 100ms);
    co_return outcome;
  }

  ::testing::StrictMock<::testing::MockFunction<Reconciled(const std::string&)>> reconcile;
  WorkQueue queue{loop, "test", 2, [this](std::string key) { return Work(std::move(key)); }};
};

TEST_F(WorkQueueTest, AKeyAddedWhileItRunsRunsOnceMoreAfterwards) {
  EXPECT_CALL(reconcile, Call("a"));
  for (int i = 0; i < 3; ++i) queue.Add("a");
  loop.RunFor(10ms);
  for (int i = 0; i < 3; ++i) queue.Add("a");
  loop.RunFor(80ms);
  EXPECT_CALL(reconcile, Call("a"));
  loop.RunFor(1min);
}

TEST_F(WorkQueueTest, RunsNoMoreAtOnceThanItHasWorkers) {
  EXPECT_CALL(reconcile, Call(::testing::AnyOf("a", "b"))).Times(2);
  for (const char* key : {"a", "b", "c"}) queue.Add(key);
  loop.RunFor(90ms);
  EXPECT_CALL(reconcile, Call("c"));
  loop.RunFor(20ms);
}

TEST_F(WorkQueueTest, HurriedKeysGoFirstButLeaveTheOthersOneTurnInFour) {
  std::string order;
  EXPECT_CALL(reconcile, Call(_)).WillRepeatedly([&order](const std::string& key) {
    order += key;
    return Next::OnChange();
  });
  for (const char* key : {"a", "b", "1", "2", "3", "4"}) queue.Add(key);
  for (const char* key : {"1", "2", "2", "3", "4", "never-added"}) queue.Hurry(key);
  EXPECT_EQ(queue.hurried(), 4);
  EXPECT_EQ(queue.backlog(), 6);
  loop.RunFor(1s);
  EXPECT_EQ(order, "123a4b");
}

TEST_F(WorkQueueTest, AnEventCutsASleepShortAndCancelsIt) {
  EXPECT_CALL(reconcile, Call(_)).WillOnce(Return(Next::After(1min))).WillOnce(Return(Next::OnChange()));
  queue.Add("a");
  loop.RunFor(1s);
  queue.Add("a");
  loop.RunFor(1s);
  ::testing::Mock::VerifyAndClearExpectations(&reconcile);
  loop.RunFor(2min);
}

TEST_F(WorkQueueTest, NoEventCutsABackoffShort) {
  std::vector<Duration> starts;
  EXPECT_CALL(reconcile, Call(_)).WillRepeatedly([&](const std::string&) -> Reconciled {
    starts.push_back(loop.Now().time_since_epoch());
    return Fail("no");
  });
  for (int i = 0; i < 50; ++i) {
    queue.Add("a");
    loop.RunFor(10ms);
  }
  EXPECT_THAT(starts, ElementsAre(0ms, 125ms, 275ms, 475ms));
}

}  // namespace
}  // namespace allot
