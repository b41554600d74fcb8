#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

// Structured logs on standard error: a constant message, and fields that carry all that varies.
// Thread-safe. Values are escaped, so a user's text cannot forge a line.
namespace allot::log {

enum class Level { kDebug, kInfo, kWarning, kError, kOff };
enum class Format { kJson, kText };
using Fields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

void Configure(Level level, Format format);
void Write(Level level, std::string_view message, Fields fields);

inline void Debug(std::string_view message, Fields fields = {}) { Write(Level::kDebug, message, fields); }
inline void Info(std::string_view message, Fields fields = {}) { Write(Level::kInfo, message, fields); }
inline void Warning(std::string_view message, Fields fields = {}) { Write(Level::kWarning, message, fields); }
inline void Error(std::string_view message, Fields fields = {}) { Write(Level::kError, message, fields); }

}  // namespace allot::log
