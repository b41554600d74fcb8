#include "operator/runtime/http/http_wire.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

namespace allot {

namespace beast = boost::beast;

// Fills an HttpRequest directly, with no message object in between.
class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  explicit Parser(const HttpLimits& limits) : limits_(limits) {
    // Beast's header limit starts again with every read, so both limits are kept here.
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  std::size_t Feed(std::string_view bytes) {
    std::size_t taken = 0;
    while (taken < bytes.size() && !is_done() && !refusal) {
      const bool in_header = !is_header_done();
      Error error;
      const std::size_t step = put(boost::asio::buffer(bytes.data() + taken, bytes.size() - taken), error);
      taken += step;
      if (in_header) header_bytes_ += step;
      const bool starved = error == beast::http::error::need_more;
      const std::size_t unfinished = starved ? bytes.size() - taken : 0;
      if ((is_header_done() ? std::max(header_bytes_, unfinished) : header_bytes_ + unfinished) >
          limits_.header_bytes) {
        refusal =
            PlainResponse(431, fmt::format("the request's header is over {} bytes", limits_.header_bytes));
      }
      if (starved) break;
      if (error && !refusal) refusal = PlainResponse(400, "malformed HTTP request: " + error.message());
    }
    return taken;
  }

  HttpRequest request;
  std::optional<HttpResponse> refusal;
  bool expects_continue = false;

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;
  using Field = beast::http::field;

  bool HasRoomFor(std::uint64_t bytes) {
    if (bytes <= limits_.body_bytes - request.body.size()) return true;
    refusal = PlainResponse(413, fmt::format("the request's body is over {} bytes", limits_.body_bytes));
    return false;
  }

  void on_request_impl(beast::http::verb, Text method, Text target, int, Error&) override {
    const std::size_t mark = target.find('?');
    request.method = std::string(method);
    request.path = std::string(target.substr(0, mark));
    if (mark != Text::npos) request.query = std::string(target.substr(mark + 1));
  }

  void on_field_impl(Field name, Text, Text value, Error&) override {
    if (is_header_done()) return;  // A trailer.
    if (name == Field::host) request.host = std::string(value);
    if (name == Field::authorization) request.authorization = std::string(value);
    if (name == Field::expect) expects_continue = beast::iequals(value, "100-continue");
  }

  void on_header_impl(Error&) override {
    // A declared length is only a claim, so it buys little memory.
    const std::uint64_t length = content_length().value_or(0);
    if (HasRoomFor(length)) request.body.reserve(std::min<std::uint64_t>(length, 64 << 10));
  }

  void on_chunk_header_impl(std::uint64_t size, Text, Error&) override { HasRoomFor(size); }

  std::size_t on_body_impl(Text bytes, Error&) override {
    request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_finish_impl(Error&) override {}

  const HttpLimits& limits_;
  std::size_t header_bytes_ = 0;
};

struct RequestReader::State {
  HttpLimits limits;
  std::optional<Parser> parser;  // Beast's parsers serve one message each.
};

RequestReader::RequestReader(const HttpLimits& limits) : state_(new State{limits}) { Reset(); }
RequestReader::~RequestReader() = default;

std::size_t RequestReader::Feed(std::string_view bytes) { return state_->parser->Feed(bytes); }
void RequestReader::Reset() { state_->parser.emplace(state_->limits); }
bool RequestReader::done() const { return state_->parser->is_done(); }
const std::optional<HttpResponse>& RequestReader::refusal() const { return state_->parser->refusal; }
HttpRequest& RequestReader::request() { return state_->parser->request; }
bool RequestReader::keep_alive() const { return state_->parser->keep_alive(); }

bool RequestReader::TakeExpectation() {
  return state_->parser->is_header_done() && std::exchange(state_->parser->expects_continue, false);
}

HttpResponse PlainResponse(int status, std::string_view sentence) {
  return {
      .status = status, .body = std::string(sentence) + "\n", .content_type = "text/plain; charset=utf-8"};
}

std::string FormatResponse(const HttpResponse& response, Framing framing) {
  const auto reason = beast::http::obsolete_reason(static_cast<beast::http::status>(response.status));
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n\r\n{}",
                     response.status, std::string_view(reason.data(), reason.size()), response.content_type,
                     response.body.size(), framing.keep_alive ? "keep-alive" : "close",
                     framing.head_only ? std::string_view() : response.body);
}

}  // namespace allot
