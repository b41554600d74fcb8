#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "operator/base/meta.h"
#include "operator/runtime/kube/api.h"

namespace allot {

// Writes Kubernetes Events about core objects, best effort and in the background. The same event about the
// same object is written once in ten minutes.
class EventRecorder {
 public:
  explicit EventRecorder(Api& api) : api_(api), scope_(api.loop()) {}

  void Normal(std::string_view kind, const Meta& about, std::string_view reason, std::string_view message);
  void Warning(std::string_view kind, const Meta& about, std::string_view reason, std::string_view message);

 private:
  void Record(std::string_view type, std::string_view kind, const Meta& about, std::string_view reason,
              std::string_view message);
  Task<> Send(std::string path, std::string body);

  Api& api_;
  std::unordered_map<std::size_t, Instant> recent_;
  int in_flight_ = 0;
  Scope scope_;
};

}  // namespace allot
