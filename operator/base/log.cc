#include "operator/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <nlohmann/json.hpp>

#include "operator/base/time.h"

namespace allot::log {
namespace {

constexpr std::array kSpdlogLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err, spdlog::level::off};

struct Output {
  spdlog::logger logger{"allot", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<Format> format = Format::kText;

  Output() { logger.set_pattern("%v"); }
};

// Never destroyed: other threads may log while the process exits.
Output& TheOutput() {
  static auto* const output = new Output;
  return *output;
}

// JSON with no character that a terminal would act on: C0, DEL or C1.
std::string Inert(const nlohmann::ordered_json& value) {
  std::string json = value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  for (std::size_t at = 0; (at = json.find_first_of("\x7F\xC2", at)) != std::string::npos; ++at) {
    const std::size_t length = json[at] == '\x7F' ? 1 : 2;
    const auto code = static_cast<unsigned char>(json[at + length - 1]);
    if (code < 0xA0) json.replace(at, length, fmt::format("\\u{:04x}", code));
  }
  return json;
}

std::string QuotedIfNeeded(std::string_view text, std::string_view separators) {
  const auto plain = [&](char c) { return c >= ' ' && c <= '~' && separators.find(c) == std::string::npos; };
  return !text.empty() && std::ranges::all_of(text, plain) ? std::string(text) : Inert(text);
}

std::string JsonLine(std::string_view time, std::string_view level, std::string_view message, Fields fields) {
  nlohmann::ordered_json line{{"time", time}, {"level", level}, {"message", message}};
  for (const auto& [key, value] : fields) line[std::string(key)] = value;
  return Inert(line);
}

std::string TextLine(std::string_view time, std::string_view level, std::string_view message, Fields fields) {
  std::string line = fmt::format("{} {:7} {}", time, level, QuotedIfNeeded(message, ""));
  for (const auto& [key, value] : fields) line += fmt::format(" {}={}", key, QuotedIfNeeded(value, " =\"\\"));
  return line;
}

}  // namespace

void Configure(Level level, Format format) {
  TheOutput().logger.set_level(kSpdlogLevels[static_cast<std::size_t>(level)]);
  TheOutput().format = format;
}

void Write(Level level, std::string_view message, Fields fields) {
  Output& output = TheOutput();
  const auto severity = kSpdlogLevels[static_cast<std::size_t>(level)];
  if (!output.logger.should_log(severity)) return;
  const std::string time =
      fmt::format("{:.23}Z", FormatMicroTime(std::chrono::floor<Duration>(std::chrono::system_clock::now())));
  const std::string line = (output.format == Format::kJson ? JsonLine : TextLine)(
      time, to_string_view(severity).data(), message, fields);
  output.logger.log(severity, spdlog::string_view_t(line));
}

}  // namespace allot::log
