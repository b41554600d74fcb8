#pragma once

#include <optional>
#include <string_view>

namespace allot {

// What the ledger and placement may know about one way of sharing GPUs. The rest is in its BackendRules.
struct BackendTraits {
  // A Backend is the address of its traits, so a copy would be another backend.
  struct Unique {
    Unique() = default;
    Unique(const Unique&) = delete;
  } unique;
  std::string_view name;
  // The kubelet picks the GPU, and a reservation holds it for a group of pods. Otherwise the node registers
  // its GPUs, and Allot picks among them by UUID.
  bool uses_groups = false;
  // A DRA driver publishes the GPUs. Pods have them through ResourceClaims, which others allocate too.
  bool uses_claims = false;
  std::string_view count_resource;  // Counts a container's shares, if the device plugin has such a resource.
  std::string_view node_label;      // Must name a pod's node, if the device plugin looks for one.
};

// The default, and the way of every node that no other backend serves.
inline constexpr BackendTraits kReservationBackend{.name = "reservation", .uses_groups = true};
// The way of a node whose GPUs only a DRA driver offers.
inline constexpr BackendTraits kDraBackend{.name = "dra", .uses_claims = true};

// Refers to the traits of one backend, which are a constant in its folder.
class Backend {
 public:
  constexpr Backend(const BackendTraits& traits = kReservationBackend) : traits_(&traits) {}
  constexpr const BackendTraits* operator->() const { return traits_; }
  bool operator==(const Backend&) const = default;

 private:
  const BackendTraits* traits_;
};

// Which of the places that fit is taken.
enum class Policy { kFragmentation, kBinpack, kSpread };

[[nodiscard]] constexpr std::optional<Policy> ParsePolicy(std::string_view name) {
  if (name == "fragmentation") return Policy::kFragmentation;
  if (name == "binpack") return Policy::kBinpack;
  if (name == "spread") return Policy::kSpread;
  return std::nullopt;
}

}  // namespace allot
