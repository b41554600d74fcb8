#include "test/harness/sim/sim_transport.h"

namespace allot::test {
namespace {

ApiResponse Silence() { return {.body = "connection reset"}; }

}  // namespace

struct SimTransport::Watch {
  std::string plural;
  std::function<void(std::string_view)> line;
  std::function<void(ApiResponse)> done;
  std::shared_ptr<FakeApi::LineSink> sink;  // Null once the watch has been dropped.
  Instant last_arrival;
};

class SimTransport::Handle final : public Stream {
 public:
  explicit Handle(std::shared_ptr<Watch> watch) : watch_(std::move(watch)) {}

 private:
  std::shared_ptr<Watch> watch_;
};

std::optional<ApiResponse> SimTransport::RefusalOf(const ApiRequest& request) const {
  for (const auto& [plural, status] : weather.refusals) {
    // For a kind that it does not serve, the API server answers in plain text.
    if (request.path.find("/" + plural) != std::string::npos)
      return ApiResponse{status,
                         status == 404 ? "404 page not found" : R"({"kind":"Status","message":"refused"})"};
  }
  return std::nullopt;
}

void SimTransport::Deliver(std::function<void()> arrival, Duration travel) {
  network_.Post([this, arrival = std::move(arrival)]() mutable { client_.Post(std::move(arrival)); }, travel);
}

void SimTransport::Send(ApiRequest request, std::function<void(ApiResponse)> done) {
  const Fate fate = weather.fate ? weather.fate(request) : Fate::kServed;
  const Duration delay = weather.reply_delay ? weather.reply_delay(request) : 0s;
  // Called once.
  auto reply = [this, delay, done = std::move(done)](ApiResponse response) mutable {
    Deliver([done = std::move(done), response = std::move(response)]() mutable { done(std::move(response)); },
            Latency() + delay);
  };
  if (const std::optional<ApiResponse> refusal = RefusalOf(request)) return reply(*refusal);
  if (fate == Fate::kConflict)
    return reply({409, R"({"kind":"Status","message":"the object has been modified"})"});
  if (fate == Fate::kForbidden) return reply({403, R"({"kind":"Status","message":"forbidden"})"});
  if (fate == Fate::kThrottled) return reply({429, "Too many requests, please try again later.", 1s});
  if (fate == Fate::kServerError)
    return reply({500, R"({"kind":"Status","message":"etcdserver: leader changed"})"});

  Duration travel = Latency();
  if (fate == Fate::kLandsLate) {
    reply(Silence());
    travel += clock_.UpTo(clock_.Chance(0.5) ? 100ms : 20s);
    weather.calm_after = std::max(weather.calm_after, clock_.Now() + travel);
  }
  network_.Post(
      [this, fate, reply = std::move(reply), request = std::move(request)]() mutable {
        if (fate == Fate::kSentTwice) api_.Handle(request);
        ApiResponse response = api_.Handle(request);
        if (fate != Fate::kLandsLate) reply(fate == Fate::kReplyLost ? Silence() : std::move(response));
      },
      travel);
}

std::unique_ptr<Transport::Stream> SimTransport::Open(ApiRequest request,
                                                      std::function<void(std::string_view)> line,
                                                      std::function<void(ApiResponse)> done) {
  const std::string path = request.path.substr(0, request.path.find('?'));
  const auto watch =
      std::make_shared<Watch>(Watch{path.substr(path.rfind('/') + 1), std::move(line), std::move(done)});
  if (const std::optional<ApiResponse> refusal = RefusalOf(request)) {
    client_.Post(
        [weak = std::weak_ptr(watch), refusal] {
          if (const auto still = weak.lock()) still->done(*refusal);
        },
        Latency());
    return std::make_unique<Handle>(watch);
  }
  watch->sink =
      std::make_shared<FakeApi::LineSink>([this, weak = std::weak_ptr(watch)](const std::string& event) {
        Watch& open = *weak.lock();
        const auto delay = weather.watch_delay.find(open.plural);
        open.last_arrival =
            std::max(open.last_arrival,
                     clock_.Now() + Latency() + (delay != weather.watch_delay.end() ? delay->second : 0s));
        weather.calm_after = std::max(weather.calm_after, open.last_arrival);
        Deliver(
            [weak, event = event] {
              if (const auto still = weak.lock(); still && still->sink) still->line(event);
            },
            open.last_arrival - clock_.Now());
      });
  api_.Watch(request.path, watch->sink);
  watches_.remove_if([](const auto& weak) { return weak.expired(); });
  watches_.push_back(watch);
  return std::make_unique<Handle>(watch);
}

void SimTransport::DropWatches(std::string_view plural) {
  for (const auto& weak : watches_) {
    const auto watch = weak.lock();
    if (!watch || !watch->sink || (!plural.empty() && watch->plural != plural)) continue;
    watch->sink.reset();
    client_.Post([weak] {
      if (const auto still = weak.lock()) still->done(Silence());
    });
  }
}

}  // namespace allot::test
