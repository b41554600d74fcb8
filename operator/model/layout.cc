#include "operator/model/layout.h"

#include <algorithm>
#include <array>

#include "operator/base/text.h"

namespace allot {

std::optional<std::int64_t> RequestPolicy::RoundUp(std::int64_t amount) const {
  if (!values.empty()) {
    const auto found = std::ranges::lower_bound(values, amount);
    return found == values.end() ? std::nullopt : std::optional(*found);
  }
  const std::int64_t rounded = least + (std::max(amount, least) - least + step - 1) / step * step;
  return rounded <= most ? std::optional(rounded) : std::nullopt;
}

void Layout::Sort() {
  std::ranges::sort(partitions, {}, [](const Partition& partition) {
    return std::tie(partition.millionths, partition.cores, partition.mib, partition.name);
  });
}

Layout Layout::Sizes() const {
  Layout sizes{.undivided = undivided, .bytes = bytes, .always_cut = always_cut};
  for (const Partition& partition : partitions) {
    Partition size{.mib = partition.mib, .millionths = partition.millionths, .cores = partition.cores};
    if (partition.usable && (sizes.partitions.empty() || sizes.partitions.back() != size))
      sizes.partitions.push_back(std::move(size));
  }
  return sizes;
}

const Partition* Layout::Find(std::string_view name) const {
  const auto found = std::ranges::find(partitions, name, &Partition::name);
  return found == partitions.end() ? nullptr : &*found;
}

const Partition* Layout::SmallestFor(Share share) const {
  const auto found = std::ranges::find_if(partitions, [share](const Partition& p) { return p.Holds(share); });
  return found == partitions.end() ? nullptr : &*found;
}

bool Layout::HasRoomFor(const Partition& wanted, std::span<const Partition* const> taken) const {
  if (const auto seated = std::ranges::count(taken, &wanted); seated > 0) return seated < wanted.seats;
  for (std::size_t counter = 0; counter < wanted.draws.size(); ++counter) {
    if (wanted.draws[counter] == 0) continue;
    std::int64_t drawn = wanted.draws[counter];
    for (auto other = taken.begin(); other != taken.end(); ++other)
      drawn += std::find(taken.begin(), other, *other) == other ? (*other)->draws[counter] : 0;
    if (drawn > counters[counter]) return false;
  }
  return true;
}

int SlicesOf(std::string_view profile) {
  const std::int64_t slices = ParseInt(profile.substr(0, profile.find_first_of("cg"))).value_or(7);
  return static_cast<int>(std::clamp<std::int64_t>(slices, 1, 7));
}

std::string_view MigProfileIn(std::string_view model) {
  constexpr std::string_view kMark = "-mig-";
  const std::size_t at = model.rfind(kMark);
  return at == std::string_view::npos ? std::string_view() : model.substr(at + kMark.size());
}

// Memory is dealt out in eighths, less a little that the driver keeps.
Partition MigInstance(std::string_view profile, std::int64_t mib, std::int64_t card_mib) {
  constexpr std::array kUsualEighths{1, 2, 4, 4, 4, 4, 8};  // By compute slices.
  const int slices = SlicesOf(profile);
  const std::int64_t eighths = card_mib > 0 && mib > 0
                                   ? std::clamp<std::int64_t>((8 * mib + card_mib / 2) / card_mib, 1, 8)
                                   : kUsualEighths[slices - 1];
  return {.name = std::string(profile),
          .profile = std::string(profile),
          .mib = mib,
          .millionths = eighths * kMillion / 8,
          .cores = 100 * slices / 7};
}

std::int64_t NominalMib(std::string_view model) {
  constexpr std::array<std::pair<std::string_view, int>, 5> kUnstated{
      {{"a30", 24}, {"h100-nvl", 94}, {"gh200", 96}, {"h200", 141}, {"b200", 180}}};
  for (const auto& [name, gibibytes] : kUnstated) {
    if (model.starts_with(name)) return std::int64_t{gibibytes} * 1024;
  }
  for (const std::string_view word : Split(model, '-')) {
    const auto gibibytes = word.ends_with("gb") ? ParseInt(word.substr(0, word.size() - 2)) : std::nullopt;
    if (gibibytes > 0 && gibibytes <= kMaxGpuMib / 1024) return *gibibytes * 1024;
  }
  return 0;
}

}  // namespace allot
