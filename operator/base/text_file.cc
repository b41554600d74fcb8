#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <memory>
#include <system_error>

#include "operator/base/document_formats.h"
#include "operator/base/utf8.h"

namespace allot {
namespace {

// By the byte order mark, or else by the zero half of a first character in ASCII.
std::optional<std::endian> Utf16Order(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return std::endian::little;
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return std::endian::big;
  return std::nullopt;
}

Result<std::string> FromUtf16(std::string_view bytes, std::endian order) {
  if (bytes.size() % 2 != 0) return Fail("the UTF-16 text ends in the middle of a character");
  const auto take = [&]() -> char32_t {
    const unsigned char first = bytes[0];
    const unsigned char second = bytes[1];
    bytes.remove_prefix(2);
    return order == std::endian::big ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take();
    if (IsHighSurrogate(code) || IsLowSurrogate(code)) {
      const char32_t low = IsHighSurrogate(code) && !bytes.empty() ? take() : 0;
      if (!IsLowSurrogate(low)) return Fail("line {}: not valid UTF-16", std::ranges::count(text, '\n') + 1);
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    AppendUtf8(text, code);
  }
  return text;
}

void UseLineFeeds(std::string& text) {
  std::size_t out = text.find('\r');
  if (out == std::string::npos) return;
  for (std::size_t in = out; in < text.size(); ++in) {
    if (text[in] == '\r' && text[in + 1] == '\n') continue;
    text[out++] = text[in] == '\r' ? '\n' : text[in];
  }
  text.resize(out);
}

// In place, because files can be large.
Result<std::string> DecodeOwned(std::string bytes) {
  if (const auto order = Utf16Order(bytes)) {
    auto text = FromUtf16(bytes, *order);
    if (!text) return text;
    bytes = *std::move(text);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  UseLineFeeds(bytes);
  if (const auto valid = internal::CheckUtf8(bytes); !valid) return Fail(valid);
  return bytes;
}

Result<std::string> ReadToEnd(std::FILE* file) {
  constexpr std::size_t kLargestFile = 2047 << 20;
  std::string bytes;
  if (struct stat facts{}; fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode)) {
    bytes.reserve(std::min<std::size_t>(facts.st_size, kLargestFile));
  }
  std::array<char, 64 << 10> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file)) {
    if (bytes.size() + count > kLargestFile) return Fail("larger than 2 GiB");
    bytes.append(chunk.data(), count);
  }
  if (std::ferror(file) != 0) return Fail("{}", std::generic_category().message(errno));
  return bytes;
}

Result<std::string> ReadBytes(const std::string& path) {
  if (path == "-") return ReadToEnd(stdin);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return Fail("{}", std::generic_category().message(errno));
  return ReadToEnd(file.get());
}

}  // namespace

Result<> internal::CheckUtf8(std::string_view text) {
  const std::size_t valid = std::min(ValidUtf8Prefix(text), text.find('\0'));
  if (valid == text.size()) return {};
  return Fail("line {}: byte 0x{:02X} is not UTF-8 text", std::ranges::count(text.substr(0, valid), '\n') + 1,
              static_cast<unsigned char>(text[valid]));
}

Result<std::string> DecodeText(std::string_view bytes) { return DecodeOwned(std::string(bytes)); }

Result<std::string> ReadTextFile(const std::string& path) {
  auto text = ReadBytes(path).and_then(DecodeOwned);
  if (!text) return Fail("cannot read {}: {}", path == "-" ? "standard input" : path, text.error());
  return text;
}

}  // namespace allot
