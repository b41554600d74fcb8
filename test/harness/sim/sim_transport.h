#pragma once

#include "test/harness/sim/fake_api.h"
#include "test/harness/sim/sim_loop.h"

namespace allot::test {

enum class Fate {
  kServed,
  kReplyLost,
  kLandsLate,  // The client gives up, and the request reaches the server long after.
  kSentTwice,  // As cpprestsdk does when a reused connection closes; the second reply is the one heard.
  kConflict,
  kThrottled,
  kServerError,
  kForbidden,
};

// What the network does to one client. Tests change it as they go.
struct Weather {
  std::function<Fate(const ApiRequest&)> fate;
  std::function<Duration(const ApiRequest&)> reply_delay;
  std::map<std::string, Duration, std::less<>> watch_delay;  // By plural.
  // By plural: the status that answers every call and new watch, as for a lapsed token, role or CRD.
  std::map<std::string, int, std::less<>> refusals;
  Instant calm_after;  // When the last thing that was delayed will have arrived.
};

// A client's connection to the in-memory server, on simulated time.
class SimTransport final : public Transport {
 public:
  // `network` is a process that never pauses: requests travel on, whatever becomes of their sender.
  SimTransport(SimClock& clock, Loop& network, Loop& client, FakeApi& api)
      : clock_(clock), network_(network), client_(client), api_(api) {}

  void Send(ApiRequest request, std::function<void(ApiResponse)> done) override;
  [[nodiscard]] std::unique_ptr<Stream> Open(ApiRequest request, std::function<void(std::string_view)> line,
                                             std::function<void(ApiResponse)> done) override;

  // Ends the open watches, of one kind or of all. Events on their way are lost.
  void DropWatches(std::string_view plural = {});

  Weather weather;

 private:
  struct Watch;
  class Handle;

  [[nodiscard]] std::optional<ApiResponse> RefusalOf(const ApiRequest& request) const;
  [[nodiscard]] Duration Latency() { return 1ms + clock_.UpTo(3ms); }
  void Deliver(std::function<void()> arrival, Duration travel);

  SimClock& clock_;
  Loop& network_;
  Loop& client_;
  FakeApi& api_;
  std::list<std::weak_ptr<Watch>> watches_;
};

}  // namespace allot::test
