#pragma once

#include <fmt/core.h>

#include <string>

#include "operator/runtime/http/transport.h"

namespace allot {

// How one step of a bind went.
struct Step {
  enum class Kind {
    kDone,
    kWaiting,  // For something that is on its way.
    kRetry,    // After a fault that may pass.
    kRefused,  // For good.
  };
  Kind kind = Kind::kDone;
  std::string why;

  [[nodiscard]] static Step Done() { return {}; }
  [[nodiscard]] static Step Waiting(std::string what) { return {Kind::kWaiting, std::move(what)}; }
  [[nodiscard]] static Step Retry(std::string why) { return {Kind::kRetry, std::move(why)}; }
  [[nodiscard]] static Step Refused(std::string why) { return {Kind::kRefused, std::move(why)}; }

  [[nodiscard]] static Step From(const ApiResponse& reply, std::string_view doing) {
    if (reply.ok()) return Done();
    std::string why = fmt::format("{}: {}", doing, reply.Message());
    // A webhook may give its denial any status code.
    const bool denied = why.find("denied the request") != std::string::npos;
    return reply.refused() || denied ? Refused(std::move(why)) : Retry(std::move(why));
  }

  [[nodiscard]] bool done() const { return kind == Kind::kDone; }
};

}  // namespace allot
