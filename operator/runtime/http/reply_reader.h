#pragma once

#include <memory>
#include <string_view>

#include "operator/base/result.h"
#include "operator/runtime/http/inbox.h"

namespace allot {

// Reads one HTTP/1.1 reply from bytes into an inbox, which has the limits on its size. No I/O.
class ReplyReader {
 public:
  explicit ReplyReader(Inbox& inbox);
  ~ReplyReader();

  // Returns how many bytes it took; offer the rest again with what follows.
  [[nodiscard]] Result<std::size_t> Feed(std::string_view bytes);

  [[nodiscard]] bool done() const;
  [[nodiscard]] bool keep_alive() const;
  // The reply names no length, and is whole when the server hangs up.
  [[nodiscard]] bool EndsAtClose() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace allot
