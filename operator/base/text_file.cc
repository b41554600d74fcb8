#include <rapidjson/encodedstream.h>
#include <rapidjson/filereadstream.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "operator/base/documents.h"

namespace allot {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Shows the start of a file that is shorter than four bytes too, followed by the buffer's zeros.
struct FileBytes : rapidjson::FileReadStream {
  [[nodiscard]] const char* Peek4() const { return buffer; }
  const char* buffer;
};

struct TextSink {
  using Ch = char;
  void Put(char c) { text += c; }
  std::string text;
};

Result<std::string> ReadText(std::FILE* file, std::size_t largest,
                             const std::function<Result<>(std::string_view)>& check_start) {
  if (file == nullptr) return Fail("{}", std::generic_category().message(errno));
  const auto too_large = [&] { return Fail("it is larger than the limit of {} MB", largest / 1'000'000); };
  TextSink out;
  if (struct stat facts{}; fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode)) {
    if (static_cast<std::size_t>(facts.st_size) > largest) return too_large();
    out.text.reserve(facts.st_size);
  }
  std::array<char, 64 << 10> buffer{};
  FileBytes bytes{{file, buffer.data(), buffer.size()}, buffer.data()};
  rapidjson::AutoUTFInputStream<unsigned, FileBytes> input(bytes);
  bool checked = !check_start;
  for (unsigned code = 0, previous = 0;; previous = code) {
    const unsigned first = code = input.Peek();
    const std::size_t position = bytes.Tell();
    const bool valid = code < 0x80 ? input.Take() != 0 : rapidjson::AutoUTF<unsigned>::Decode(input, &code);
    if (first == 0 && bytes.Tell() == position) break;
    if (!valid) {
      const auto line = std::ranges::count(out.text, '\n') + 1;
      return input.GetType() == rapidjson::kUTF8
                 ? Fail("line {}: byte 0x{:02X} is not UTF-8 text", line, first & 0xFF)
                 : Fail("line {}: not valid UTF-16", line);
    }
    if (position > largest) return too_large();
    if (code != '\n' || previous != '\r') rapidjson::UTF8<>::Encode(out, code == '\r' ? '\n' : code);
    if (checked || out.text.size() <= 1 << 20) continue;
    if (const Result<> start = check_start(out.text); !start) return Fail(start);
    checked = true;
  }
  if (std::ferror(file) != 0) return Fail("{}", std::generic_category().message(errno));
  return std::move(out.text);
}

}  // namespace

Result<std::string> DecodeText(std::string_view bytes) {
  std::string copy(bytes);
  return ReadText(File(fmemopen(copy.data(), copy.size(), "r"), std::fclose).get(), kLargestConfig, {});
}

Result<std::string> ReadTextFile(const std::string& path, std::size_t largest,
                                 const std::function<Result<>(std::string_view)>& check_start) {
  const File file(path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
  auto text = ReadText(path == "-" ? stdin : file.get(), largest, check_start);
  if (!text) return Fail("cannot read {}: {}", path == "-" ? "standard input" : path, text.error());
  return text;
}

}  // namespace allot
