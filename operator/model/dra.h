#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operator/base/meta.h"

namespace allot {

inline constexpr std::string_view kDeleteProtection = "resource.kubernetes.io/delete-protection";

struct DraDevice {
  std::string name;
  std::string uuid;
  std::string parent_uuid;  // For a partition.
  std::string counter_set;  // A GPU and its partitions draw on the same one.
  std::string model;
  std::int64_t bytes = 0;
  bool partition = false;
};

struct ResourceSlice {
  Meta meta;
  std::string driver;
  std::string pool;
  std::string node;
  std::int64_t generation = 0;
  std::vector<DraDevice> devices;
};

struct ResourceClaim {
  // One allocated device. Those with admin access use nothing and are left out.
  struct Allocation {
    std::string driver;
    std::string pool;
    std::string device;
    bool shared = false;  // It takes `bytes` of a device that allows several allocations.
    std::int64_t bytes = 0;
    std::size_t kind = 0;  // That of its request, or zero.
  };
  // Some devices that it asks for. Of alternatives, the first.
  struct Request {
    std::size_t kind = 0;  // A digest of what a device must be. Any that served one serves all of that kind.
    std::int64_t count = 1;
    bool any_gpu = false;  // Every whole GPU serves it.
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
};

using ResourceSlicePtr = std::shared_ptr<const ResourceSlice>;
using ResourceClaimPtr = std::shared_ptr<const ResourceClaim>;

}  // namespace allot
