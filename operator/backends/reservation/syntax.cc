#include "operator/backends/registry.h"
#include "operator/backends/reservation/rules.h"
#include "operator/base/text.h"

namespace allot {
namespace {

Result<Share> ParseFraction(std::string_view text) {
  const auto millionths = ParseQuantity(Trim(text), Scale::kMillionths, Round::kDown);
  if (millionths && *millionths > 0 && ParseQuantity(Trim(text), Scale::kMillionths) <= kMillion) {
    return Share::Fraction(*millionths);
  }
  const std::string_view hint = text.find(',') != std::string_view::npos ? "; write it with a decimal point"
                                : text.find('%') != std::string_view::npos
                                    ? "; write it as a decimal, not a percentage"
                                    : "";
  return Fail("{} is {}: it must be a number from 0.000001 to 1, such as \"0.5\"{}", keys::kFraction,
              Quote(text), hint);
}

Result<Share> ParseMemory(std::string_view text) {
  if (const std::optional<std::int64_t> mib = ParseMib(text)) return Share::Mib(*mib);
  return Fail(
      "{} is {}: it must be a whole number of MiB from 1 to {}, such as \"8192\", or a quantity such as "
      "\"20Gi\"",
      keys::kMemory, Quote(text), kMaxGpuMib);
}

// The API server records who wrote which field before it calls any webhook, so what those add has no owner.
// Once the pod is wired, its annotation says which container was meant.
bool WrittenByAuthor(const PodView& pod, const ContainerView& container) {
  if (pod.annotations[keys::kWiredFor] || pod.annotations[keys::kKaiConfigMap]) return false;
  const std::string entry = fmt::format(R"(k:{{"name":"{}"}})", container.name());
  for (const JsonView manager : pod.metadata["managedFields"].Items()) {
    if (manager["fieldsV1"]["f:spec"]["f:containers"][entry]) return true;
  }
  return false;
}

// A share as the pod's annotations give it.
struct Wanted {
  std::string_view key;  // One of those, for messages.
  Share share;
  std::string_view container;  // Empty if that key does not name one.
};

// The request is booked, and defaults to the limit.
Result<std::optional<Wanted>> ParsePerContainer(const PodView& pod) {
  std::optional<Wanted> request;
  std::optional<Wanted> limit;
  for (const auto& [key, value] : pod.annotations.Fields()) {
    if (!key.starts_with(keys::kPerContainerPrefix)) continue;
    if (key.ends_with(".gpu-compute.mode") && value.View() != "time-slicing")
      return Fail("{} is {}: Allot shares GPUs only by time-slicing", key, Quote(value.View()));
    if (!keys::IsPerContainerMemory(key)) continue;
    const std::int64_t bytes = ParseQuantity(Trim(value.View())).value_or(0);
    if (bytes < kMebibyte || bytes > kMaxGpuMib * kMebibyte)
      return Fail("{} is {}: it must be a quantity of at least 1Mi, such as \"7680Mi\"", key,
                  Quote(value.View()));
    const std::string_view name =
        key.substr(0, key.rfind(".gpu-memory.") + 1).substr(keys::kPerContainerPrefix.size());
    if (name.size() < 2) return Fail("{} must name one of the pod's containers", key);
    const Wanted wanted{key, Share::Mib((bytes + kMebibyte - 1) / kMebibyte),
                        name.substr(0, name.size() - 1)};
    if (const auto& other = request ? request : limit; other && other->container != wanted.container)
      return Fail("{} and {} name two containers: only one can have a share", other->key, key);
    (key.ends_with("request") ? request : limit) = wanted;
  }
  if (request && limit && request->share.mib > limit->share.mib)
    return Fail("{} is above {}: a request may be at most its limit", request->key, limit->key);
  return request ? request : limit;
}

// With scheduler kai, admission restates the per-container form as gpu-memory. So that may repeat it.
Result<Wanted> ParseWanted(const PodView& pod) {
  const JsonView fraction = pod.annotations[keys::kFraction];
  const JsonView memory = pod.annotations[keys::kMemory];
  if (fraction && memory) {
    return Fail("{} is {} and {} is {}: give only one of them", keys::kFraction, Quote(fraction.View()),
                keys::kMemory, Quote(memory.View()));
  }
  const Result<std::optional<Wanted>> newer = ParsePerContainer(pod);
  if (!newer) return Fail(newer);
  if (!fraction && !memory) return **newer;
  const keys::Key key = fraction ? keys::kFraction : keys::kMemory;
  const Result<Share> share = fraction ? ParseFraction(fraction.View()) : ParseMemory(memory.View());
  if (!share) return Fail(share);
  if (!*newer) return Wanted{key, *share};
  if ((*newer)->share != *share) return Fail("{} and {} differ: give only one of them", key, (*newer)->key);
  return **newer;
}

Result<const ContainerView*> FractionContainer(const PodView& pod, const Wanted& wanted) {
  const JsonView given = pod.annotations[keys::kContainerName];
  const std::string_view name = wanted.container.empty() ? Trim(given.View()) : wanted.container;
  if (given && Trim(given.View()) != name)
    return Fail("{} is {}, but {} names another container", keys::kContainerName, Quote(given.View()),
                wanted.key);
  const bool named = given || !name.empty();
  std::vector<std::string> names;
  for (const ContainerView& container : pod.containers) {
    if (!named && container.kind == ContainerKind::kApp && WrittenByAuthor(pod, container)) return &container;
  }
  for (const ContainerView& container : pod.containers) {
    if (named ? container.name() == name : container.kind == ContainerKind::kApp) return &container;
    names.emplace_back(container.name());
  }
  if (!named) return Fail("the pod has no container to give the GPU to");
  if (!given) return Fail("{} must name one of the pod's containers ({})", wanted.key, Join(names, ", "));
  return Fail("{} is {}: it must be one of the pod's containers ({})", keys::kContainerName,
              Quote(given.View()), Join(names, ", "));
}

Result<Ask> ParseKaiAsk(const PodView& pod) {
  const Result<Wanted> wanted = ParseWanted(pod);
  if (!wanted) return Fail(wanted);
  const JsonView devices = pod.annotations[keys::kDeviceCount];
  const Result<std::int64_t> count = devices ? ParseWhole(keys::kDeviceCount, devices, kMaxGpusPerPod, 1) : 1;
  if (!count) return Fail(count);
  const Result<const ContainerView*> chosen = FractionContainer(pod, *wanted);
  if (!chosen) return Fail(chosen);

  // Admission itself may have given that container a MIG instance, or a vGPU plugin's count resource.
  const auto wired = ParseBackend(pod.annotations[keys::kWiredFor].View());
  const std::string_view instance = pod.annotations[keys::kInstance].View();
  for (const ContainerView& container : pod.containers) {
    for (const std::string_view list : {"limits", "requests"}) {
      for (const auto& [name, value] : container.json["resources"][list].Fields()) {
        if (wired && &container == *chosen && (name == (*wired)->count_resource || name == instance))
          continue;
        if (name.starts_with(keys::kWholeGpu) || name.starts_with(keys::kMigPrefix) ||
            name.starts_with("volcano.sh/vgpu-")) {
          return Fail("{} cannot be combined with {} ({} in container {}): remove one of them", wanted->key,
                      name, Quote(value.Scalar()), Quote(container.name()));
        }
      }
    }
  }
  return Ask{(*chosen)->position, (*chosen)->kind, static_cast<int>(*count), wanted->share};
}

}  // namespace

Result<std::vector<Ask>> ParseFractionAsks(const PodView& pod) {
  if (AsksByAnnotation(pod)) return ParseKaiAsk(pod).map([](const Ask& ask) { return std::vector{ask}; });
  for (const keys::Key key : {keys::kDeviceCount, keys::kContainerName}) {
    if (const JsonView value = pod.annotations[key])
      return Fail("{} is {}, but the pod has neither {} nor {}", key, Quote(value.View()), keys::kFraction,
                  keys::kMemory);
  }
  return std::vector<Ask>();
}

}  // namespace allot
