#pragma once

#include <unordered_map>

#include "operator/runtime/http/link.h"

struct nghttp2_session;

namespace allot::direct {

// One HTTP/2 connection, on which the calls of a burst go out and come back in batches. It takes them from
// the start, while it is still connecting.
class Trunk : public std::enable_shared_from_this<Trunk> {
 public:
  using Stream = std::int32_t;
  struct Call {
    std::shared_ptr<const ApiRequest> request;
    std::shared_ptr<Inbox> inbox;
    // Called only if the server has certainly not acted on the request. Dropped when the call ends.
    std::function<void()> send_otherwise;
    std::string_view unsent = request->body;
    int status = 0;
    std::optional<Duration> retry_after;
  };

  [[nodiscard]] static std::shared_ptr<Trunk> Open(std::shared_ptr<Pool> pool);
  explicit Trunk(std::shared_ptr<Pool> pool);
  Trunk(const Trunk&) = delete;
  ~Trunk();

  // False for good once the server has said goodbye, or the connection may be dead.
  [[nodiscard]] bool IsFit() const;
  [[nodiscard]] bool IsFull() const;
  Stream Submit(Call call, const std::string& token);
  // The call has most likely timed out, so this retires the trunk too.
  void Cancel(Stream stream);
  // It takes no more calls, and closes after the last.
  void Retire();

 private:
  struct Callbacks;

  void OnOpened(const Result<>& opened);
  void Read();
  void Flush();
  void Write();
  void Break();
  void End(Stream stream, bool unserved);

  const std::shared_ptr<Pool> pool_;
  const std::unique_ptr<Link> link_ = pool_->Fresh();
  nghttp2_session* session_ = nullptr;
  std::unordered_map<Stream, Call> calls_;
  std::string output_;
  bool connected_ = false;
  bool writing_ = false;
  bool retired_ = false;
};

}  // namespace allot::direct
