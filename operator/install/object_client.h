#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/install/object.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/api.h"

namespace allot::install {

// Reads and writes objects of any kind that the API server says it has. Each call runs the loop until it is
// done. Errors name the object.
class ObjectClient {
 public:
  ObjectClient(EventLoop& loop, Transport& transport) : loop_(loop), api_(loop, transport) {}

  // Such as "v1.34.3-gke.1".
  [[nodiscard]] Result<std::string> Version();
  [[nodiscard]] Result<bool> Serves(const std::string& api_version);

  // Null if there is no such object, or no such kind.
  [[nodiscard]] Result<Json> Get(const ObjectId& id);
  // Only their metadata, from all namespaces. None if there is no such kind.
  [[nodiscard]] Result<std::vector<Json>> List(const Kind& kind, std::string_view label_selector);

  // Server-side, taking fields over from other managers. Returns the object as it then is.
  [[nodiscard]] Result<Json> Apply(const Json& object, std::string_view manager, bool dry_run);
  [[nodiscard]] Result<> Patch(const ObjectId& id, const Json& json_patch);
  // Not an error if it has gone already.
  [[nodiscard]] Result<> Delete(const Json& object);

 private:
  // Status 404 if the kind is not served. The request's path is only the query.
  [[nodiscard]] ApiResponse Call(const ObjectId& id, ApiRequest request);
  [[nodiscard]] Result<std::map<std::string, std::string>> PluralsOf(const std::string& api_version);

  EventLoop& loop_;
  Api api_;
  std::map<std::string, std::map<std::string, std::string>> plurals_;  // By API version, then by kind.
};

}  // namespace allot::install
