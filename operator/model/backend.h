#pragma once

#include <optional>
#include <string_view>

namespace allot {

// How a pod that shares a GPU gets hold of it.
enum class Backend { kReservation, kHami, kVolcano, kDra };

[[nodiscard]] constexpr bool IsVgpu(Backend backend) {
  return backend == Backend::kHami || backend == Backend::kVolcano;
}

[[nodiscard]] constexpr std::string_view NameOf(Backend backend) {
  switch (backend) {
    case Backend::kReservation: return "reservation";
    case Backend::kHami: return "hami";
    case Backend::kVolcano: return "volcano";
    case Backend::kDra: return "dra";
  }
  return {};
}

[[nodiscard]] constexpr std::optional<Backend> ParseBackend(std::string_view name) {
  for (const Backend backend : {Backend::kReservation, Backend::kHami, Backend::kVolcano, Backend::kDra}) {
    if (name == NameOf(backend)) return backend;
  }
  return std::nullopt;
}

// Which of the places that fit is taken.
enum class Policy { kFragmentation, kBinpack, kSpread };

[[nodiscard]] constexpr std::optional<Policy> ParsePolicy(std::string_view name) {
  if (name == "fragmentation") return Policy::kFragmentation;
  if (name == "binpack") return Policy::kBinpack;
  if (name == "spread") return Policy::kSpread;
  return std::nullopt;
}

}  // namespace allot
