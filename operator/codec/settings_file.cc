#include "operator/codec/settings_file.h"

#include <algorithm>
#include <climits>
#include <functional>
#include <map>

#include "operator/backends/registry.h"
#include "operator/base/documents.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// Stores a value, or says what is allowed. A list arrives joined by commas.
using Setter = std::function<Result<>(std::string_view value)>;
using Setters = std::map<std::string, Setter, std::less<>>;

template <typename T, typename Parse>
Setter Parsed(T& field, std::string allowed, Parse parse) {
  return [&field, allowed = std::move(allowed), parse](std::string_view text) -> Result<> {
    const std::optional<T> value = parse(text);
    if (!value) return Fail("{}", allowed);
    field = *value;
    return {};
  };
}

template <typename T>
Setter OneOf(T& field, std::vector<std::pair<std::string, T>> choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& [name, value] : choices) names.push_back(name);
  return Parsed(field, "one of " + Join(names, ", "), [choices](std::string_view text) {
    const auto found = std::ranges::find(choices, Lower(text), &std::pair<std::string, T>::first);
    return found == choices.end() ? std::nullopt : std::optional(found->second);
  });
}

Setter Word(std::string& field, const std::vector<std::string>& words) {
  std::vector<std::pair<std::string, std::string>> choices;
  choices.reserve(words.size());
  for (const std::string& word : words) choices.emplace_back(word, word);
  return OneOf(field, std::move(choices));
}

Setter Flag(bool& field) { return OneOf(field, {{"true", true}, {"false", false}}); }

Setter Text(std::string& field) {
  return Parsed(field, "text without spaces", [](std::string_view text) {
    return text.find_first_of(" \t\n") == std::string_view::npos ? std::optional(std::string(text))
                                                                 : std::nullopt;
  });
}

Setter Name(std::string& field) {
  return Parsed(field, "a name of lower-case letters, digits and dashes", [](std::string_view text) {
    return IsLabelName(text) && Lower(text) == text ? std::optional(std::string(text)) : std::nullopt;
  });
}

Setter Address(std::string& field) {
  return Parsed(field, "host:port or :port", [](std::string_view text) {
    const auto port = ParseInt(text.substr(text.rfind(':') + 1));
    return text.find(':') != std::string_view::npos && port >= 0 && port <= 65535
               ? std::optional(std::string(text))
               : std::nullopt;
  });
}

Setter List(std::vector<std::string>& field) {
  return Parsed(field, "a list", [](std::string_view text) { return std::optional(SplitList(text)); });
}

Setter Origins(std::vector<Origin>& field) {
  return Parsed(field, "a list of one or more of allot, kai, volcano", [](std::string_view text) {
    const std::map<std::string, Origin> known{
        {"allot", Origin::kAllot}, {"kai", Origin::kKai}, {"volcano", Origin::kVolcano}};
    std::optional<std::vector<Origin>> origins;
    for (const std::string& name : SplitList(Lower(text))) {
      if (!known.contains(name)) return decltype(origins)();
      (origins ? *origins : origins.emplace()).push_back(known.at(name));
    }
    return origins;
  });
}

Setter Number(int& field, int least, int most) {
  return Parsed(
      field, fmt::format("a whole number from {} to {}", least, most), [least, most](std::string_view text) {
        const auto value = ParseInt(text);
        return value >= least && value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
      });
}

Setter Span(Duration& field, Duration least) {
  return Parsed(field, fmt::format("a duration with a unit, such as 30s or 5m, of at least {}s", least / 1s),
                [least](std::string_view text) {
                  const auto value = text == "0" ? Duration() : ParseDuration(text);
                  return value >= least ? value : std::nullopt;
                });
}

Setter Memory(std::int64_t& mib) {
  return Parsed(mib, "0, a whole number of MiB, or a quantity such as 512Mi",
                [](std::string_view text) { return ParseQuantity(text) == 0 ? 0 : ParseMib(text); });
}

std::vector<std::pair<std::string, std::optional<Backend>>> BackendsByName() {
  std::vector<std::pair<std::string, std::optional<Backend>>> choices;
  for (const Backend backend : Backends()) choices.emplace_back(backend->name, backend);
  choices.emplace_back("auto", std::nullopt);
  return choices;
}

