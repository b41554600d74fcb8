#include <algorithm>
#include <map>

#include "operator/base/text.h"
#include "operator/runtime/http/http_client.h"

namespace allot {
namespace {

// The loop's side of every call: credentials, timeouts, and callbacks that stop when they are told to.
class HttpTransport final : public Transport {
 public:
  HttpTransport(Loop& loop, Connection connection, std::unique_ptr<HttpClient> client)
      : loop_(loop), client_(std::move(client)), credentials_(loop, std::move(connection)) {}

  ~HttpTransport() override {
    self_.reset();
    while (!calls_.empty()) Drop(calls_.begin()->first);
  }

  void Send(ApiRequest request, std::function<void(ApiResponse)> done) override {
    Begin(std::move(request), nullptr, std::move(done));
  }

  std::unique_ptr<Stream> Open(ApiRequest request, std::function<void(std::string_view)> line,
                               std::function<void(ApiResponse)> done) override {
    return std::make_unique<OpenStream>(self_, Begin(std::move(request), std::move(line), std::move(done)));
  }

 private:
  using Id = std::uint64_t;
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

  class OpenStream final : public Stream {
   public:
    OpenStream(std::weak_ptr<HttpTransport*> transport, Id id) : transport_(std::move(transport)), id_(id) {}
    ~OpenStream() override {
      if (const auto transport = transport_.lock()) (*transport)->Drop(id_);
    }

   private:
    std::weak_ptr<HttpTransport*> transport_;
    Id id_;
  };

  Id Begin(ApiRequest request, std::function<void(std::string_view)> line,
           std::function<void(ApiResponse)> done) {
    const Id id = ++last_id_;
    const auto call = std::make_shared<Call>(
        Call{std::make_shared<const ApiRequest>(std::move(request)), std::move(line), std::move(done)});
    calls_.emplace(id, call);
    Attempt(id, *call);
    return id;
  }

  void Attempt(Id id, Call& call) {
    const auto wake = [&loop = loop_, weak = std::weak_ptr(self_), id] {
      loop.Post([weak, id] {
        if (const auto self = weak.lock()) (*self)->Deliver(id);
      });
    };
    call.inbox = std::make_shared<Inbox>(call.line ? Inbox::Mode::kLines : Inbox::Mode::kWhole, wake);
    CheckTimeoutsBy(Deadline(call));
    credentials_.Get(
        [this, id](const Result<CredentialSource::Shared>& credential) { Transmit(id, credential); });
  }

  void Transmit(Id id, const Result<CredentialSource::Shared>& credential) {
    const auto call = Find(id);
    if (!call) return;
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
  void Deliver(Id id) {
    const auto call = Find(id);
    if (!call) return;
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
      return Attempt(id, *call);
    }
    Drop(id);
    call->done(*std::move(batch.end));
  }

  void Drop(Id id) {
    const auto call = Find(id);
    if (!call) return;
    calls_.erase(id);
    call->dropped = true;
    if (call->inbox->Close() && call->cancel) call->cancel();
  }

  [[nodiscard]] std::shared_ptr<Call> Find(Id id) const {
    const auto found = calls_.find(id);
    return found == calls_.end() ? nullptr : found->second;
  }

  static Clock::time_point Deadline(const Call& call) {
    return call.inbox->last_heard() + call.request->timeout;
  }

  // One timer serves all calls, so most calls set none.
  void CheckTimeoutsBy(Clock::time_point time) {
    if (time >= next_check_) return;
    next_check_ = time;
    const auto check = [weak = std::weak_ptr(self_), time] {
      if (const auto self = weak.lock(); self && (*self)->next_check_ == time) (*self)->CheckTimeouts();
    };
    loop_.Post(check, std::chrono::ceil<Duration>(time - Clock::now()));
  }

  void CheckTimeouts() {
    next_check_ = Clock::time_point::max();
    auto earliest = next_check_;
    for (const auto& [id, call] : calls_) {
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
  std::map<Id, std::shared_ptr<Call>> calls_;
  Id last_id_ = 0;
  Clock::time_point next_check_ = Clock::time_point::max();
  std::shared_ptr<HttpTransport*> self_ = std::make_shared<HttpTransport*>(this);
};

}  // namespace

Result<std::unique_ptr<Transport>> Connect(Loop& loop, Connection connection) {
  auto client = HttpClient::Create(connection);
  if (!client) return Fail(client);
  return std::make_unique<HttpTransport>(loop, std::move(connection), *std::move(client));
}

}  // namespace allot
