#include "operator/runtime/http/trunk.h"

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include "operator/base/text.h"
#include "operator/runtime/http/http2_text.h"
#include "operator/runtime/http/http_client.h"

namespace allot::direct {
namespace {

constexpr std::size_t kMostCalls = 100;  // RFC 9113 asks servers to take so many.
constexpr std::int32_t kReceiveWindow = 8 << 20;

}  // namespace

// A call that has been cancelled is no longer among `calls_`, though its frames may still come.
struct Trunk::Callbacks {
  static Call* Find(void* trunk, Stream stream) {
    auto& calls = static_cast<Trunk*>(trunk)->calls_;
    const auto found = calls.find(stream);
    return found == calls.end() ? nullptr : &found->second;
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_at,
                      std::size_t name_size, const std::uint8_t* value_at, std::size_t value_size,
                      std::uint8_t, void* trunk) {
    Call* const call = Find(trunk, frame->hd.stream_id);
    if (call == nullptr) return 0;
    const std::string_view name = http2::TextAt(name_at, name_size);
    const std::string_view value = http2::TextAt(value_at, value_size);
    if (name == ":status") call->status = static_cast<int>(ParseInt(value).value_or(0));
    if (name == "retry-after") call->retry_after = ParseRetryAfter(value);
    return 0;
  }

  static int OnData(nghttp2_session*, std::uint8_t, Stream stream, const std::uint8_t* bytes,
                    std::size_t size, void* trunk) {
    if (const Call* call = Find(trunk, stream)) call->inbox->Append(http2::TextAt(bytes, size));
    return 0;
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* trunk) {
    const Call* const call = Find(trunk, frame->hd.stream_id);
    if (call == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) call->inbox->SetHead(call->status, call->retry_after);
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) call->inbox->Finish();
    return 0;
  }

  // The streams that a GOAWAY has left out count as refused too.
  static int OnClose(nghttp2_session*, Stream stream, std::uint32_t error, void* trunk) {
    static_cast<Trunk*>(trunk)->End(stream, error == NGHTTP2_REFUSED_STREAM);
    return 0;
  }

  static ssize_t CopyRequest(nghttp2_session*, Stream stream, std::uint8_t* out, std::size_t room,
                             std::uint32_t* flags, nghttp2_data_source*, void* trunk) {
    Call* const call = Find(trunk, stream);
    return call != nullptr ? http2::CopyBody(call->unsent, out, room, flags)
                           : ssize_t{NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE};
  }
};

std::shared_ptr<Trunk> Trunk::Open(std::shared_ptr<Pool> pool) {
  auto trunk = std::make_shared<Trunk>(std::move(pool));
  trunk->link_->protocols = "\x02h2\x08http/1.1";
  trunk->link_->Open(std::bind_front(&Trunk::OnOpened, trunk));
  return trunk;
}

Trunk::Trunk(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {
  nghttp2_session_callbacks* on = nullptr;
  nghttp2_session_callbacks_new(&on);
  nghttp2_session_callbacks_set_on_header_callback(on, &Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(on, &Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_recv_callback(on, &Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_stream_close_callback(on, &Callbacks::OnClose);
  nghttp2_session_client_new(&session_, on, this);
  nghttp2_session_callbacks_del(on);
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kReceiveWindow};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kReceiveWindow);
}

Trunk::~Trunk() { nghttp2_session_del(session_); }

bool Trunk::IsFit() const {
  return !retired_ && pool_->IsFit(*link_) && nghttp2_session_check_request_allowed(session_) != 0;
}

bool Trunk::IsFull() const { return calls_.size() >= kMostCalls; }

Trunk::Stream Trunk::Submit(Call call, const std::string& token) {
  using http2::HeaderField;
  const ApiRequest& request = *call.request;
  const std::string path = pool_->server.path + request.path;
  const std::string bearer = "Bearer " + token;
  const std::array fields{HeaderField(":method", request.method),
                          HeaderField(":scheme", "https"),
                          HeaderField(":authority", pool_->authority),
                          HeaderField(":path", path),
                          HeaderField("user-agent", "allot"),
                          HeaderField("accept", request.accept),
                          HeaderField("content-type", request.content_type),
                          HeaderField("authorization", bearer)};
  const nghttp2_data_provider body{.read_callback = &Callbacks::CopyRequest};
  const Stream stream =
      nghttp2_submit_request(session_, nullptr, fields.data(), fields.size() - (token.empty() ? 1 : 0),
                             request.body.empty() ? nullptr : &body, nullptr);
  calls_.emplace(stream, std::move(call));
  link_->idle_since.reset();
  Flush();
  return stream;
}

void Trunk::Cancel(Stream stream) {
  if (calls_.erase(stream) == 0) return;
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
  Flush();
  Retire();
}

void Trunk::Retire() {
  retired_ = true;
  if (calls_.empty()) link_->Close();
}

void Trunk::OnOpened(const Result<>& opened) {
  if (!opened) return Break();
  const std::uint8_t* chosen = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(link_->tls->native_handle(), &chosen, &length);
  connected_ = pool_->may_speak_http2 = http2::TextAt(chosen, length) == "h2";
  if (!connected_) return Break();
  Flush();
  Read();
}

void Trunk::Read() {
  link_->tls->async_read_some(asio::buffer(link_->input),
                              [self = shared_from_this()](Error error, std::size_t count) {
                                if (error || !http2::Feed(self->session_, {self->link_->input.data(), count}))
                                  return self->Break();
                                self->Flush();
                                self->Read();
                              });
}

// After the work that the loop has in hand, which may add more calls.
void Trunk::Flush() {
  if (connected_ && nghttp2_session_want_write(session_) != 0 && !std::exchange(writing_, true))
    asio::post(pool_->io, std::bind_front(&Trunk::Write, shared_from_this()));
}

void Trunk::Write() {
  output_ = http2::TakeOutput(session_);
  writing_ = !output_.empty();
  if (!writing_) return;
  asio::async_write(
      *link_->tls, asio::buffer(output_),
      [self = shared_from_this()](Error error, std::size_t) { error ? self->Break() : self->Write(); });
}

void Trunk::Break() {
  while (!calls_.empty()) End(calls_.begin()->first, !connected_);
  Retire();
}

void Trunk::End(Stream stream, bool unserved) {
  const auto call = calls_.extract(stream);
  if (!call) return;
  unserved ? call.mapped().send_otherwise()
           : call.mapped().inbox->Abort(pool_->broken);  // Unless it is whole.
  if (calls_.empty()) link_->idle_since = Inbox::Clock::now();
  if (retired_) Retire();
}

}  // namespace allot::direct
