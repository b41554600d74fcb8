#include "operator/ledger/dra_pool.h"

#include <algorithm>

#include "operator/base/text.h"

namespace allot {
namespace {

using Form = DraDevice::Kind;

constexpr std::int64_t kMostSlots = 1 << 16;

bool IsPart(const DraDevice& device) { return device.kind == Form::kMig || device.kind == Form::kPartition; }

std::int64_t MibOf(std::int64_t bytes) { return std::min(bytes / kMebibyte, kMaxGpuMib); }

std::string_view CounterSetOf(const DraDevice& device) {
  if (device.draws.empty()) return {};
  const std::string_view counter = device.draws.begin()->first;
  return counter.substr(0, counter.find('/'));
}

// Whole cards may share counters too, so those say least.
bool OnOneCard(const DraDevice& a, const DraDevice& b) {
  if (!a.card_address.empty() && !b.card_address.empty()) return a.card_address == b.card_address;
  if (!a.card_uuid.empty() && !b.card_uuid.empty()) return a.card_uuid == b.card_uuid;
  return (IsPart(a) || IsPart(b)) && !a.draws.empty() && CounterSetOf(a) == CounterSetOf(b);
}

// AMD publishes the eight partitions that a card could have as one device.
int SeatsOf(const DraDevice& device) {
  std::int64_t seats = kMostSlots;
  for (const auto& [name, capacity] : device.capacities) {
    if (capacity.unasked > 0) seats = std::min(seats, capacity.value / capacity.unasked);
  }
  const bool divided = device.shareable && device.kind == Form::kPartition && seats < kMostSlots;
  return divided ? static_cast<int>(std::max<std::int64_t>(seats, 1)) : 1;
}

Partition PartitionOf(const DraDevice& device, const DraPool::Card& card) {
  const int seats = SeatsOf(device);
  const std::int64_t mib = MibOf(device.memory().value / seats);
  if (device.kind == Form::kMig) return MigInstance(device.profile, mib, MibOf(card.bytes));
  // Devices that draw on counters are alternatives to each other. Others are equal parts that exist together.
  const auto parts =
      std::ranges::count_if(card.entries, [](const auto* entry) { return IsPart(*entry->device); });
  const std::int64_t of = device.draws.empty() && IsPart(device) ? seats * parts : seats;
  return {.profile = device.profile, .mib = mib, .millionths = kMillion / of, .seats = seats};
}

std::int64_t LeastOf(const DraCapacity& capacity) { return capacity.policy.RoundUp(0).value_or(0); }

}  // namespace

int SlotsOf(const DraDevice& device) {
  std::int64_t slots = kMostSlots;
  for (const auto& [name, capacity] : device.capacities) {
    if (name != "memory" && LeastOf(capacity) > 0)
      slots = std::min(slots, capacity.value / LeastOf(capacity));
  }
  return slots < kMostSlots ? static_cast<int>(std::max<std::int64_t>(slots, 1)) : 0;
}

int SlotsOf(const DraDevice& device, const ResourceClaim::Allocation& allocation) {
  std::int64_t slots = 1;
  for (const auto& [name, capacity] : device.capacities) {
    if (const std::int64_t least = LeastOf(capacity); name != "memory" && least > 0)
      slots = std::max(slots, (allocation.Consumed(name) + least - 1) / least);
  }
  return static_cast<int>(std::min(slots, kMostSlots));
}

DraPool::DraPool(const std::string& key, std::vector<ResourceSlicePtr> slices, const DraRules& rules)
    : slices_(std::move(slices)) {
  std::int64_t newest = 0;
  for (const ResourceSlicePtr& slice : slices_) newest = std::max(newest, slice->generation);
  std::erase_if(slices_, [newest](const ResourceSlicePtr& slice) { return slice->generation != newest; });
  for (const ResourceSlicePtr& slice : slices_) {
    node_ = slice->node;
    counters_.insert(slice->counters.begin(), slice->counters.end());
    for (const DraDevice& device : slice->devices) entries_.emplace(device.name, Entry{&device});
  }
  for (auto& [name, entry] : entries_) Judge(entry, slices_.front()->pool, rules);
  GroupIntoCards();
  for (Card& card : cards_) Describe(card, key, rules);
}

const DraPool::Entry* DraPool::Find(std::string_view device) const {
  const auto found = entries_.find(device);
  return found == entries_.end() ? nullptr : &found->second;
}

std::int64_t DraPool::Counter(std::string_view name) const {
  const auto found = counters_.find(name);
  return found == counters_.end() ? 0 : found->second;
}

void DraPool::Judge(Entry& entry, std::string_view pool, const DraRules& rules) const {
  const DraDevice& device = *entry.device;
  entry.obstacle = device.obstacle;
  for (const auto& [name, rule] : rules.taints) {
    if (rule->selects(device, pool))
      entry.obstacle = fmt::format("has the taint {}, from DeviceTaintRule {}", rule->taint, name);
  }
  for (const auto& [counter, amount] : device.draws) {
    if (amount > Counter(counter)) entry.obstacle = "needs more of counter " + counter + " than the pool has";
  }
  entry.barred = !entry.obstacle.empty();
  if (entry.barred) return;

  entry.obstacle = "is in no DeviceClass for shares: " + Join(rules.share_classes, ", ");
  for (const std::string& name : rules.share_classes) {
    const auto found = rules.classes.find(name);
    const Result<bool> selected = found == rules.classes.end() ? false : found->second->selects(device);
    if (!selected)
      entry.obstacle = fmt::format("cannot be judged by DeviceClass {}: {}", name, selected.error());
    if (!selected.value_or(false)) continue;
    entry.through = found->second;
    return entry.obstacle.clear();
  }
}

void DraPool::GroupIntoCards() {
  std::vector<Entry*> wholes_first;
  wholes_first.reserve(entries_.size());
  for (auto& [name, entry] : entries_) wholes_first.push_back(&entry);
  std::ranges::sort(wholes_first, {},
                    [](const Entry* entry) { return std::tie(entry->device->kind, entry->device->name); });
  std::map<std::string_view, std::size_t> card_of_set;
  for (Entry* entry : wholes_first) {
    const DraDevice& device = *entry->device;
    auto card = std::ranges::find_if(
        cards_, [&device](const Card& known) { return OnOneCard(*known.entries.front()->device, device); });
    if (card == cards_.end()) card = cards_.insert(card, {device.name, device.card_uuid});
    entry->card = card - cards_.begin();
    card->entries.push_back(entry);
    if (!device.draws.empty())
      entangled_ |= card_of_set.try_emplace(CounterSetOf(device), entry->card).first->second != entry->card;
  }
}

// The largest that any of these says, since MIG instances never add up to their card.
std::int64_t DraPool::BytesOf(const Card& card) const {
  const DraDevice& first = *card.entries.front()->device;
  if (first.kind == Form::kWhole && first.memory().value > 0) return first.memory().value;
  if (const std::int64_t counted = Counter(KeyOf(CounterSetOf(first), "memory")); counted > 0) return counted;
  std::int64_t largest = first.kind == Form::kMig ? NominalMib(first.model) * kMebibyte : 0;
  std::int64_t together = 0;
  for (const Entry* entry : card.entries) {
    const DraDevice& device = *entry->device;
    largest = std::max(largest, device.memory().value);
    together += device.draws.empty() && IsPart(device) ? device.memory().value : 0;
  }
  return std::max(largest, together);
}

Layout DraPool::LayoutOf(const Card& card) const {
  const Entry& first = *card.entries.front();
  Layout layout{.undivided = first.device->kind != Form::kWhole || !first.through ? Layout::Undivided::kClosed
                             : first.device->shareable                            ? Layout::Undivided::kShared
                                                       : Layout::Undivided::kWholeOnly,
                .bytes = first.device->memory().policy};
  const auto is = [](Form kind) {
    return [kind](const Entry* entry) { return entry->device->kind == kind; };
  };
  layout.always_cut = layout.undivided != Layout::Undivided::kShared &&
                      std::ranges::any_of(card.entries, is(Form::kPartition));

  std::vector<const Entry*> parts;
  DraAmounts drawn_on;
  for (const Entry* entry : card.entries) {
    if (!IsPart(*entry->device) && !(layout.always_cut && is(Form::kWhole)(entry))) continue;
    parts.push_back(entry);
    drawn_on.insert(entry->device->draws.begin(), entry->device->draws.end());
  }
  for (const auto& [counter, amount] : drawn_on) layout.counters.push_back(Counter(counter));
  for (const Entry* entry : parts) {
    const DraDevice& device = *entry->device;
    Partition& partition = layout.partitions.emplace_back(PartitionOf(device, card));
    partition.name = device.name;
    partition.usable = entry->through != nullptr;
    for (const auto& [counter, amount] : drawn_on)
      partition.draws.push_back(device.draws.contains(counter) ? device.draws.at(counter) : 0);
  }
  layout.Sort();
  return layout;
}

void DraPool::Describe(Card& card, const std::string& key, const DraRules& rules) const {
  const Entry& first = *card.entries.front();
  const DraDevice& device = *first.device;
  const auto stands_for_gpus = [&device](const auto& named) {
    return named.second->serves_whole_gpus && named.second->selects(device).value_or(false);
  };
  card.bytes = BytesOf(card);
  const bool rounds = device.kind == Form::kWhole && device.shareable && MibOf(device.memory().value) > 0;
  card.device = {
      .uuid = card.uuid.empty() ? KeyOf(key, card.name) : card.uuid,
      .model = device.model,
      .mib = MibOf(card.bytes),
      .slots = rounds ? SlotsOf(device) : 0,
      .numa = device.numa,
      .rounding = rounds ? Device::Rounding::kPolicy : Device::Rounding::kExact,
      .healthy = !std::ranges::all_of(card.entries, &Entry::barred),
      .mig = device.kind == Form::kMig,
      .claimable = !IsPart(device) && !first.barred && std::ranges::any_of(rules.classes, stands_for_gpus),
      .layout = LayoutPtr(LayoutOf(card))};
}

}  // namespace allot
