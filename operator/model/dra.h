#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operator/base/meta.h"

namespace allot {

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
  };

  Meta meta;
  std::int64_t gpus_wanted = 0;
  bool allocated = false;
  std::string node;  // If the allocation names one.
  std::vector<Allocation> devices;
  std::vector<std::string> consumers;    // UIDs in reservedFor.
  std::vector<Meta> reserved_by_binder;  // Those of them that Allot put there.
  std::vector<std::string> finalizers;
  bool abandoned = false;  // Marked by Allot after a failed bind.
};

using ResourceSlicePtr = std::shared_ptr<const ResourceSlice>;
using ResourceClaimPtr = std::shared_ptr<const ResourceClaim>;

}  // namespace allot
