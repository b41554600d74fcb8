#include "operator/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "operator/base/utf8.h"

namespace allot::log {
namespace {

constexpr std::array kSpdlogLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err, spdlog::level::off};

struct Output {
  spdlog::logger logger{"allot", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<Format> format;

  Output() { Use(Format::kText); }

  void Use(Format chosen) {
    format = chosen;
    logger.set_pattern(chosen == Format::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                                               : "%Y-%m-%dT%H:%M:%S.%eZ %-7l %v",
                       spdlog::pattern_time_type::utc);
  }
};

// Never destroyed: other threads may log while the process exits.
Output& TheOutput() {
  static auto* const output = new Output;
  return *output;
}

// A JSON string with no character that a terminal would act on: C0, DEL or C1.
std::string Quoted(std::string_view bytes) {
  const std::string text = RepairUtf8(bytes);
  std::string quoted = "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool c1 = text[i] == '\xC2' && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    const auto c = static_cast<unsigned char>(text[c1 ? ++i : i]);
    if (c1 || c < 0x20 || c == 0x7F) {
      quoted += fmt::format("\\u{:04x}", c);
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += text[i];
  }
  return quoted += '"';
}

std::string QuotedIfNeeded(std::string_view text, std::string_view separators) {
  const auto plain = [&](char c) { return c >= ' ' && c <= '~' && separators.find(c) == std::string::npos; };
  return !text.empty() && std::ranges::all_of(text, plain) ? std::string(text) : Quoted(text);
}

std::string JsonLine(std::string_view message, Fields fields) {
  std::string line = R"("message":)" + Quoted(message);
  for (const auto& [key, value] : fields) line += fmt::format(",{}:{}", Quoted(key), Quoted(value));
  return line;
}

std::string TextLine(std::string_view message, Fields fields) {
  std::string line = QuotedIfNeeded(message, "");
  for (const auto& [key, value] : fields) line += fmt::format(" {}={}", key, QuotedIfNeeded(value, " =\"\\"));
  return line;
}

}  // namespace

void Configure(Level level, Format format) {
  TheOutput().logger.set_level(kSpdlogLevels[static_cast<std::size_t>(level)]);
  TheOutput().Use(format);
}

void Write(Level level, std::string_view message, Fields fields) {
  Output& output = TheOutput();
  const auto severity = kSpdlogLevels[static_cast<std::size_t>(level)];
  if (!output.logger.should_log(severity)) return;
  const std::string line = (output.format == Format::kJson ? JsonLine : TextLine)(message, fields);
  output.logger.log(severity, spdlog::string_view_t(line));
}

}  // namespace allot::log
