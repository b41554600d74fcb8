#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/meta.h"

// What a node's agent tells the rest of Allot.
namespace allot {

// A GPU as its driver describes it.
struct GpuFacts {
  std::string uuid;
  std::string model;     // Empty if NVML does not say.
  std::int64_t mib = 0;  // Likewise zero, as for GPUs that use the host's memory.
  // The way to each of the node's GPUs, as `nvidia-smi topo -m` names it: X, NV12, PIX, PXB, PHB, NODE or
  // SYS.
  std::vector<std::string> links;
};

// A hardware error, from which a GPU has yet to recover.
struct GpuFault {
  std::string gpu;  // Its UUID.
  int xid = 0;      // Zero if none was seen, but the driver says that it needs a reset.
  WallTime at;
  std::string boot;               // The node's boot ID at that time,
  std::vector<std::string> pods;  // and the UIDs of those that had a process there.
  bool operator==(const GpuFault&) const = default;

  // To follow the GPU's name in a sentence.
  [[nodiscard]] std::string Text() const {
    return (xid > 0 ? "had a hardware error (Xid " + std::to_string(xid) + ") at "
                    : "was found to need a reset at ") +
           FormatTime(at);
  }
};

// Something that a pod does with a GPU, and should not.
struct Misuse {
  enum class Kind : std::uint8_t {
    kOveruse,
    kIdle,   // For all of its timeout but the notice.
    kStray,  // It has a process on a GPU that it was not given.
  };

  Kind kind = Kind::kOveruse;
  Meta pod;
  WallTime since;  // Tells one spell from the next.
  std::string gpu;
  std::int64_t mib = 0;  // What it used when the spell began.
  std::int64_t share_mib = 0;
  Duration timeout{};  // For kIdle.
};

inline constexpr std::array<std::string_view, 3> kMisuseNames{"overuse", "idle",
                                                              "stray"};  // By Misuse::Kind.

[[nodiscard]] constexpr std::string_view NameOf(Misuse::Kind kind) {
  return kMisuseNames[static_cast<std::size_t>(kind)];
}

// How long before an idle pod's eviction it is warned.
[[nodiscard]] constexpr Duration NoticeFor(Duration idle_timeout) {
  return std::min<Duration>(idle_timeout / 4, 10min);
}

// A list of misuses may be of any age, since the agent writes only changes and may have died. So the leader
// puts a question, and the agent repeats it as its answer beside a list that it has measured since.
struct AgentReport {
  std::vector<GpuFault> faults;
  std::vector<Misuse> misuses;
  std::string question;
  std::string answer;
};

// One pod on one GPU, as last measured.
struct Reading {
  std::string pod_uid;
  std::string gpu;
  std::int64_t mib = 0;
  std::int64_t peak_mib = 0;
  std::optional<int> percent;  // Of the time, in which the GPU worked for it.
  Duration watched{};          // For how long the peak has been looked for.
};

}  // namespace allot
