#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "operator/model/dra.h"
#include "operator/model/node.h"

namespace allot {

// What says which devices may be used, and for what.
struct DraRules {
  std::vector<std::string> share_classes;  // Names, in the order in which they are tried.
  std::map<std::string, DeviceClassPtr> classes;
  std::map<std::string, DeviceTaintRulePtr> taints;
};

// The newest generation of one pool, as physical cards. A driver may publish many devices for one card: the
// whole, its partitions, every partition that it could have, and the whole again for virtual machines.
class DraPool {
 public:
  struct Entry {
    const DraDevice* device = nullptr;
    std::size_t card = 0;
    DeviceClassPtr through;  // The class in which a share may claim it. Null if there is an obstacle.
    std::string obstacle;
    bool barred = false;  // That obstacle holds for every claim.
  };
  struct Card {
    std::string name;  // Of its whole device, or else its first.
    std::string uuid;
    std::int64_t bytes = 0;
    Device device;
    std::vector<const Entry*> entries;  // The one that it is named after comes first.
  };

  DraPool(const std::string& key, std::vector<ResourceSlicePtr> slices, const DraRules& rules);
  DraPool(const DraPool&) = delete;

  [[nodiscard]] const std::string& node() const { return node_; }
  [[nodiscard]] std::span<const Card> cards() const { return cards_; }
  [[nodiscard]] const Entry* Find(std::string_view device) const;
  // Zero for one that the pool has not published.
  [[nodiscard]] std::int64_t Counter(std::string_view name) const;
  // Whether two cards draw on one counter.
  [[nodiscard]] bool entangled() const { return entangled_; }

 private:
  void Judge(Entry& entry, std::string_view pool, const DraRules& rules) const;
  void GroupIntoCards();
  [[nodiscard]] std::int64_t BytesOf(const Card& card) const;
  [[nodiscard]] Layout LayoutOf(const Card& card) const;
  void Describe(Card& card, const std::string& key, const DraRules& rules) const;

  std::vector<ResourceSlicePtr> slices_;  // They own the devices.
  std::string node_;
  std::map<std::string_view, Entry> entries_;
  DraAmounts counters_;
  std::vector<Card> cards_;
  bool entangled_ = false;
};

// How many allocations that ask for the least of everything but memory the device takes, or zero for any
// number. And how many of those an allocation counts as.
[[nodiscard]] int SlotsOf(const DraDevice& device);
[[nodiscard]] int SlotsOf(const DraDevice& device, const ResourceClaim::Allocation& allocation);

}  // namespace allot
