#pragma once

#include <nghttp2/nghttp2.h>

#include <string>
#include <string_view>

// Between nghttp2's bytes and our text.
namespace allot::http2 {

inline std::string_view TextAt(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies it, and changes nothing.
inline nghttp2_nv HeaderField(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// False if the connection cannot go on.
[[nodiscard]] inline bool Feed(nghttp2_session* session, std::string_view bytes) {
  return nghttp2_session_mem_recv(session, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                  bytes.size()) >= 0;
}

[[nodiscard]] inline std::string TakeOutput(nghttp2_session* session) {
  std::string output;
  const std::uint8_t* bytes = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session, &bytes)) > 0;)
    output += TextAt(bytes, size);
  return output;
}

// For a data provider: moves the start of `rest` to `out`.
inline ssize_t CopyBody(std::string_view& rest, std::uint8_t* out, std::size_t room, std::uint32_t* flags) {
  const std::size_t size = rest.copy(reinterpret_cast<char*>(out), room);
  rest.remove_prefix(size);
  if (rest.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(size);
}

}  // namespace allot::http2