Setters SettersOf(Settings& s) {
  return {
      {"scheduler",
       OneOf(s.scheduler, {{"allot", Settings::Scheduler::kAllot}, {"kai", Settings::Scheduler::kKai}})},
      {"takeOverSchedulers", List(s.take_over_schedulers)},
      {"queueSources", Origins(s.queue_sources)},
      {"namespace", Name(s.ns)},
      {"backend", OneOf(s.backend, BackendsByName())},
      {"policy", Parsed(s.policy, "one of fragmentation, binpack, spread", ParsePolicy)},
      {"podGroupDeviceSpread", Flag(s.pod_group_device_spread)},
      {"runtimeClassName", Text(s.runtime_class_name)},
      {"deviceInjection", OneOf(s.device_injection, {{"auto", std::nullopt},
                                                     {"uuid", Injection::kUuid},
                                                     {"cdi", Injection::kCdi},
                                                     {"nri", Injection::kNri}})},
      {"cdi", Flag(s.cdi)},
      {"tolerateGpuTaint", Flag(s.tolerate_gpu_taint)},
      {"memoryLimitVariable", Flag(s.memory_limit_variable)},
      {"blockVisibleDevices", Flag(s.block_visible_devices)},
      {"enforce", Flag(s.enforce)},
      {"overuse",
       OneOf(s.overuse, {{"report", Settings::Overuse::kReport}, {"evict", Settings::Overuse::kEvict}})},
      {"reservation.namespace", Name(s.reservation.ns)},
      {"reservation.serviceAccount", Name(s.reservation.service_account)},
      {"reservation.image", Text(s.reservation.image)},
      {"reservation.imagePullSecrets", List(s.reservation.image_pull_secrets)},
      {"reservation.priorityClassName", Text(s.reservation.priority_class_name)},
      {"reservation.runtimeClassName", Text(s.reservation.runtime_class_name)},
      {"reservation.user", Number(s.reservation.user, 0, INT_MAX)},
      {"reservation.timeout", Span(s.reservation.timeout, 1s)},
      {"reservation.lostDeadline", Span(s.reservation.lost_deadline, 0s)},
      {"reservation.memory", Memory(s.reservation.memory_mib)},
      {"reservation.headroom", Memory(s.reservation.headroom_mib)},
      {"vgpu.trustHealth", Flag(s.vgpu.trust_health)},
      {"volcano.memoryFactor", Number(s.volcano.memory_factor, 1, 1 << 16)},
      {"volcano.multiContainer", Flag(s.volcano.multi_container)},
      {"hami.memoryFactor", Number(s.hami.memory_factor, 1, 1 << 16)},
      {"hami.defaultMemory", Number(s.hami.default_memory, 0, 1 << 24)},
      {"hami.defaultCores", Number(s.hami.default_cores, 0, 100)},
      {"dra.drivers", List(s.dra.drivers)},
      {"dra.classes", List(s.dra.classes)},
      {"gang.deadline", Span(s.gang.deadline, 1s)},
      {"gang.starvationAfter", Span(s.starvation_after, 1s)},
      {"starvationAfter", Span(s.starvation_after, 1s)},
      {"backfill", Flag(s.backfill)},
      {"maxGracePeriod", Span(s.max_grace_period, 1s)},
      {"defrag.enabled", Flag(s.defrag.enabled)},
      {"defrag.after", Span(s.defrag.after, 0s)},
      {"defrag.movesPerHour", Number(s.defrag.moves_per_hour, 0, 10'000)},
      {"fairShare.halfLife", Span(s.fair_share.half_life, 0s)},
      {"allGpuPods.enabled", Flag(s.all_gpu_pods.enabled)},
      {"allGpuPods.exceptNamespaces", List(s.all_gpu_pods.except_namespaces)},
      {"autoscaling.enabled", Flag(s.autoscaling.enabled)},
      {"autoscaling.namespace", Name(s.autoscaling.ns)},
      {"agent.namespace", Name(s.agent.ns)},
      {"agent.listen", Address(s.agent.listen)},
      {"agent.interval", Span(s.agent.interval, 1s)},
      {"agent.quietPeriod", Span(s.agent.quiet_period, 1s)},
      {"lease.duration", Span(s.lease.duration, 2s)},
      {"listen.webhook", Address(s.listen.webhook)},
      {"listen.extender", Address(s.listen.extender)},
      {"listen.health", Address(s.listen.health)},
      {"listen.advertise", Text(s.listen.advertise)},
      {"listen.drainDelay", Span(s.listen.drain_delay, 0s)},
      {"tls.external", Flag(s.tls.external)},
      {"tls.extraHosts", List(s.tls.extra_hosts)},
      {"tls.lifetime", Span(s.tls.lifetime, 1s)},
      {"log.level", Word(s.log.level, {"debug", "info", "warning", "error"})},
      {"log.format", Word(s.log.format, {"json", "text"})},
  };
}

bool IsSection(const Setters& setters, const std::string& key) {
  const auto next = setters.lower_bound(key + ".");
  return next != setters.end() && next->first.starts_with(key + ".");
}

Result<> Set(const Setters& setters, const std::string& key, std::string_view value) {
  const auto setter = setters.find(key);
  if (setter != setters.end()) {
    return setter->second(Trim(value)).map_error([&](const std::string& allowed) {
      return fmt::format("{} is {}: it must be {}", key, Quote(value), allowed);
    });
  }
  if (IsSection(setters, key)) return Fail("{} is a section: its settings go under it, indented", key);
  if (key == "apiVersion" || key == "data" || key == "settings" || key.starts_with("settings."))
    return Fail(
        "{} is not a setting: give only what a ConfigMap has under settings.yaml, or Helm values under "
        "settings",
        Quote(key));
  const auto nearest = std::ranges::min_element(setters, {}, [&key](const auto& known) {
    return Distance(Lower(key.substr(0, 64)), Lower(known.first));
  });
  return Fail("{} is not a setting; did you mean {}?", Quote(key), nearest->first);
}

std::string TextOfValue(JsonView value) {
  if (!value.IsArray()) return value.IsString() ? value.Str() : value.Dump();
  std::vector<std::string> items;
  for (const JsonView item : value.Items()) items.push_back(TextOfValue(item));
  return Join(items, ",");
}

Result<> SetAll(const Setters& setters, const Document& document, JsonView section,
                const std::string& prefix) {
  for (const auto& [name, value] : section.Fields()) {
    const std::string key = prefix + std::string(name);
    if (!value && (setters.contains(key) || IsSection(setters, key))) continue;  // Left empty: the default.
    if (value.IsObject() && IsSection(setters, key)) {
      if (Result<> set = SetAll(setters, document, value, key + "."); !set) return set;
      continue;
    }
    const Result<> set = value.IsObject() && setters.contains(key)
                             ? Fail("{} takes a value, not further keys", key)
                             : Set(setters, key, TextOfValue(value));
    const auto line = document.key_lines.find(key);
    if (!set)
      return Fail("line {}: {}", line != document.key_lines.end() ? line->second : document.line,
                  set.error());
  }
  return {};
}

Result<> SetFromText(const Setters& setters, std::string_view text) {
  const Result<std::vector<Document>> documents = ParseDocuments(text);
  if (!documents) return Fail(documents);
  if (documents->empty()) return {};
  if (documents->size() > 1)
    return Fail("line {}: a second document begins; settings go in one", (*documents)[1].line);
  const JsonDocument json(documents->front().json);
  if (!json.root().IsObject())
    return Fail("line {}: settings are written as \"key: value\"", documents->front().line);
  return SetAll(setters, documents->front(), json.root(), "");
}

Result<> CheckTogether(const Settings& settings) {
  if (settings.cdi && settings.device_injection == Injection::kUuid)
    return Fail("cdi is true and deviceInjection is uuid: remove cdi, which is the older way to say it");
  if (settings.scheduler != Settings::Scheduler::kKai) return {};
  if (settings.ReplacesAny())
    return Fail("queueSources names another scheduler: with scheduler kai, Allot replaces none");
  if (settings.reservation.headroom_mib > 0)
    return Fail(
        "reservation.headroom is set: with scheduler kai, KAI fills the GPUs and does not know of it");
  if (settings.backend != Backend())
    return Fail("backend is {}: with scheduler kai it must be reservation",
                settings.backend ? (*settings.backend)->name : "auto");
  if (settings.pod_group_device_spread)
    return Fail("podGroupDeviceSpread is true: with scheduler kai, Allot does not choose the GPUs");
  if (settings.enforce) return Fail("enforce is true: with scheduler kai, Allot does not choose the nodes");
  if (settings.all_gpu_pods.enabled)
    return Fail("allGpuPods.enabled is true: with scheduler kai, Allot has no queues to charge them to");
  if (settings.autoscaling.enabled)
    return Fail("autoscaling.enabled is true: with scheduler kai, KAI's node-scale-adjuster does that");
  return {};
}

}  // namespace

Result<Settings> ParseSettings(std::string_view text, std::string_view origin,
                               std::span<const std::string> overrides) {
  Settings settings;
  const Setters setters = SettersOf(settings);
  if (const Result<> set = SetFromText(setters, text); !set) return Fail("{}: {}", origin, set.error());
  for (const std::string& assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) return Fail("--set {}: it must be key=value", Quote(assignment));
    if (const Result<> set = Set(setters, assignment.substr(0, equals), assignment.substr(equals + 1)); !set)
      return Fail("--set: {}", set.error());
  }
  return CheckTogether(settings).map([&settings] { return settings; });
}

Result<Settings> LoadSettings(const std::string& path, std::span<const std::string> overrides) {
  const Result<std::string> text = path.empty() ? std::string() : ReadTextFile(path);
  if (!text) return Fail(text);
  // A failed redirection leaves such a file, which would otherwise put every setting back to its default.
  if (const auto documents = ParseDocuments(*text); !path.empty() && documents && documents->empty())
    return Fail("{} is empty; to have the default settings, write {{}} in it",
                path == "-" ? "standard input" : path);
  return ParseSettings(*text, path, overrides);
}

}  // namespace allot
