#include "operator/agent/agent.h"

#include "operator/backends/request_syntax.h"
#include "operator/base/log.h"
#include "operator/base/text.h"
#include "operator/codec/agent_codec.h"
#include "operator/codec/reads.h"

namespace allot {
namespace {

constexpr Duration kSecondLook = 1s;        // At a suspect, or after a failed write.
constexpr Duration kBetweenSurveys = 1min;  // The toolkit can be upgraded under a running agent.
constexpr int kIntervalsInAGap = 3;

LocalPod ReadLocalPod(JsonView object, const Settings& settings) {
  const JsonView annotations = object["metadata"]["annotations"];
  return {ReadMeta(object), ReadPod(object, settings),
          ParseIdleTimeout(annotations[keys::kIdleTimeout].View()).value_or(Duration()),
          ParseInt(annotations[keys::kShareMib].View()).value_or(0)};
}

std::optional<std::string> OrRemoval(std::string value) {
  return value.empty() ? std::nullopt : std::optional(std::move(value));
}

}  // namespace

Agent::Agent(Api& api, const Settings& settings, const std::string& node, Sensor& sensor)
    : loop_(api.loop()),
      settings_(settings),
      node_name_(node),
      sensor_(sensor),
      nodes_(api, {.versions = {kNodes}, .name = node}, ReadOwnNode),
      pods_(api, {.versions = {kPods}, .node = node},
            [&settings](JsonView pod) { return ReadLocalPod(pod, settings); }),
      health_(settings.agent.quiet_period),
      node_changed_(loop_),
      subscription_(nodes_.Subscribe([this](const auto&, const auto&) { node_changed_.Notify(); })),
      scope_(loop_) {
  scope_.Spawn(nodes_.Run());
  scope_.Spawn(pods_.Run());
  scope_.Spawn(Run());
}

bool Agent::Fresh() const {
  return measured_ && loop_.Now() - *measured_ <= kIntervalsInAGap * settings_.agent.interval;
}

Agent::OwnNode Agent::ReadOwnNode(JsonView object) {
  const JsonView annotations = object["metadata"]["annotations"];
  OwnNode node{.meta = ReadMeta(object), .label = object["metadata"]["labels"][keys::kEnforcesMemory].Str()};
  for (const keys::Key key :
       {keys::kInventory, keys::kFaults, keys::kMisuses, keys::kQuestion, keys::kAnswer})
    node.annotations[key] = annotations[key].Str();
  if (const auto report = ReadAgentReport(annotations)) node.faults = report->faults;
  return node;
}

std::string Agent::Question() const {
  const auto node = nodes_.Find(node_name_);
  return node ? node->annotations.at(keys::kQuestion) : "";
}

// The node is read before the GPUs are, and written on condition of that read. So an answer never stands
// beside a measurement that is older than its question.
Task<> Agent::Run() {
  for (int failures = 0;;) {
    const auto node = nodes_.Find(node_name_);
    if (!node || !pods_.synced()) {
      co_await Sleep(loop_, 200ms);
      continue;
    }
    const std::string question = Question();
    Measure(/*strict=*/question != node->annotations.at(keys::kAnswer));
    Result<> written;
    if (const std::optional<MetadataPatch> news = News(*node))
      written = (co_await nodes_.Patch(*news)).Outcome("reporting on node");
    failures = written ? 0 : failures + 1;
    if (failures > 1) log::Warning("will report again", {{"error", written.error()}});
    const bool soon = failures == 1 || std::ranges::any_of(watched_, [](const auto& entry) {
                        return entry.second.conduct.Suspected();
                      });
    co_await node_changed_.Until([&] { return Question() != question; },
                                 soon ? kSecondLook : settings_.agent.interval);
  }
}

void Agent::Measure(bool strict) {
  if (!described_ || loop_.Now() - *described_ >= kBetweenSurveys) {
    hardware_ = sensor_.Describe();
    described_ = loop_.Now();
  }
  gpus_ = sensor_.Sample();
  for (const GpuSample& gpu : gpus_) {
    for (const int xid : gpu.xids) ++xids_[{gpu.uuid, xid}];
  }
  std::vector<LocalPodPtr> pods;
  pods_.ForEach([&pods](const LocalPodPtr& local) {
    if (!local->pod.finished()) pods.push_back(local);
  });
  const Entitlements entitlements(pods, hardware_.gpus);
  const Conduct::Round round{gpus_, entitlements, loop_.Now(), loop_.WallNow(), !Fresh(), strict};
  measured_ = round.now;
  std::map<std::string, Watched> earlier = std::exchange(watched_, {});
  for (const LocalPodPtr& local : pods) {
    watched_.insert(earlier.extract(local->meta.uid));
    Watched& watched = watched_.try_emplace(local->meta.uid, local, Conduct(round.now)).first->second;
    watched.pod = local;
    watched.conduct.Take(*local, round);
  }
}

std::optional<MetadataPatch> Agent::News(const OwnNode& node) {
  std::vector<Misuse> misuses;
  for (const auto& [uid, watched] : watched_)
    std::ranges::move(watched.conduct.Misuses(), std::back_inserter(misuses));
  // An administrator's value stays, unless it promises what the node cannot do.
  const bool own_label = node.label.empty() ||
                         node.label == ReadOwnLabel(node.annotations.at(keys::kInventory)) ||
                         (node.label == "true" && hardware_.enforces == false);
  const std::string label = !own_label           ? node.label
                            : hardware_.enforces ? fmt::format("{}", *hardware_.enforces)
                                                 : "";
  auto wanted = node.annotations;
  wanted[keys::kInventory] = InventoryJson(hardware_.gpus, hardware_.enforces, own_label);
  wanted[keys::kFaults] =
      FaultsJson(health_.Take(gpus_, node.faults, hardware_.boot, loop_.Now(), loop_.WallNow()));
  wanted[keys::kMisuses] = MisusesJson(misuses);
  wanted[keys::kAnswer] = wanted.at(keys::kQuestion);
  if (wanted == node.annotations && label == node.label) return std::nullopt;

  MetadataPatch patch = MetadataPatch::IfUnchanged(node.meta).Label(keys::kEnforcesMemory, OrRemoval(label));
  for (const auto& [key, value] : wanted) {
    if (value != node.annotations.at(key)) patch.Annotate(key, OrRemoval(value));
  }
  return patch;
}

}  // namespace allot
