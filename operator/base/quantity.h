#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace allot {

// Amounts saturate here when they are parsed. Sums of them then stay exact, so they can be undone.
inline constexpr std::int64_t kMaxAmount = std::int64_t{1} << 48;
inline constexpr std::int64_t kMillion = 1'000'000;
inline constexpr std::int64_t kMebibyte = 1 << 20;

enum class Scale { kUnits = 0, kThousandths = 3, kMillionths = 6 };
enum class Round { kUp, kDown };

// A Kubernetes quantity ("0.5", "500m", "5e-1", "20Gi") as an integer, with no floating point on the way.
[[nodiscard]] std::optional<std::int64_t> ParseQuantity(std::string_view text, Scale scale = Scale::kUnits,
                                                        Round round = Round::kUp);

// The shortest decimal with that value: 500000 millionths is "0.5".
[[nodiscard]] std::string FormatDecimal(std::int64_t amount, Scale scale);
// In the largest binary unit that is exact: "16Gi".
[[nodiscard]] std::string FormatBytes(std::int64_t bytes);

}  // namespace allot
