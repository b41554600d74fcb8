#include "operator/backends/request_syntax.h"

#include <cctype>

#include "operator/backends/registry.h"
#include "operator/base/text.h"
#include "operator/model/node.h"

namespace allot {
namespace {

Result<> ParseAsks(const PodView& pod, const Settings& settings, Backend backend, ParsedRequest& parsed) {
  for (const BackendRules* rules : AllRules()) {
    Result<std::vector<Ask>> asks = rules->ParseAsks(pod, settings, rules->backend() == backend);
    if (!asks) return Fail(asks);
    if (asks->empty()) continue;
    parsed.syntax = rules->backend();
    parsed.request.asks = *std::move(asks);
    break;
  }
  return {};
}

Result<> ParsePolicies(JsonView annotations, ParsedRequest& parsed) {
  constexpr keys::Key kNodePolicy = "hami.io/node-scheduler-policy";
  constexpr keys::Key kGpuPolicy = "hami.io/gpu-scheduler-policy";
  for (const keys::Key key : {kNodePolicy, keys::kPolicy}) {
    const JsonView value = annotations[key];
    if (!value) continue;
    parsed.node_policy = ParsePolicy(Trim(value.View()));
    if (!parsed.node_policy)
      return Fail("{} is {}: it must be binpack, spread or fragmentation", key, Quote(value.View()));
    if (key == keys::kPolicy) parsed.request.gpu_policy = parsed.node_policy;
  }
  for (const std::string& word : SplitList(annotations[kGpuPolicy].View())) {
    if (word == "mutex") {
      parsed.request.exclusive = true;
    } else if (word == "numa") {
      parsed.request.by_numa_node = !parsed.request.gpu_policy;  // After one, it only breaks ties.
    } else if (word == "topology-aware") {
      parsed.request.spares_links = true;
    } else if (!ParsePolicy(word)) {
      return Fail("{} has {}: it must list binpack, spread, mutex, numa or topology-aware", kGpuPolicy,
                  Quote(word));
    } else if (!parsed.request.gpu_policy) {
      parsed.request.gpu_policy = ParsePolicy(word);
    }
  }
  return {};
}

Result<> ParseSelection(JsonView annotations, ParsedRequest& parsed) {
  const auto list = [annotations](keys::Key key, keys::Key other = {}) {
    return SplitList(annotations[key].Str() + "," + annotations[other].Str());
  };
  parsed.request.uuids = {list("nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid"),
                          list("nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid")};
  parsed.models = {list("nvidia.com/use-gputype"), list("nvidia.com/nouse-gputype")};
  for (auto* items : {&parsed.models.allowed, &parsed.models.denied}) {
    for (std::string& item : *items)
      item = item.starts_with('=') ? "=" + CanonicalModel(item.substr(1)) : CanonicalModel(item);
  }
  parsed.request.one_numa_node = annotations["nvidia.com/numa-bind"].View() == "true";
  parsed.request.enforced = annotations[keys::kEnforce].View() == "true";
  return {};
}

Result<> ParseIsolation(JsonView annotations, ParsedRequest& parsed) {
  const JsonView own = annotations[keys::kIsolation];
  bool isolated = Lower(Trim(own.View())) == "mig";
  if (own && !isolated && Lower(Trim(own.View())) != "none")
    return Fail("{} is {}: it must be mig or none", keys::kIsolation, Quote(own.View()));
  for (const keys::Key key : {"nvidia.com/vgpu-mode", "volcano.sh/vgpu-mode"}) {
    const std::string_view mode = annotations[key].View();
    if (mode.empty() || mode.find("hami-core") != std::string_view::npos) continue;
    if (mode.find("mig") == std::string_view::npos)
      return Fail("{} is {}: Allot places pods only in the modes hami-core and mig", key, Quote(mode));
    isolated = true;
  }
  for (Ask& ask : parsed.request.asks) ask.memory.isolated = isolated;
  return {};
}

}  // namespace

Result<std::int64_t> ParseWhole(std::string_view key, JsonView value, std::int64_t most, std::int64_t least) {
  const std::string text = value.Scalar();
  const auto up = ParseQuantity(Trim(text));
  if (up && up == ParseQuantity(Trim(text), Scale::kUnits, Round::kDown) && *up >= least && *up <= most)
    return *up;
  return Fail("{} is {}: it must be a whole number from {} to {}", key, Quote(text), least, most);
}

std::optional<std::int64_t> ParseMib(std::string_view text) {
  const std::string_view trimmed = Trim(text);
  const bool has_unit = !trimmed.empty() && std::isalpha(static_cast<unsigned char>(trimmed.back())) != 0;
  std::optional<std::int64_t> mib = has_unit ? std::nullopt : ParseInt(trimmed);
  // Less than a MiB is a slip such as "512m", which means 0.512 bytes.
  if (const auto bytes = has_unit ? ParseQuantity(trimmed) : std::nullopt; bytes && *bytes >= kMebibyte) {
    mib = (*bytes + kMebibyte - 1) / kMebibyte;
  }
  return mib >= 1 && mib <= kMaxGpuMib ? mib : std::nullopt;
}

Result<Duration> ParseIdleTimeout(std::string_view text) {
  const std::optional<Duration> timeout = ParseDuration(Trim(text));
  if (timeout >= 1min && timeout <= 365 * 24 * 60min) return *timeout;
  return Fail(R"(it must be a time from 1m to 8760h with a unit, such as "90m" or "2h")");
}

bool AsksByAnnotation(const PodView& pod) {
  for (const auto& [key, value] : pod.annotations.Fields()) {
    if (key == keys::kFraction || key == keys::kMemory || keys::IsPerContainerMemory(key)) return true;
  }
  return false;
}

Result<ParsedRequest> ParseRequest(const PodView& pod, const Settings& settings, Backend backend) {
  ParsedRequest parsed;
  return ParseAsks(pod, settings, backend, parsed)
      .and_then([&] { return ParsePolicies(pod.annotations, parsed); })
      .and_then([&] { return ParseSelection(pod.annotations, parsed); })
      .and_then([&] { return ParseIsolation(pod.annotations, parsed); })
      .map([&] { return std::move(parsed); });
}

}  // namespace allot
