#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "operator/runtime/http/inbox.h"
#include "operator/runtime/kube/connection.h"
#include "operator/runtime/kube/credentials.h"

namespace allot {

// Moves requests and replies to and from one server, on a thread of its own. It is all that has to be
// written again to replace cpprestsdk. It does not time requests.
class HttpClient {
 public:
  // Ends the exchange, if it is still under way.
  using Cancel = std::function<void()>;
  class Channel;

  [[nodiscard]] static Result<std::unique_ptr<HttpClient>> Create(const Connection& connection);
  explicit HttpClient(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
  // Waits briefly for cancelled exchanges to wind down.
  ~HttpClient();

  // A POST or PATCH is sent again, unannounced, if a reused connection closes before any reply.
  [[nodiscard]] Cancel Start(std::shared_ptr<const ApiRequest> request, CredentialSource::Shared credential,
                             std::shared_ptr<Inbox> inbox);

 private:
  std::shared_ptr<Channel> channel_;
};

}  // namespace allot
