#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/model/request.h"

// The ways in which one card can be divided, whoever offers them.
namespace allot {

// The amounts of something that may be asked for.
struct RequestPolicy {
  std::int64_t least = 0;
  std::int64_t step = 1;
  std::int64_t most = kMaxAmount;
  std::vector<std::int64_t> values;  // Ascending. If there are any, only these.

  // Nothing if the amount is too large.
  [[nodiscard]] std::optional<std::int64_t> RoundUp(std::int64_t amount) const;
  bool operator==(const RequestPolicy&) const = default;
};

// A part of a card that the hardware keeps apart, such as a MIG instance. It exists, or is made on demand.
struct Partition {
  std::string name;  // No other on the card has it.
  std::string profile;
  std::int64_t mib = 0;
  std::int64_t millionths = 0;  // Its nominal part of the card: a half, though 3g.20gb has a little less.
  int cores = 0;
  int seats = 1;  // How many like it the name stands for.
  bool usable = true;
  std::vector<std::int64_t> draws;  // On each of Layout::counters, once, however many seats are taken.

  [[nodiscard]] Share size() const { return mib > 0 ? Share::Mib(mib) : Share::Fraction(millionths); }
  [[nodiscard]] bool Holds(Share share) const {
    return usable && mib >= share.mib && millionths >= share.millionths;
  }
  bool operator==(const Partition&) const = default;
};

// A card is used either undivided, by any number of shares, or in partitions.
struct Layout {
  enum class Undivided : std::uint8_t { kShared, kWholeOnly, kClosed };

  Undivided undivided = Undivided::kShared;
  RequestPolicy bytes;                 // For shares of the undivided card.
  std::vector<Partition> partitions;   // After Sort, the smallest first.
  std::vector<std::int64_t> counters;  // What the partitions draw on, such as memory slices.
  bool always_cut = false;             // Every share gets a partition, whether or not it asked for one.

  void Sort();
  // With only what decides a share's size, so that cards of one kind compare equal.
  [[nodiscard]] Layout Sizes() const;
  [[nodiscard]] const Partition* Find(std::string_view name) const;
  [[nodiscard]] const Partition* SmallestFor(Share share) const;
  [[nodiscard]] bool HasRoomFor(const Partition& wanted, std::span<const Partition* const> taken) const;
  bool operator==(const Layout&) const = default;
};

// Compares what it points to.
struct LayoutPtr : std::shared_ptr<const Layout> {
  LayoutPtr() = default;
  explicit LayoutPtr(Layout layout) : shared_ptr(std::make_shared<const Layout>(std::move(layout))) {}
  bool operator==(const LayoutPtr& other) const {
    return get() == other.get() || (*this && other && **this == *other);
  }
};

// How many of a card's seven compute slices a MIG profile has: "3g.20gb" three, and "1c.3g.20gb" one.
[[nodiscard]] int SlicesOf(std::string_view profile);
// The end of a canonical model such as "a100-sxm4-40gb-mig-1g.5gb", which a node has under the strategy
// `single`.
[[nodiscard]] std::string_view MigProfileIn(std::string_view model);
// A MIG instance, of a card whose size may be unknown.
[[nodiscard]] Partition MigInstance(std::string_view profile, std::int64_t mib, std::int64_t card_mib);
// The size that a card is sold as, by its canonical model, or zero. Little else tells that of one in MIG
// mode.
[[nodiscard]] std::int64_t NominalMib(std::string_view model);

}  // namespace allot
