#pragma once

#include <string>
#include <string_view>

#include "operator/runtime/async/async.h"
#include "operator/runtime/http/transport.h"

namespace allot {

// Percent-encodes a path segment or query value, so that a user's text stays text.
[[nodiscard]] std::string UrlEscape(std::string_view text);

// A kind of API object, and its URLs.
struct Resource {
  std::string_view group_version;  // "v1", "policy/v1"
  std::string_view plural;

  // Without a name, the collection; without a namespace, across the cluster.
  [[nodiscard]] std::string Path(std::string_view ns = {}, std::string_view name = {}) const;
};

inline constexpr Resource kPods{"v1", "pods"};
inline constexpr Resource kNodes{"v1", "nodes"};
inline constexpr Resource kConfigMaps{"v1", "configmaps"};
inline constexpr Resource kLeases{"coordination.k8s.io/v1", "leases"};

// The API server, for coroutines. Throttled calls are retried, as are reads that fail. A write whose
// outcome is unknown is not: only its caller knows how to find out what happened.
class Api {
 public:
  // More of them wait their turn. A reconciler with this many workers can keep all busy.
  static constexpr int kCallsAtOnce = 64;

  Api(Loop& loop, Transport& transport) : loop_(loop), transport_(transport) {}

  // Waits for its turn, behind kCallsAtOnce others.
  Task<ApiResponse> Call(ApiRequest request);
  // Waits for nothing, which is why the Lease is renewed this way.
  Future<ApiResponse> CallOnce(ApiRequest request);

  Task<ApiResponse> Get(std::string path);
  Task<ApiResponse> Create(std::string path, std::string body);
  Task<ApiResponse> Replace(std::string path, std::string body);
  Task<ApiResponse> Patch(std::string path, std::string merge_patch);
  Task<ApiResponse> Delete(std::string path, std::string options = {});

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] Transport& transport() const { return transport_; }

 private:
  Loop& loop_;
  Transport& transport_;
  Semaphore turns_{loop_, kCallsAtOnce};
};

}  // namespace allot
