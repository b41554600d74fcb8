#include "operator/runtime/http/http2_wire.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "operator/runtime/http/http2_text.h"
#include "operator/runtime/http/http_wire.h"

namespace allot {
namespace {

using http2::HeaderField;
using http2::TextAt;

constexpr std::uint32_t kMostStreams = 4096;  // Go opens another connection for more.
constexpr std::int32_t kReceiveWindow = 4 << 20;

}  // namespace

struct Http2Wire::State {
  enum class Stage { kReading, kAnswering, kAnswered };
  struct Call {
    Stage stage = Stage::kReading;
    HttpRequest request;
    std::size_t header_bytes = 0;
    std::string reply;
    std::string_view unsent;
  };

  State(const HttpLimits& limits, Handler handler) : limits(limits), handler(std::move(handler)) {
    nghttp2_session_callbacks* on = nullptr;
    nghttp2_session_callbacks_new(&on);
    nghttp2_session_callbacks_set_on_header_callback(on, &OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(on, &OnData);
    nghttp2_session_callbacks_set_on_frame_recv_callback(on, &OnFrame);
    nghttp2_session_callbacks_set_on_stream_close_callback(on, &OnClose);
    nghttp2_session_server_new(&session, on, this);
    nghttp2_session_callbacks_del(on);
    const std::array<nghttp2_settings_entry, 2> settings{
        {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostStreams},
         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kReceiveWindow}}};
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kReceiveWindow);
  }
  State(const State&) = delete;
  ~State() { nghttp2_session_del(session); }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_at,
                      std::size_t name_size, const std::uint8_t* value_at, std::size_t value_size,
                      std::uint8_t, void* state) {
    State& self = *static_cast<State*>(state);
    Call& call = self.calls[frame->hd.stream_id];
    call.header_bytes += name_size + value_size;
    if (call.header_bytes > self.limits.header_bytes)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // Which resets the stream.
    const std::string_view name = TextAt(name_at, name_size);
    const std::string_view value = TextAt(value_at, value_size);
    if (name == ":method") call.request.method = value;
    if (name == ":authority") call.request.host = value;
    if (name == "authorization") call.request.authorization = value;
    if (name != ":path") return 0;
    const std::size_t mark = value.find('?');
    call.request.path = value.substr(0, mark);
    if (mark != std::string_view::npos) call.request.query = value.substr(mark + 1);
    return 0;
  }

  static int OnData(nghttp2_session*, std::uint8_t, Stream stream, const std::uint8_t* bytes,
                    std::size_t size, void* state) {
    State& self = *static_cast<State*>(state);
    Call& call = self.calls[stream];
    if (call.stage != Stage::kReading) return 0;
    call.request.body += TextAt(bytes, size);
    self.buffered += size;
    if (call.request.body.size() > self.limits.body_bytes) {
      self.Answer(stream, PlainResponse(413, fmt::format("the request's body is over {} bytes",
                                                         self.limits.body_bytes)));
    }
    return 0;
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* state) {
    State& self = *static_cast<State*>(state);
    const bool of_request = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    const auto call = self.calls.find(frame->hd.stream_id);
    if (of_request && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 && call != self.calls.end() &&
        call->second.stage == Stage::kReading)
      self.handler(call->first, self.Advance(call->second, Stage::kAnswering));
    return 0;
  }

  static int OnClose(nghttp2_session*, Stream stream, std::uint32_t, void* state) {
    State& self = *static_cast<State*>(state);
    if (auto call = self.calls.extract(stream)) self.Advance(call.mapped(), Stage::kAnswered);
    return 0;
  }

  static ssize_t CopyReply(nghttp2_session*, Stream stream, std::uint8_t* out, std::size_t room,
                           std::uint32_t* flags, nghttp2_data_source*, void* state) {
    return http2::CopyBody(static_cast<State*>(state)->calls[stream].unsent, out, room, flags);
  }

  // Keeps the totals, and gives up the request.
  HttpRequest Advance(Call& call, Stage stage) {
    buffered -= call.request.body.size();
    answering +=
        static_cast<int>(stage == Stage::kAnswering) - static_cast<int>(call.stage == Stage::kAnswering);
    call.stage = stage;
    return std::exchange(call.request, {});
  }

  void Answer(Stream stream, HttpResponse response) {
    const auto call = calls.find(stream);
    if (call == calls.end()) return;
    Advance(call->second, Stage::kAnswered);
    call->second.unsent = call->second.reply = std::move(response.body);
    const std::string status = std::to_string(response.status);
    const std::array fields{HeaderField(":status", status),
                            HeaderField("content-type", response.content_type)};
    const nghttp2_data_provider body{.read_callback = &CopyReply};
    nghttp2_submit_response(session, stream, fields.data(), fields.size(), &body);
  }

  const HttpLimits& limits;
  const Handler handler;
  nghttp2_session* session = nullptr;
  std::unordered_map<Stream, Call> calls;
  std::size_t buffered = 0;
  int answering = 0;
  bool leaving = false;
};

Http2Wire::Http2Wire(const HttpLimits& limits, Handler handler)
    : state_(std::make_unique<State>(limits, std::move(handler))) {}
Http2Wire::~Http2Wire() = default;

bool Http2Wire::Feed(std::string_view bytes) { return http2::Feed(state_->session, bytes); }

void Http2Wire::Answer(Stream stream, HttpResponse response) { state_->Answer(stream, std::move(response)); }

void Http2Wire::GoAway() {
  if (std::exchange(state_->leaving, true)) return;
  nghttp2_submit_goaway(state_->session, NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(state_->session), NGHTTP2_NO_ERROR, nullptr,
                        0);
}

std::string Http2Wire::TakeOutput() { return http2::TakeOutput(state_->session); }

bool Http2Wire::finished() const {
  return nghttp2_session_want_read(state_->session) == 0 && nghttp2_session_want_write(state_->session) == 0;
}

bool Http2Wire::answering() const { return state_->answering > 0; }
std::size_t Http2Wire::buffered_bytes() const { return state_->buffered; }

}  // namespace allot
