#include "test/harness/cluster/ports.h"

#include <random>

#include "test/harness/cluster/socket.h"

namespace allot::test {

Result<Ports> Ports::FindFree(int replicas) {
  constexpr int kLowest = 12000, kHighest = 30000;
  constexpr int kBlock = 5 + 3 * kMaxReplicas;
  if (replicas < 0 || replicas > kMaxReplicas) return Fail("replicas must be from 0 to {}", kMaxReplicas);
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const int first = kLowest + kBlock * static_cast<int>(random() % ((kHighest - kLowest) / kBlock));
    int free = 0;
    while (free < kBlock && IsPortFree(first + free)) ++free;
    if (free == kBlock) return Ports{first, replicas};
  }
  return Fail("found no {} free ports in a row from {} to {}", kBlock, kLowest, kHighest);
}

}  // namespace allot::test
