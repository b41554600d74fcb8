#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "operator/ledger/ledger.h"

namespace allot::test {

// The whole content in a canonical form, for comparing two ledgers.
[[nodiscard]] inline std::string Describe(const Ledger& ledger) {
  std::vector<std::string> lines;
  for (const auto& book : ledger.nodes()) {
    if (!book || book->Empty()) continue;
    lines.push_back(fmt::format("{} cpu={} memory={} whole={} reserved={} exposed={}", book->name,
                                book->used.cpu_milli, book->used.memory, book->used.gpus, book->reserved_gpus,
                                book->exposed_gpus));
    for (const Booking* booking : book->bookings) {
      lines.push_back(fmt::format("{} pod {} stage={}", book->name, booking->pod->meta.uid,
                                  fmt::underlying(booking->stage)));
    }
    for (const Gpu& gpu : book->gpus) {
      lines.push_back(fmt::format("{} gpu {} uuid={} state={} memory={} cores={} slots={} reservations={}",
                                  book->name, gpu.id, gpu.device.uuid, fmt::underlying(gpu.state),
                                  gpu.used.memory, gpu.used.cores, gpu.used.slots, gpu.reservations.size()));
    }
    for (const DraGpu& gpu : book->dra_gpus)
      lines.push_back(
          fmt::format("{} device {} used={} claims={}", book->name, gpu.id, gpu.used, gpu.claims.size()));
  }
  const auto describe = [&lines](const std::string& what, const Usage& usage) {
    for (const auto& [resource, amount] : usage.ToAmounts()) {
      if (amount != 0) lines.push_back(fmt::format("{} {}={}", what, resource, amount));
    }
  };
  for (const auto& [queue, holdings] : ledger.accounts().queues.holdings())
    describe("queue " + queue, holdings.used);
  describe("capacity", ledger.accounts().capacity());
  std::ranges::sort(lines);
  return Join(lines, "\n");
}

}  // namespace allot::test
