#include "webhooks/admission/key_slips.h"

#include <algorithm>
#include <array>

#include "operator/base/text.h"
#include "webhooks/admission/pod_rules.h"

namespace allot {
namespace {

constexpr std::array kRequestKeys{keys::kFraction, keys::kMemory, keys::kDeviceCount, keys::kContainerName};
constexpr std::array kUserAnnotations{keys::kBackend,          keys::kPolicy,           keys::kShareWith,
                                      keys::kSpread,           keys::kMinMember,        keys::kPreemptible,
                                      keys::kEnforce,          keys::kIdleTimeout,      keys::kIsolation,
                                      keys::kTopologyRequired, keys::kTopologyPreferred};
constexpr std::array kUserLabels{keys::kPodGroup, keys::kQueue};
constexpr std::int64_t kMostLikelyGib = 192;

bool IsUserAnnotation(std::string_view key) { return std::ranges::count(kUserAnnotations, key) > 0; }
bool IsUserLabel(std::string_view key) { return std::ranges::count(kUserLabels, key) > 0; }

std::optional<keys::Key> RequestKeyLike(std::string_view key) {
  const std::string name = Lower(key.substr(key.find('/') + 1));
  if (name.size() > 40 || key.starts_with("allot.gpu/memory") || key.starts_with("volcano.sh/") ||
      key.starts_with("nvidia.com/"))
    return std::nullopt;
  const keys::Key nearest =
      std::ranges::min(kRequestKeys, {}, [&name](keys::Key known) { return Distance(name, known); });
  return Distance(name, nearest) <= 2 + nearest.size() / 10 ? std::optional(nearest) : std::nullopt;
}

bool IsMemoryResource(std::string_view key) {
  return key == keys::kHami.memory || key == keys::kHami.percentage || key == keys::kVolcano.memory ||
         key == keys::kVolcano.percentage;
}

}  // namespace

void WarnOfUnknownKeys(const PodView& pod, std::vector<std::string>& warnings) {
  for (const bool label : {false, true}) {
    for (const auto& [key, value] : (label ? pod.labels : pod.annotations).Fields()) {
      if (!key.starts_with("allot.gpu/") ||
          (label ? IsUserLabel(key)
                 : IsUserAnnotation(key) || IsStampedAnnotation(key) || key == keys::kCountsWhole))
        continue;
      const bool misplaced = IsUserLabel(key) || IsUserAnnotation(key);
      warnings.push_back(fmt::format("{} {} has no effect: {}", label ? "label" : "annotation", Quote(key),
                                     !misplaced ? "Allot has no such key"
                                     : label    ? "it must be an annotation"
                                                : "it must be a label"));
    }
  }
}

void WarnOfNearMisses(const PodView& pod, std::vector<std::string>& warnings) {
  for (const bool label : {false, true}) {
    for (const auto& [key, value] : (label ? pod.labels : pod.annotations).Fields()) {
      const std::optional<keys::Key> meant = keys::IsPerContainerMemory(key) ? key : RequestKeyLike(key);
      std::string advice;
      if (IsMemoryResource(key) && !pod.HasResource(key)) {
        advice = "it must be in a container's resources.limits";
      } else if (meant && label && !pod.annotations[*meant]) {
        advice = key == *meant ? "it must be an annotation"
                               : fmt::format("did you mean the annotation {}?", *meant);
      } else if (meant && !label && key != *meant) {
        advice = fmt::format("did you mean {}?", *meant);
      } else {
        continue;
      }
      warnings.push_back(
          fmt::format("{} {} has no effect: {}", label ? "label" : "annotation", Quote(key), advice));
    }
  }
}

void WarnOfTinyMemory(const PodView& pod, const GpuRequest& request, std::vector<std::string>& warnings) {
  if (pod.annotations[keys::kWiredFor]) return;  // The words are then admission's own.
  for (const Ask& ask : request.asks) {
    const std::int64_t mib = ask.memory.mib;
    if (mib == 0 || mib > kMostLikelyGib) continue;
    if (ParseInt(Trim(pod.annotations[keys::kMemory].View())) == mib) {
      warnings.push_back(
          fmt::format(R"({0} is "{1}", which is {1} MiB: did you mean "{1}Gi"?)", keys::kMemory, mib));
    }
    for (const keys::Key name : {keys::kHami.memory, keys::kVolcano.memory}) {
      if (ParseInt(pod.containers[ask.position].Resource(name).Scalar()) != mib) continue;
      warnings.push_back(
          fmt::format("{0} is {1}, which is {1} MiB: did you mean {2}, for {1} GiB?", name, mib, mib * 1024));
    }
  }
}

void WarnOfOuterKeys(JsonView metadata, std::string_view kind, std::span<const PodView> pods,
                     std::string_view path, std::vector<std::string>& warnings) {
  for (const std::string_view map : {"annotations", "labels"}) {
    for (const auto& [key, value] : metadata[map].Fields()) {
      // A replaced scheduler's pods take their topology from their owners.
      const bool own = IsUserLabel(key) || (IsUserAnnotation(key) && !key.starts_with("allot.gpu/topology-"));
      const std::optional<keys::Key> meant = own ? key : RequestKeyLike(key);
      if (!meant) continue;
      const auto has_it = [&](const PodView& pod) { return pod.annotations[*meant] || pod.labels[*meant]; };
      if (std::ranges::any_of(pods, has_it)) continue;
      warnings.push_back(fmt::format("{} {} has no effect on the {} itself: put {} in {}.metadata.{}",
                                     map.substr(0, map.size() - 1), Quote(key), kind, *meant, path,
                                     IsUserLabel(key) ? "labels" : "annotations"));
    }
  }
}

}  // namespace allot
