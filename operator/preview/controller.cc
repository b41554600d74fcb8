#include "operator/preview/controller.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/preview/pod_defaults.h"
#include "operator/preview/revision.h"

namespace allot::inspect {
namespace {

constexpr int kMostPodsOfAWorkload = 20'000;

// Equal for pods that one controller makes in one role.
std::string SeatOf(JsonView pod) {
  const JsonView labels = pod["metadata"]["labels"];
  const JsonView owner = ControllerOf(pod["metadata"]);
  if (!owner) return pod["metadata"]["name"].Str();
  std::string_view name = owner["name"].View();
  if (const std::string revision = "-" + labels["pod-template-hash"].Str(); name.ends_with(revision))
    name.remove_suffix(revision.size());
  return fmt::format("{}/{}/{}{}{}", owner["kind"].View(), name, labels["ray.io/group"].View(),
                     labels["training.kubeflow.org/replica-type"].View(),
                     labels["volcano.sh/task-spec"].View());
}

// No other pod can take the place of one of these.
bool HasFixedName(JsonView pod) {
  const JsonView owner = ControllerOf(pod["metadata"]);
  return !owner || owner["kind"].View() == "StatefulSet";
}

Result<> CheckCounts(JsonView value, const std::string& path) {
  for (int index = 0; const JsonView item : value.Items()) {
    if (Result<> valid = CheckCounts(item, fmt::format("{}[{}]", path, index++)); !valid) return valid;
  }
  for (const auto& [field, inner] : value.Fields()) {
    if (field == "metadata" || field == "selector" || inner["containers"]) continue;
    const bool counts = field == "replicas" || field == "parallelism" || field == "completions";
    if (counts && inner && inner.Int().value_or(-1) < 0)
      return Fail("{}.{} is {}: it must be a whole number, with no quotes", path, field,
                  Quote(inner.Scalar()));
    if (Result<> valid = CheckCounts(inner, fmt::format("{}.{}", path, field)); !valid) return valid;
  }
  return {};
}

// Of a number or a percentage.
int PodsIn(JsonView amount, int replicas, bool round_up) {
  if (amount.Int()) return amount.IntUpTo(kMostPodsOfAWorkload);
  const std::string_view text = amount ? amount.View() : "25%";
  const std::int64_t percent =
      std::clamp<std::int64_t>(ParseInt(text.substr(0, text.find('%'))).value_or(0), 0, 100);
  return static_cast<int>((percent * replicas + (round_up ? 99 : 0)) / 100);
}

}  // namespace

Controller::Controller(const SavedObjects::Object& workload, const Snapshot& snapshot, PodGate& gate,
                       Rehearsal& rehearsal)
    : workload_(workload),
      spec_(workload.json["spec"]),
      title_(workload.kind + " " + ReadMeta(workload.json).Key()),
      snapshot_(snapshot),
      gate_(gate),
      rehearsal_(rehearsal) {}

tl::unexpected<std::string> Controller::Refusal(const Crew& crew, std::string_view why) const {
  if (crew.source.path.empty()) return Fail("{}: {} would be refused: {}", workload_.place, title_, why);
  return Fail("{}: the pods of {} would be refused ({}): {}", workload_.place, title_, crew.source.path, why);
}

Result<> Controller::Begin(const SavedObjects& cluster) {
  if (const Result<> valid = workload_.kind == "Pod" ? Result<>() : CheckCounts(spec_, "spec"); !valid)
    return Fail("{}: {}: {}", workload_.place, title_, valid.error());
  std::int64_t total = 0;
  for (PodTemplate& source : ReadPodTemplates(workload_.json)) {
    total += source.replicas;
    crews_.push_back({std::move(source)});
  }
  if (crews_.empty()) return Fail("{}: {} has no pod template", workload_.place, title_);
  if (total > kMostPodsOfAWorkload)
    return Fail("{}: {} has more than {} pods, the most that are previewed", workload_.place, title_,
                kMostPodsOfAWorkload);
  const auto pods = cluster.AllOf("v1 Pod", workload_.json["metadata"]["namespace"].View());
  for (Crew& crew : crews_) {
    if (Result<> mustered = Muster(crew, pods); !mustered) return mustered;
  }
  return {};
}

Result<> Controller::Muster(Crew& crew, const std::vector<const SavedObjects::Object*>& pods) {
  const JsonDocument first(crew.source.pod(0));
  if (const Result<> shaped = CheckPodShape(first.root()); !shaped) return Refusal(crew, shaped.error());
  std::set<std::string> seats{SeatOf(first.root())};
  for (int index = 1; index < crew.source.replicas; ++index)
    seats.insert(SeatOf(JsonDocument(crew.source.pod(index)).root()));
  std::vector<PodPtr> found;
  for (const SavedObjects::Object* stored : pods) {
    const PodPtr pod =
        seats.contains(SeatOf(stored->json)) ? rehearsal_.Find(ReadMeta(stored->json).Key()) : nullptr;
    if (pod && !pod->meta.deleting && (pod->phase != Phase::kFailed || workload_.kind == "Pod"))
      found.push_back(pod);
  }
  // A controller keeps these in this order.
  std::ranges::sort(found, {}, [](const PodPtr& pod) {
    return std::tuple(pod->finished(), !pod->bound(), pod->meta.created, pod->meta.name.size(),
                      pod->meta.name);
  });
  std::vector<std::string> existing;
  existing.reserve(found.size());
  for (const PodPtr& pod : found) existing.push_back(pod->meta.Key());

  if (crew.source.pace == PodTemplate::Pace::kOnEachNode) {
    if (const auto admitted = gate_.Admit(std::vector{crew.source.pod(0)}, workload_.json); !admitted.front())
      return Refusal(crew, admitted.front().error());
    MusterOnEachNode(crew, existing);
    return {};
  }
  // A manifest leaves the count out so that an autoscaler's stands.
  if (workload_.group_version == "apps/v1" && !spec_["replicas"] && !existing.empty())
    crew.source.replicas = static_cast<int>(existing.size());
  if (Result<> sorted = SetAsideOutdated(crew, existing); !sorted) return sorted;
  Assign(crew, std::move(existing));
  ReadStrategy(crew);
  return {};
}

void Controller::MusterOnEachNode(Crew& crew, const std::vector<std::string>& existing) const {
  std::set<std::string> served;
  for (const std::string& key : existing) served.insert(rehearsal_.Find(key)->node);
  Json pod = Json::parse(crew.source.pod(0));
  if (!pod["spec"]["tolerations"].is_array()) pod["spec"]["tolerations"] = Json::array();
  pod["spec"]["tolerations"].push_back(Json{{"key", kCordonTaint}, {"operator", "Exists"}});
  const NodeWishes wishes = ReadNodeWishes(JsonDocument(Dump(pod["spec"])).root());
  const Meta meta = ReadMeta(workload_.json);
  for (const auto& [name, seen] : snapshot_.nodes) {
    if (served.contains(name) || !Exclusions(wishes, seen->node->traits).empty()) continue;
    pod["metadata"]["name"] = meta.name + "-" + name;
    PinToNode(pod, name);
    crew.unmade.push_back({meta.Key() + "-" + name, Dump(pod)});
  }
  crew.source.replicas = static_cast<int>(crew.unmade.size());
}

Result<> Controller::SetAsideOutdated(Crew& crew, std::vector<std::string>& existing) {
  const bool stateful =
      workload_.kind == "StatefulSet" && spec_["updateStrategy"]["type"].View() != "OnDelete";
  if (!stateful && workload_.kind != "Deployment") return {};
  const int partition = spec_["updateStrategy"]["rollingUpdate"]["partition"].IntUpTo(kMostPodsOfAWorkload);
  std::map<std::string, JsonDocument> fresh;  // By backend, of which `auto` may have given each pod another.
  for (std::string& key : std::exchange(existing, {})) {
    const JsonView pod = rehearsal_.JsonOf(key);
    const std::string backend = pod["metadata"]["annotations"][keys::kWiredFor].Str();
    if (!fresh.contains(backend)) {
      Json draft = Json::parse(crew.source.pod(0));
      if (!backend.empty()) draft["metadata"]["annotations"][std::string(keys::kWiredFor)] = backend;
      const Result<std::string> admitted = gate_.Admit(std::vector{Dump(draft)}, workload_.json).front();
      if (!admitted) return Refusal(crew, admitted.error());
      fresh.emplace(backend, JsonDocument(*admitted));
    }
    const std::int64_t ordinal =
        ParseInt(key.substr(key.rfind('-') + 1)).value_or(0) - spec_["ordinals"]["start"].IntUpTo(kMillion);
    const bool stays = (stateful && (ordinal < partition || ordinal >= crew.source.replicas)) ||
                       IsOfSameTemplate(fresh.at(backend).root(), pod, snapshot_.settings);
    (stays ? existing : crew.outdated).push_back(std::move(key));
  }
  if (stateful)
    std::ranges::sort(crew.outdated, {}, [](const std::string& key) { return std::pair(key.size(), key); });
  return {};
}

// Each pod that the workload wants is one that exists, or is to be made. The rest are deleted.
void Controller::Assign(Crew& crew, std::vector<std::string> existing) {
  std::set<std::string> spare(existing.begin(), existing.end());
  std::multimap<std::string, std::string> by_seat;
  for (const std::string& key : existing) by_seat.emplace(SeatOf(rehearsal_.JsonOf(key)), key);
  for (int index = 0; index < crew.source.replicas; ++index) {
    std::string json = crew.source.pod(index);
    const JsonDocument pod(json);
    std::string key = ReadMeta(pod.root()).Key();
    const bool fixed = HasFixedName(pod.root());
    const auto seated = by_seat.lower_bound(SeatOf(pod.root()));
    if (fixed ? spare.contains(key) : seated != by_seat.end() && seated->first == SeatOf(pod.root())) {
      spare.erase(crew.current.emplace_back(fixed ? key : by_seat.extract(seated).mapped()));
      continue;
    }
    if (!fixed && rehearsal_.Find(key)) {
      Json renamed = Json::parse(json);
      while (rehearsal_.Find(key)) key += "-new";
      renamed["metadata"]["name"] = key.substr(key.find('/') + 1);
      json = Dump(renamed);
    }
    crew.unmade.push_back({std::move(key), std::move(json)});
  }
  for (const std::string& key : spare) {
    if (rehearsal_.Find(key)->finished()) continue;
    rehearsal_.Delete(key, title_ + " is scaled down.");
    acted_ = true;
  }
}

void Controller::ReadStrategy(Crew& crew) const {
  const JsonView strategy = spec_["strategy"];
  if (workload_.kind != "Deployment") {
    crew.unavailable = 1;
  } else if (strategy["type"].View() == "Recreate") {
    crew.unavailable = crew.source.replicas;
  } else {
    crew.surge = PodsIn(strategy["rollingUpdate"]["maxSurge"], crew.source.replicas, /*round_up=*/true);
    crew.unavailable = std::max(
        PodsIn(strategy["rollingUpdate"]["maxUnavailable"], crew.source.replicas, /*round_up=*/false),
        crew.surge == 0 ? 1 : 0);
  }
}

int Controller::CountRunning(const std::vector<std::string>& pods) const {
  return static_cast<int>(
      std::ranges::count_if(pods, [this](const std::string& key) { return rehearsal_.Runs(key); }));
}

std::string_view Controller::HoldOn(const Crew& crew) const {
  if (crew.source.suspended) return "is suspended";
  if (crew.source.awaits_an_end) return "makes it once other pods have finished";
  const auto unready = [this](const Crew& of) { return CountRunning(of.current) < std::ssize(of.current); };
  for (const Crew& other : crews_) {
    if (other.source.stage < crew.source.stage && (!other.unmade.empty() || unready(other)))
      return "makes it once its earlier pods run";
  }
  return crew.source.pace == PodTemplate::Pace::kInTurn && unready(crew)
             ? "makes it once the one before it runs"
             : "";
}

Result<bool> Controller::Sync() {
  bool changed = false;
  for (Crew& crew : crews_) {
    const Result<bool> grown = Grow(crew);
    if (!grown) return grown;
    changed = Shrink(crew) || *grown || changed;
  }
  acted_ |= changed;
  return changed;
}

Result<bool> Controller::Grow(Crew& crew) {
  if (crew.unmade.empty() || !HoldOn(crew).empty()) return false;
  std::int64_t room =
      crew.source.replicas + crew.surge - std::ssize(crew.current) - std::ssize(crew.outdated);
  if (crew.source.pace == PodTemplate::Pace::kInTurn) room = std::min<std::int64_t>(room, 1);
  std::vector<std::string> pods;
  std::erase_if(crew.unmade, [&](const Draft& draft) {
    if (std::ssize(pods) >= room || rehearsal_.Find(draft.key)) return false;
    crew.current.push_back(draft.key);
    pods.push_back(draft.json);
    return true;
  });
  if (const Result<> made = rehearsal_.Create(pods, workload_.json); !made)
    return Refusal(crew, made.error());
  return !pods.empty();
}

bool Controller::Shrink(Crew& crew) {
  const std::size_t before = crew.outdated.size();
  int spare = before == 0 ? 0
                          : CountRunning(crew.current) + CountRunning(crew.outdated) -
                                (crew.source.replicas - crew.unavailable);
  for (; !crew.outdated.empty() && (!rehearsal_.Runs(crew.outdated.back()) || spare-- > 0);
       crew.outdated.pop_back())
    rehearsal_.Delete(crew.outdated.back(), title_ + " replaces it.");
  return crew.outdated.size() < before;
}

void Controller::Report(Preview& preview) const {
  bool idle = !acted_;
  for (const Crew& crew : crews_) {
    const std::string_view hold = HoldOn(crew);
    const std::string_view why = !hold.empty()           ? hold
                                 : crew.outdated.empty() ? "cannot make it, as another pod has its name"
                                                         : "makes it once its update gets further";
    for (const Draft& draft : crew.unmade)
      preview.waiting.push_back(
          {.pod = draft.key, .cause = "NotCreated", .detail = fmt::format("{} {}.", title_, why)});
    if (!crew.outdated.empty()) {
      preview.notes.push_back(fmt::format(
          "The update of {} would stall, with {} of its old pods left.{}", title_, crew.outdated.size(),
          crew.unavailable == 0 ? " With maxUnavailable: 1, an old pod makes room first." : ""));
    }
    idle = idle && crew.unmade.empty();
  }
  if (idle) preview.notes.push_back(fmt::format("{} has the pods that it needs, and makes none.", title_));
}

}  // namespace allot::inspect
