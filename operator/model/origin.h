#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace allot {

// Whose objects and conventions something follows. Of two queues with one name, the earlier origin's counts.
enum class Origin : std::uint8_t { kAllot, kKai, kVolcano };

// A scheduler whose place Allot can take.
struct Predecessor {
  Origin origin;
  std::string_view scheduler;  // As pods name it.
  std::string_view gate;       // Holds such a pod back until its Terms are known.
  std::string_view marker;     // The annotation in which a pod names its PodGroup,
  std::string_view groups;     // and the API version of those.
  std::string_view queues;
};

inline constexpr Predecessor kKai{
    Origin::kKai,          "kai-scheduler", "allot.gpu/kai", "pod-group-name", "scheduling.run.ai/v2alpha2",
    "scheduling.run.ai/v2"};
inline constexpr Predecessor kVolcano{Origin::kVolcano,
                                      "volcano",
                                      "allot.gpu/volcano",
                                      "scheduling.k8s.io/group-name",
                                      "scheduling.volcano.sh/v1beta1",
                                      "scheduling.volcano.sh/v1beta1"};
inline constexpr std::array kPredecessors{&kKai, &kVolcano};

}  // namespace allot
