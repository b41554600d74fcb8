#include "operator/runtime/http/reply_reader.h"

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

#include "operator/runtime/http/http_client.h"

namespace allot {

class ReplyReader::Parser final : public boost::beast::http::basic_parser<false> {
 public:
  using Error = boost::beast::error_code;

  explicit Parser(Inbox& inbox) : inbox_(inbox) { body_limit(std::numeric_limits<std::uint64_t>::max()); }

 private:
  using Text = boost::beast::string_view;
  using Field = boost::beast::http::field;

  void on_response_impl(int status, Text, int, Error&) override { status_ = status; }

  void on_field_impl(Field name, Text, Text value, Error&) override {
    if (name == Field::retry_after) retry_after_ = ParseRetryAfter({value.data(), value.size()});
  }

  void on_header_impl(Error&) override { inbox_.SetHead(status_, retry_after_); }

  std::size_t on_body_impl(Text bytes, Error&) override {
    inbox_.Append({bytes.data(), bytes.size()});
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_request_impl(boost::beast::http::verb, Text, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  Inbox& inbox_;
  int status_ = 0;
  std::optional<Duration> retry_after_;
};

ReplyReader::ReplyReader(Inbox& inbox) : parser_(std::make_unique<Parser>(inbox)) {}
ReplyReader::~ReplyReader() = default;

Result<std::size_t> ReplyReader::Feed(std::string_view bytes) {
  std::size_t taken = 0;
  while (taken < bytes.size() && !done()) {
    Parser::Error error;
    taken += parser_->put(boost::asio::buffer(bytes.data() + taken, bytes.size() - taken), error);
    if (error == boost::beast::http::error::need_more) break;
    if (error) return Fail("{}", error.message());
  }
  return taken;
}

bool ReplyReader::done() const { return parser_->is_done(); }
bool ReplyReader::keep_alive() const { return parser_->keep_alive(); }
bool ReplyReader::EndsAtClose() const { return parser_->is_header_done() && parser_->need_eof(); }

}  // namespace allot
