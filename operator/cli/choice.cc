#include "operator/cli/choice.h"

#include <algorithm>
#include <set>

#include "operator/codec/selector_text.h"
#include "operator/explain/waiting_pods.h"
#include "operator/explain/workload_pods.h"

namespace allot::inspect {
namespace {

// From NAME or KIND/NAME, as `kubectl get -o name` prints it.
std::set<std::string> BareNames(const std::vector<std::string>& names) {
  std::set<std::string> bare;
  for (const std::string& name : names) bare.insert(name.substr(name.find('/') + 1));
  return bare;
}

}  // namespace

Result<Choice> Choice::Of(const Options& options) {
  Result<Selector> selector = ParseSelector(options.selector);
  if (!selector) return Fail("--selector: {}", selector.error());
  return Choice(options, std::move(*selector));
}

bool Choice::Takes(const Pod& pod) const {
  return (ns_.empty() || pod.meta.ns == ns_) && selector_.Matches(pod.labels);
}

// It does if it has a key that some node has, and none that a pod on a GPU has.
bool Choice::SelectsNodes(const Snapshot& snapshot, const std::vector<GpuRow>& gpus) const {
  const auto has_a_key = [this](const Labels& labels) {
    return std::ranges::any_of(selector_.requirements, [&labels](const Selector::Requirement& wanted) {
      return labels.Find(wanted.key).has_value();
    });
  };
  for (const GpuRow& gpu : gpus) {
    if (std::ranges::any_of(gpu.holdings, [&](const Holding& held) { return has_a_key(held.pod->labels); }))
      return false;
  }
  return std::ranges::any_of(snapshot.nodes,
                             [&](const auto& node) { return has_a_key(node.second->node->traits.labels); });
}

Result<std::vector<GpuRow>> Choice::Gpus(Sight& sight) const {
  Result<std::vector<GpuRow>> gpus = sight.Gpus();
  if (!gpus) return gpus;
  const Snapshot& snapshot = sight.snapshot();
  const std::set<std::string> nodes = BareNames(options_.names);
  for (const std::string& node : nodes) {
    if (sight.ns().empty() && snapshot.cluster.ledger.FindNode(node) == nullptr)
      return Fail("there is no node {}", Quote(node));
  }
  const bool of_nodes = SelectsNodes(snapshot, *gpus);
  const bool by_pods = !ns_.empty() || (!of_nodes && !selector_.requirements.empty());
  const auto taken = [&](const Holding& held) {
    return of_nodes ? held.pod->meta.ns == ns_ : Takes(*held.pod);
  };
  std::erase_if(*gpus, [&](const GpuRow& gpu) {
    const auto node = snapshot.nodes.find(gpu.node);
    return (!nodes.empty() && !nodes.contains(gpu.node)) ||
           (by_pods && std::ranges::none_of(gpu.holdings, taken)) ||
           (of_nodes &&
            (node == snapshot.nodes.end() || !selector_.Matches(node->second->node->traits.labels)));
  });
  return gpus;
}

Result<std::vector<TopRow>> Choice::Top(Sight& sight, Readings readings) const {
  Result<std::vector<TopRow>> rows = sight.Top(std::move(readings));
  if (!rows) return rows;
  std::set<std::string> named;
  for (const std::string& name : options_.names) {
    if (MeansPod(name)) continue;  // As in `kubectl top pods`.
    const Result<SeenPodPtr> pod = FindPod(sight.snapshot(), name, ns_);
    if (!pod) return Fail(pod);
    named.insert((*pod)->meta.uid);
  }
  std::erase_if(*rows, [&](const TopRow& row) {
    return !Takes(*row.holding.pod) || (!named.empty() && !named.contains(row.holding.pod->meta.uid));
  });
  return rows;
}

Result<std::vector<QueueRow>> Choice::Queues(Sight& sight,
                                             const std::map<std::string, Labels>& labels) const {
  Result<std::vector<QueueRow>> queues = sight.Queues();
  if (!queues) return queues;
  const std::set<std::string> names = BareNames(options_.names);
  for (const std::string& name : names) {
    if (std::ranges::count(*queues, name, &QueueRow::name) > 0) continue;
    return sight.ns().empty() ? Fail("there is no queue {}", Quote(name))
                              : Fail("namespace {} has no queue {}", sight.ns(), Quote(name));
  }
  std::erase_if(*queues, [&](const QueueRow& queue) {
    return (!names.empty() && !names.contains(queue.name)) ||
           !selector_.Matches(labels.contains(queue.name) ? labels.at(queue.name) : Labels());
  });
  return queues;
}

std::vector<SeenPodPtr> Choice::Waiting(const Snapshot& snapshot) const {
  std::vector<SeenPodPtr> pods = WaitingPods(snapshot);
  std::erase_if(pods, [this](const SeenPodPtr& seen) { return !Takes(*seen->pod); });
  return pods;
}

Result<Choice::Subject> Choice::Named(const Snapshot& snapshot, const std::string& fallback) const {
  if (!selector_.requirements.empty()) return Fail("give a name or --selector, not both");
  const std::vector<std::string>& words = options_.names;
  const std::string given = words.size() == 2 ? KeyOf(words[0], words[1]) : words.front();
  const std::string ns = options_.all_namespaces ? "" : ns_.empty() ? fallback : ns_;
  const std::size_t slash = given.find('/');
  // A namespace may well be called "jobs", and NAMESPACE/NAME was there first.
  if (slash != std::string::npos && (words.size() == 2 || !snapshot.pods.contains(given))) {
    const std::string kind = given.substr(0, slash);
    Subject subject{PodsOfWorkload(snapshot, kind, given.substr(slash + 1), ns), given};
    const auto elsewhere = [&subject](const SeenPodPtr& pod) {
      return pod->meta.ns != subject.pods.front()->meta.ns;
    };
    if (std::ranges::any_of(subject.pods, elsewhere))
      return Fail("several namespaces have {}; choose one with -n", Quote(given));
    if (!subject.pods.empty() || MeansWorkload(kind)) return subject;
  }
  return FindPod(snapshot, given, ns).map([](const SeenPodPtr& pod) { return Subject{{pod}}; });
}

}  // namespace allot::inspect
