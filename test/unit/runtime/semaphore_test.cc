#include "test/unit/runtime/mock_transport.h"

namespace allot {
namespace {

class SemaphoreTest : public fixtures::MockedApiTest {
 protected:
  Task<Semaphore::Permit> Enter() { co_return co_await semaphore.Acquire(); }

  Semaphore semaphore{loop, 1};
};

TEST_F(SemaphoreTest, LetsWaitersInOneAtATimeAsTheyCame) {
  std::array<std::optional<Semaphore::Permit>, 3> permits;
  for (auto& permit : permits) Begin(Enter(), permit);
  for (std::size_t i = 0; i < permits.size(); ++i) {
    loop.RunFor(0s);
    for (std::size_t j = 0; j < permits.size(); ++j) EXPECT_EQ(permits[j].has_value(), i == j) << i << j;
    permits[i].reset();
  }
}

TEST_F(SemaphoreTest, AWaiterThatHasGoneUsesUpNoPermit) {
  std::optional<Semaphore::Permit> first;
  std::optional<Semaphore::Permit> last;
  Begin(Enter(), first);
  std::ignore = semaphore.Acquire();
  Begin(Enter(), last);
  first.reset();
  loop.RunFor(0s);
  EXPECT_TRUE(last.has_value());
}

}  // namespace
}  // namespace allot
