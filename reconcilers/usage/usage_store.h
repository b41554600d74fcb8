#pragma once

#include "operator/codec/usage_codec.h"
#include "operator/runtime/kube/api.h"

namespace allot {

// Reads and writes the ConfigMaps that operator/codec/usage_codec.h describes.
class UsageStore {
 public:
  struct Stored {
    StoredUsage usage;
    Version version = 0;  // Zero if there is no such object.
  };

  UsageStore(Api& api, std::string ns) : api_(api), ns_(std::move(ns)) {}

  Task<Result<Stored>> Read(std::string name);
  // On condition of the version. Gives the new one.
  Task<Result<Version>> Write(std::string name, Stored stored);
  // Copies one whole day into its month, from which it drops any other month's. Safe to repeat.
  Task<Result<>> Archive(Day day, Timesheet::Seconds seconds);
  // All that is kept from that day on.
  Task<Result<StoredUsage>> ReadSince(Day first);

 private:
  Api& api_;
  const std::string ns_;
};

}  // namespace allot
