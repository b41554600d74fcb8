#include "test/unit/runtime/mock_transport.h"

namespace allot {
namespace {

class SignalTest : public fixtures::MockedApiTest {
 protected:
  Signal signal{loop};
};

TEST_F(SignalTest, WakesEveryWaiterButNotFromWithinNotify) {
  std::optional<bool> first;
  std::optional<bool> second;
  Begin(signal.Wait(1min), first);
  Begin(signal.Wait(1min), second);
  signal.Notify();
  EXPECT_EQ(first, std::nullopt);
  loop.RunFor(0s);
  EXPECT_TRUE(first == true && second == true);
}

TEST_F(SignalTest, RemembersNoEarlierNotify) {
  signal.Notify();
  std::optional<bool> notified;
  Begin(signal.Wait(1s), notified);
  loop.RunFor(1s);
  EXPECT_EQ(notified, false);
}

TEST_F(SignalTest, UntilKeepsItsDeadlineThroughIdleNotifies) {
  std::optional<bool> met;
  Begin(signal.Until([] { return false; }, 1s), met);
  for (int i = 0; i < 4; ++i) {
    signal.Notify();
    loop.RunFor(300ms);
  }
  EXPECT_EQ(met, false);
}

TEST_F(SignalTest, ForgetsWaitersThatHaveGivenUp) {
  for (int i = 0; i < 1000; ++i) {
    std::optional<bool> notified;
    Begin(signal.Wait(5ms), notified);
  }
  EXPECT_LE(signal.waiters(), 1);
}

}  // namespace
}  // namespace allot
