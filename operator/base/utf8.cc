#include "operator/base/utf8.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace allot {
namespace {

// The smallest code point that needs a sequence of each length.
constexpr std::array<char32_t, 5> kFirstOfLength{0, 0, 0x80, 0x800, 0x10000};

bool StartsWithEightAscii(std::string_view bytes) {
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word) return false;
  std::memcpy(&word, bytes.data(), sizeof word);
  return (word & 0x8080808080808080) == 0;
}

// Zero if the first character is malformed.
std::size_t CharacterLength(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const bool surrogate = IsHighSurrogate(code) || IsLowSurrogate(code);
  return code < kFirstOfLength[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

}  // namespace

std::size_t ValidUtf8Prefix(std::string_view bytes) {
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const std::size_t length = StartsWithEightAscii(rest) ? 8 : CharacterLength(rest);
    if (length == 0) break;
    rest.remove_prefix(length);
  }
  return bytes.size() - rest.size();
}

std::string RepairUtf8(std::string_view bytes) {
  std::string text;
  for (;;) {
    const std::size_t valid = ValidUtf8Prefix(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    AppendUtf8(text, 0xFFFD);
    bytes.remove_prefix(valid + 1);
  }
}

void AppendUtf8(std::string& text, char32_t code_point) {
  int length = 4;
  while (code_point < kFirstOfLength[length]) --length;
  const char32_t lead = length == 1 ? 0 : 0xFF00 >> length;
  text += static_cast<char>(lead | code_point >> 6 * (length - 1));
  for (int shift = 6 * (length - 2); shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | (code_point >> shift & 0x3F));
  }
}

}  // namespace allot
