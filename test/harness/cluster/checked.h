#pragma once

#include <stdexcept>
#include <string>

#include "operator/base/result.h"
#include "operator/runtime/http/transport.h"
#include "test/harness/cluster/process.h"

// For steps of a set-up that must not fail. Each throws with the cause, or returns the value.
namespace allot::test {

template <typename T>
T Checked(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

inline std::string Checked(ApiResponse reply) {
  if (!reply.ok()) throw std::runtime_error(reply.Message());
  return std::move(reply.body);
}

inline std::string Checked(Output output) {
  if (!output.ok()) throw std::runtime_error(output.err);
  return std::move(output.out);
}

}  // namespace allot::test
