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

Result<const ContainerView*> FractionContainer(const PodView& pod) {
  const JsonView named = pod.annotations[keys::kContainerName];
  std::vector<std::string> names;
  for (const ContainerView& container : pod.containers) {
    if (!named && container.kind == ContainerKind::kApp && WrittenByAuthor(pod, container)) return &container;
  }
  for (const ContainerView& container : pod.containers) {
    if (named ? container.name() == Trim(named.View()) : container.kind == ContainerKind::kApp)
      return &container;
    names.emplace_back(container.name());
  }
  if (!named) return Fail("the pod has no container to give the GPU to");
  return Fail("{} is {}: it must be one of the pod's containers ({})", keys::kContainerName,
              Quote(named.View()), Join(names, ", "));
}

Result<Ask> ParseKaiAsk(const PodView& pod) {
  const JsonView fraction = pod.annotations[keys::kFraction];
  const JsonView memory = pod.annotations[keys::kMemory];
  if (fraction && memory) {
    return Fail("{} is {} and {} is {}: give only one of them", keys::kFraction, Quote(fraction.View()),
                keys::kMemory, Quote(memory.View()));
  }
  const Result<Share> share = fraction ? ParseFraction(fraction.View()) : ParseMemory(memory.View());
  if (!share) return Fail(share);
  const JsonView devices = pod.annotations[keys::kDeviceCount];
  const Result<std::int64_t> count = devices ? ParseWhole(keys::kDeviceCount, devices, kMaxGpusPerPod, 1) : 1;
  if (!count) return Fail(count);
  const Result<const ContainerView*> chosen = FractionContainer(pod);
  if (!chosen) return Fail(chosen);

  // On a vGPU backend, admission itself has given that container the plugin's count resource.
  const auto wired = ParseBackend(pod.annotations[keys::kWiredFor].View());
  for (const ContainerView& container : pod.containers) {
    for (const std::string_view list : {"limits", "requests"}) {
      for (const auto& [name, value] : container.json["resources"][list].Fields()) {
        if (wired && &container == *chosen && name == (*wired)->count_resource) continue;
        if (name.starts_with(keys::kWholeGpu) || name.starts_with("nvidia.com/mig-") ||
            name.starts_with("volcano.sh/vgpu-")) {
          return Fail("{} cannot be combined with {} ({} in container {}): remove one of them",
                      fraction ? keys::kFraction : keys::kMemory, name, Quote(value.Scalar()),
                      Quote(container.name()));
        }
      }
    }
  }
  return Ask{(*chosen)->position, (*chosen)->kind, static_cast<int>(*count), *share};
}

}  // namespace

Result<std::vector<Ask>> ParseFractionAsks(const PodView& pod) {
  if (pod.annotations[keys::kFraction] || pod.annotations[keys::kMemory])
    return ParseKaiAsk(pod).map([](const Ask& ask) { return std::vector{ask}; });
  for (const keys::Key key : {keys::kDeviceCount, keys::kContainerName}) {
    if (const JsonView value = pod.annotations[key])
      return Fail("{} is {}, but the pod has neither {} nor {}", key, Quote(value.View()), keys::kFraction,
                  keys::kMemory);
  }
  return std::vector<Ask>();
}

}  // namespace allot
