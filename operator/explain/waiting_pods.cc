#include "operator/explain/waiting_pods.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace allot::inspect {

std::vector<SeenPodPtr> WaitingPods(const Snapshot& snapshot) {
  std::vector<SeenPodPtr> waiting;
  for (const auto& [key, seen] : snapshot.pods) {
    const Pod& pod = *seen->pod;
    // A placeholder only stands for a pod that is listed itself.
    if (pod.bound() || !pod.alive() || pod.meta.ns == snapshot.settings.autoscaling.ns) continue;
    if (pod.MayUseGpus() || snapshot.BookedForm(*seen)->scheduling) waiting.push_back(seen);
  }
  std::ranges::sort(waiting, {}, [](const SeenPodPtr& seen) {
    return std::tie(seen->meta.created, seen->meta.ns, seen->meta.name);
  });
  return waiting;
}

std::vector<Explanation> ExplainEach(Snapshot& snapshot, const std::vector<SeenPodPtr>& pods,
                                     std::size_t most_passes) {
  std::vector<Explanation> answers;
  std::map<std::string, std::size_t> by_gang;
  std::size_t passes = 0;
  for (const SeenPodPtr& seen : pods) {
    const PodPtr pod = snapshot.BookedForm(*seen);
    Explanation answer{.pod = pod->meta.Key(), .queue = pod->scheduling ? pod->scheduling->queue : ""};
    if (const auto peer = by_gang.find(pod->group_key); peer != by_gang.end() && !pod->gated) {
      answer.cause = answers[peer->second].cause;
      answer.answer = answers[peer->second].answer;
    } else if (pod->gated || passes++ < most_passes) {
      answer = Explain(snapshot, *seen, Depth::kAnswer);
      if (answer.cause.starts_with("Gang")) by_gang[pod->group_key] = answers.size();
    }
    answers.push_back(std::move(answer));
  }
  return answers;
}

}  // namespace allot::inspect
