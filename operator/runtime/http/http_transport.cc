#include <algorithm>
#include <set>

#include "operator/base/text.h"
#include "operator/runtime/async/async.h"
#include "operator/runtime/http/http_client.h"

namespace allot {
namespace {

// The loop's side of every call: credentials, timeouts, and callbacks that stop when they are told to.
class HttpTransport final : public Transport {
 public:
  HttpTransport(Loop& loop, Connection connection, std::unique_ptr<HttpClient> client)
      : loop_(loop), client_(std::move(client)), credentials_(loop, std::move(connection)) {}

  ~HttpTransport() override {
    while (!calls_.empty()) Drop(*calls_.begin());
  }

  void Send(ApiRequest request, std::function<void(ApiResponse)> done) override {
    Begin(std::move(request), nullptr, std::move(done));
  }

  std::unique_ptr<Stream> Open(ApiRequest request, std::function<void(std::string_view)> line,
                               std::function<void(ApiResponse)> done) override {
    const auto call = Begin(std::move(request), std::move(line), std::move(done));
    return std::make_unique<OpenStream>(WhileLive(call, &HttpTransport::Drop));
  }

 private:
  using Clock = Inbox::Clock;

  struct Call {
    std::shared_ptr<const ApiRequest> request;
    std::function<void(std::string_view)> line;
    std::function<void(ApiResponse)> done;
    std::shared_ptr<Inbox> inbox;
    CredentialSource::Shared credential;
    HttpClient::Cancel cancel;
    std::optional<ApiResponse> unauthorized;  // The answer to the first attempt, during the second.
    bool dropped = false;
  };
  using CallPtr = std::shared_ptr<Call>;

  struct OpenStream final : Stream {
    explicit OpenStream(std::function<void()> drop) : drop(std::move(drop)) {}
    ~OpenStream() override { drop(); }
    std::function<void()> drop;
  };

  // A callback that takes the step unless the call has been dropped, as all are when the transport goes.
  template <typename... Args>
  std::function<void(Args...)> WhileLive(const CallPtr& call, void (HttpTransport::*step)(CallPtr, Args...)) {
    return [this, step, weak = std::weak_ptr(call)](Args... args) {
      if (const auto live = weak.lock(); live && !live->dropped) (this->*step)(live, args...);
    };
  }

  CallPtr Begin(ApiRequest request, std::function<void(std::string_view)> line,
                std::function<void(ApiResponse)> done) {
    auto call = std::make_shared<Call>(
        Call{std::make_shared<const ApiRequest>(std::move(request)), std::move(line), std::move(done)});
    calls_.insert(call);
    Attempt(call);
    return call;
  }

  void Attempt(const CallPtr& call) {
    call->inbox = std::make_shared<Inbox>(
        call->line ? Inbox::Mode::kLines : Inbox::Mode::kWhole,
        [&loop = loop_, deliver = WhileLive(call, &HttpTransport::Deliver)] { loop.Post(deliver); });
    CheckTimeoutsBy(Deadline(*call));
    credentials_.Get(WhileLive(call, &HttpTransport::Transmit));
  }

  void Transmit(CallPtr call, const Result<CredentialSource::Shared>& credential) {
    if (!credential) return call->inbox->Abort(credential.error());
    if (call->unauthorized && **credential == *call->credential) {  // There is nothing new to try.
      call->inbox->SetHead(401, std::nullopt);
      call->inbox->Append(call->unauthorized->body);
      return call->inbox->Finish();
    }
    call->credential = *credential;
    call->cancel = client_->Start(call->request, call->credential, call->inbox);
  }

  // Any callback may destroy its stream, or the transport itself.
  void Deliver(CallPtr call) {
    Inbox::Batch batch = call->inbox->Take();
    for (std::string_view rest = batch.lines; !rest.empty() && !call->dropped;) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      if (const std::string_view content = Trim(line); !content.empty()) call->line(content);
    }
    if (call->dropped || !batch.end) return;
    if (batch.end->status == 401 && !call->unauthorized) {
      call->unauthorized = std::move(batch.end);
      credentials_.Reject(call->credential);
      return Attempt(call);
    }
    Drop(call);
    call->done(*std::move(batch.end));
  }

  void Drop(CallPtr call) {
    calls_.erase(call);
    call->dropped = true;
    if (call->inbox->Close() && call->cancel) call->cancel();
  }

  static Clock::time_point Deadline(const Call& call) {
    return call.inbox->last_heard() + call.request->timeout;
  }

  // One timer serves all calls, so most calls set none.
  void CheckTimeoutsBy(Clock::time_point time) {
    if (time >= next_check_) return;
    next_check_ = time;
    const auto check = [this, time] {
      if (next_check_ == time) CheckTimeouts();
    };
    scope_.Post(check, std::chrono::ceil<Duration>(time - Clock::now()));
  }

  void CheckTimeouts() {
    next_check_ = Clock::time_point::max();
    auto earliest = next_check_;
    for (const CallPtr& call : calls_) {
      if (const auto deadline = Deadline(*call); deadline > Clock::now()) {
        earliest = std::min(earliest, deadline);
      } else {
        call->inbox->Abort(fmt::format("timed out: nothing from the {} for {} ms",
                                       call->cancel ? "server" : "credential plugin",
                                       call->request->timeout.count()));
      }
    }
    CheckTimeoutsBy(earliest);
  }

  Loop& loop_;
  std::unique_ptr<HttpClient> client_;
  CredentialSource credentials_;
  std::set<CallPtr> calls_;
  Clock::time_point next_check_ = Clock::time_point::max();
  Scope scope_{loop_};
};

}  // namespace

std::unique_ptr<Transport> TransportOver(Loop& loop, Connection connection,
                                         std::unique_ptr<HttpClient> client) {
  return std::make_unique<HttpTransport>(loop, std::move(connection), std::move(client));
}

Result<std::unique_ptr<Transport>> Connect(Loop& loop, Connection connection) {
  auto client = MakeCpprestClient(connection);
  if (!client) return Fail(client);
  return TransportOver(loop, std::move(connection), *std::move(client));
}

}  // namespace allot
