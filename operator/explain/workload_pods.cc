#include "operator/explain/workload_pods.h"

#include <algorithm>
#include <array>

#include "operator/base/text.h"

namespace allot::inspect {
namespace {

struct KnownWorkload {
  std::string_view kind;
  std::string_view short_name;
  std::string_view label;  // That has its name, if it owns its pods through another object.
};

constexpr auto kKnownWorkloads = std::to_array<KnownWorkload>({
    {"deployment", "deploy"},
    {"replicaset", "rs"},
    {"statefulset", "sts"},
    {"daemonset", "ds"},
    {"replicationcontroller", "rc"},
    {"job", "vcjob"},
    {"cronjob", "cj"},
    {"podgroup", "pg"},
    {"jobset", "js", "jobset.sigs.k8s.io/jobset-name"},
    {"trainjob", "", "jobset.sigs.k8s.io/jobset-name"},
    {"leaderworkerset", "lws", "leaderworkerset.sigs.k8s.io/name"},
    {"raycluster", "", "ray.io/cluster"},
    {"mpijob", "", "training.kubeflow.org/job-name"},
    {"pytorchjob"},
    {"tfjob"},
    {"notebook", "", "notebook-name"},
    {"inferenceservice", "isvc", "serving.kserve.io/inferenceservice"},
    {"workflow", "wf"},
});

std::string KindWord(std::string_view word) { return Lower(word.substr(0, word.find('.'))); }

const KnownWorkload* FindKnownWorkload(const std::string& word) {
  const auto found = std::ranges::find_if(kKnownWorkloads, [&word](const KnownWorkload& known) {
    return word == known.kind || word == std::string(known.kind) + "s" ||
           (word == known.short_name && !word.empty());
  });
  return found == kKnownWorkloads.end() ? nullptr : &*found;
}

bool BelongsTo(const SeenPod& seen, const std::string& word, const std::string& name) {
  const KnownWorkload* known = FindKnownWorkload(word);
  const std::string kind(known != nullptr ? known->kind : word);
  const Pod& pod = *seen.pod;
  if (known != nullptr && !known->label.empty() && pod.labels.Find(known->label) == name) return true;
  if (kind == "podgroup" && pod.group_key == KeyOf(pod.meta.ns, name)) return true;
  return std::ranges::any_of(seen.owners, [&](const std::string& owner) {
    if (owner == KeyOf(kind, name) ||
        (kind.ends_with('s') && owner == KeyOf(kind.substr(0, kind.size() - 1), name)))
      return true;
    // A ReplicaSet is named after its Deployment and revision, and a Job after its CronJob and minute.
    if (kind == "deployment")
      return owner ==
             fmt::format("replicaset/{}-{}", name, pod.labels.Find("pod-template-hash").value_or(""));
    const std::string job = fmt::format("job/{}-", name);
    return kind == "cronjob" && owner.starts_with(job) && ParseInt(owner.substr(job.size())) > 0;
  });
}

}  // namespace

bool MeansWorkload(std::string_view word) { return FindKnownWorkload(KindWord(word)) != nullptr; }

std::vector<SeenPodPtr> PodsOfWorkload(const Snapshot& snapshot, std::string_view kind, std::string_view name,
                                       std::string_view ns) {
  const std::string word = KindWord(kind);
  std::vector<SeenPodPtr> pods;
  for (const auto& [key, seen] : snapshot.pods) {
    if ((ns.empty() || seen->meta.ns == ns) && BelongsTo(*seen, word, std::string(name)))
      pods.push_back(seen);
  }
  std::ranges::sort(pods, ByAge());
  return pods;
}

}  // namespace allot::inspect
