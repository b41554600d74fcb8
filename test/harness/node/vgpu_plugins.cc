#include "test/harness/node/vgpu_plugins.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "operator/base/text.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

constexpr std::uint64_t kLatestTime = std::numeric_limits<std::uint64_t>::max();

std::size_t CountDevices(std::string_view list) {
  return static_cast<std::size_t>(std::ranges::count(list, ':'));
}

// Empties the first segment that has devices, and returns what it held.
std::string TakeSegment(std::string& work_list) {
  const std::size_t start = work_list.find_first_not_of(';');
  if (start == std::string::npos) return {};
  std::string segment = work_list.substr(start, work_list.find(';', start) - start);
  work_list.erase(start, segment.size());
  return segment;
}

Environment EnvironmentOf(std::string_view segment) {
  Environment env;
  std::vector<std::string> uuids;
  for (const std::string_view device : Split(segment, ':')) {
    const std::vector<std::string_view> fields = Split(device, ',');
    if (fields.size() != 4) continue;
    env[fmt::format("CUDA_DEVICE_MEMORY_LIMIT_{}", uuids.size())] = std::string(fields[2]) + "m";
    env.try_emplace("CUDA_DEVICE_SM_LIMIT", fields[3]);
    uuids.emplace_back(fields[0]);
  }
  env["NVIDIA_VISIBLE_DEVICES"] = Join(uuids, ",");
  return env;
}

Task<ApiResponse> AnnotatePod(Api& api, const Meta& pod, std::string_view key, std::string_view value) {
  return api.Patch(kPods.Path(pod.ns, pod.name), AnnotationPatch(key, value));
}

Task<std::optional<Object>> GuessAsHami(Api& api, std::string node) {
  const Object host((co_await api.Get(kNodes.Path("", node))).body);
  if (const auto lock = Split(host.Annotation("hami.io/mutex.lock").View(), ','); lock.size() == 3) {
    const ApiResponse holder = co_await api.Get(kPods.Path(lock[1], lock[2]));
    co_return holder.ok() ? std::optional(Object(holder.body)) : std::nullopt;
  }
  const JsonDocument pods(
      (co_await api.Get(kPods.Path() + "?fieldSelector=" + UrlEscape("spec.nodeName=" + node))).body);
  for (const JsonView pod : pods["items"].Items()) {
    const JsonView annotations = pod["metadata"]["annotations"];
    const std::string_view phase = annotations["hami.io/bind-phase"].View();
    if (pod["status"]["phase"].View() == "Pending" && annotations["hami.io/bind-time"] &&
        annotations["hami.io/vgpu-node"].View() == node && (phase == "allocating" || phase == "success")) {
      co_return Object::From(pod);
    }
  }
  co_return std::nullopt;
}

Task<> FinishAsHami(Api& api, std::string node, Meta pod, std::string phase) {
  co_await AnnotatePod(api, pod, "hami.io/bind-phase", phase);
  for (int tries = 0; tries < 5; ++tries) {
    const Object host((co_await api.Get(kNodes.Path("", node))).body);
    if (!host.Annotation("hami.io/mutex.lock").View().ends_with("," + pod.ns + "," + pod.name)) co_return;
    const std::string patch = fmt::format(
        R"({{"metadata":{{"resourceVersion":"{}","annotations":{{"hami.io/mutex.lock":null}}}}}})",
        host.meta.version);
    if ((co_await api.Patch(kNodes.Path("", node), patch)).ok()) co_return;
  }
}

}  // namespace

Task<Result<Environment>> AllocateAsHami(Api& api, std::string node, std::size_t devices) {
  constexpr std::string_view kWorkList = "hami.io/vgpu-devices-to-allocate";
  const std::optional<Object> pod = co_await GuessAsHami(api, node);
  if (!pod) co_return Fail("no binding pod found on node {}", node);
  std::string work_list = pod->Annotation(kWorkList).Str();
  const std::string segment = TakeSegment(work_list);
  if (CountDevices(segment) != devices) {
    co_await FinishAsHami(api, node, pod->meta, "failed");
    co_return Fail("device number not matched");
  }
  co_await AnnotatePod(api, pod->meta, kWorkList, work_list + ";");
  if (CountDevices(work_list) == 0) co_await FinishAsHami(api, node, pod->meta, "success");
  co_return EnvironmentOf(segment);
}

Task<Result<Environment>> AllocateAsVolcano(Api& api, std::string node, std::size_t devices) {
  constexpr std::string_view kWorkList = "volcano.sh/devices-to-allocate";
  const JsonDocument pods((co_await api.Get(kPods.Path())).body);
  JsonView oldest;
  std::uint64_t oldest_time = kLatestTime;
  for (const JsonView pod : pods["items"].Items()) {
    const JsonView annotations = pod["metadata"]["annotations"];
    if (annotations["volcano.sh/vgpu-node"].View() != node ||
        CountDevices(annotations[kWorkList].View()) != devices)
      continue;
    const std::string_view text = annotations["volcano.sh/vgpu-time"].View();
    std::uint64_t time = kLatestTime;
    std::from_chars(text.begin(), text.end(), time);
    if (oldest && time >= oldest_time) continue;
    oldest = pod;
    oldest_time = time;
  }
  if (!oldest) co_return Fail("cannot get valid pod");

  const Meta pod = ReadMeta(oldest);
  std::string work_list = oldest["metadata"]["annotations"][kWorkList].Str();
  const std::string segment = TakeSegment(work_list);
  const bool matched = CountDevices(segment) == devices;
  if (matched) co_await AnnotatePod(api, pod, kWorkList, work_list);
  co_await api.Patch(kPods.Path(pod.ns, pod.name),
                     MergeJson(AnnotationPatch("volcano.sh/bind-phase", matched ? "success" : "failed"),
                               AnnotationPatch("volcano.sh/vgpu-time", std::to_string(kLatestTime))));
  if (!matched) co_return Fail("device number not matched");
  co_return EnvironmentOf(segment);
}

}  // namespace allot::test
