#pragma once

#include <vector>

#include "operator/placement/waste.h"

namespace allot {

// A node's room, and what the forecast makes of it.
struct Appraisal {
  NodeRoom room;
  float usable = 0;
  float stranded = 0;
  std::uint32_t kind = 0;  // For Appraisals::KindOf and WasteOf.
};

// Keeps each node's appraisal until the node or the forecast changes.
class Appraisals {
 public:
  explicit Appraisals(Forecast forecast = {}) : forecast_(std::move(forecast)) {}

  // The book must have a node. Valid until the next call.
  [[nodiscard]] const Appraisal& Of(const NodeBook& book) {
    if (book.index >= entries_.size()) entries_.resize(book.index + 1);
    Entry& entry = entries_[book.index];
    if (entry.revision != book.revision || entry.node != book.node)
      entry = {book.node, book.revision, Appraise(book)};
    return entry.appraisal;
  }

  [[nodiscard]] bool has_forecast() const { return !forecast_.empty(); }
  [[nodiscard]] const GpuKind& KindOf(std::uint32_t kind) const { return kinds_[kind]; }
  [[nodiscard]] const WasteModel& WasteOf(std::uint32_t kind) const { return models_[kind]; }

 private:
  struct Entry {
    NodePtr node;
    std::uint64_t revision = 0;
    Appraisal appraisal;
  };

  Appraisal Appraise(const NodeBook& book);

  Forecast forecast_;
  std::vector<GpuKind> kinds_;
  std::vector<WasteModel> models_;  // One for each kind.
  std::vector<Entry> entries_;      // By NodeBook::index.
};

}  // namespace allot
