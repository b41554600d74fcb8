#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "operator/base/meta.h"
#include "operator/base/result.h"
#include "operator/model/layout.h"

namespace allot {

inline constexpr std::string_view kDeleteProtection = "resource.kubernetes.io/delete-protection";

// Amounts by name: of capacities, without the driver's own domain, and of counters, as "<set>/<counter>".
using DraAmounts = std::map<std::string, std::int64_t, std::less<>>;

struct DraCapacity {
  std::int64_t value = 0;
  std::int64_t unasked = 0;  // What an allocation takes if its request does not say.
  RequestPolicy policy;
};

struct DraDevice {
  enum class Kind : std::uint8_t { kWhole, kMig, kPartition, kPassthrough };
  struct Version {
    std::string text;
  };
  using Attribute = std::variant<bool, std::int64_t, std::string, Version>;

  std::string name;
  std::string driver;
  std::map<std::string, Attribute, std::less<>> attributes;  // Named like the capacities.
  std::map<std::string, DraCapacity, std::less<>> capacities;
  DraAmounts draws;
  bool shareable = false;
  std::string obstacle;  // Why nothing may be allocated on it, such as a taint.

  // What its vendor means by the attributes.
  Kind kind = Kind::kWhole;
  std::string card_uuid;
  std::string card_address;  // On the PCI bus.
  std::string model;
  std::string profile;
  int numa = 0;

  // Zero if it does not say.
  [[nodiscard]] DraCapacity memory() const {
    const auto found = capacities.find("memory");
    return found == capacities.end() ? DraCapacity() : found->second;
  }
};

struct ResourceSlice {
  Meta meta;
  std::string driver;
  std::string pool;
  std::string node;
  std::int64_t generation = 0;
  std::vector<DraDevice> devices;
  DraAmounts counters;
};

struct DeviceClass {
  Meta meta;
  std::function<Result<bool>(const DraDevice&)> selects;
  std::string config;              // JSON, passed on unread.
  bool serves_whole_gpus = false;  // It stands for the extended resource nvidia.com/gpu.
};

// Only one whose taint keeps claims off selects anything.
struct DeviceTaintRule {
  Meta meta;
  std::function<bool(const DraDevice&, std::string_view pool)> selects;
  std::string taint;
};

struct ResourceClaim {
  // One allocated device. Those with admin access use nothing and are left out.
  struct Allocation {
    std::string driver;
    std::string pool;
    std::string device;
    bool shared = false;  // It takes only so much of a device that allows several allocations.
    DraAmounts consumed;
    std::size_t kind = 0;  // That of its request, or zero.

    [[nodiscard]] bool IsOn(const Allocation& other) const {
      return device == other.device && pool == other.pool && driver == other.driver;
    }
    [[nodiscard]] std::int64_t Consumed(std::string_view capacity) const {
      const auto found = consumed.find(capacity);
      return found == consumed.end() ? 0 : found->second;
    }
  };
  // Some devices that it asks for. Of alternatives, the first.
  struct Request {
    std::size_t kind = 0;  // A digest of what a device must be. Any that served one serves all of that kind.
    std::int64_t count = 1;
    bool any_gpu = false;  // Every whole GPU serves it.
    std::string device_class;
  };

  Meta meta;
  std::vector<Request> requests;
  bool intricate = false;  // Whether it can be allocated takes more than counting devices.
  std::int64_t gpus_wanted = 0;
  std::int64_t last_charge = 0;  // In millionths: the GPUs in an allocation that Allot had to give back.
  bool allocated = false;
  std::string node;  // If the allocation names one.
  std::vector<Allocation> devices;
  std::vector<std::string> consumers;    // UIDs in reservedFor.
  std::vector<Meta> reserved_by_binder;  // Those of them that Allot put there.
  std::vector<std::string> finalizers;
  bool abandoned = false;  // Marked by Allot after a failed bind.
  // It has the finalizer with which Kubernetes frees the allocation when the claim's last pod ends. Without
  // that it was allocated by hand, perhaps to keep a GPU out of use.
  bool freed_with_pods = false;
  Meta share_of;        // The pod for whose share Allot made it, if it says so.
  std::string attempt;  // With that: which attempt to bind the pod did.

  // A scheduler writes the allocation and the reservation together, so only a failed bind leaves this.
  [[nodiscard]] bool Unreserved() const { return allocated && consumers.empty() && freed_with_pods; }
  // Whether the allocation stays even when no pod is left to use it.
  [[nodiscard]] bool Outlasts() const { return !freed_with_pods || (Unreserved() && !abandoned); }
};

using ResourceSlicePtr = std::shared_ptr<const ResourceSlice>;
using DeviceClassPtr = std::shared_ptr<const DeviceClass>;
using DeviceTaintRulePtr = std::shared_ptr<const DeviceTaintRule>;
using ResourceClaimPtr = std::shared_ptr<const ResourceClaim>;

}  // namespace allot
