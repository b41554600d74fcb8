// `allot preview` is asked first, and then the change is made.
#include "operator/preview/preview.h"

#include "operator/codec/settings_file.h"
#include "test/harness/cluster/files.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using NodesByPod = std::map<std::string, std::string>;  // Empty for one that waits.

// The replicas of one workload are alike, and race for its places.
std::multiset<std::pair<std::string, std::string>> ByWorkload(const NodesByPod& pods) {
  std::multiset<std::pair<std::string, std::string>> places;
  for (const auto& [pod, node] : pods) places.emplace(pod.substr(0, pod.find('-', pod.find('-') + 1)), node);
  return places;
}

class PreviewAndTheOperator : public ScenarioBase, public ::testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    for (const std::string& name : Names("node", 2 + dice_.Below(2))) {
      nodes_.push_back({.name = name,
                        .gpus = 1 + dice_.Below(2),
                        .backend = dice_.Chance(0.75) ? "reservation" : "hami",
                        .cpu_milli = 8000});
    }
    const std::vector<std::string> settings{"starvationAfter=10h", "gang.deadline=6s",
                                            dice_.Chance(0.5) ? "policy=binpack" : "policy=spread"};
    settings_ = *ParseSettings("", "", settings);
    v_ = &Simulate(nodes_, settings);
    for (const char* queue : {"a", "b"}) v_->Create(kQueueKind, QueueJson(queue, R"({"quota":{"gpu":"1"}})"));
    v_->RunFor(1s);
  }

  // A bare pod, a Deployment, or a Job that is a gang. Its pods are made here, and not as the preview does.
  std::function<void()> ProposeWorkload(inspect::Proposal& proposal, const std::string& name) {
    MakePod pod(name);
    pod.Queue(dice_.Chance(0.9) ? std::array{"a", "b"}[dice_.Below(2)] : "absent");
    pod.Priority(dice_.Chance(0.3) ? 10 : 0);
    if (dice_.Chance(0.2)) {
      pod.WholeGpus(1);
    } else {
      pod.Fraction(std::array{"0.25", "0.5", "0.7"}[dice_.Below(3)]);
      if (dice_.Chance(0.25)) pod.Annotate("allot.gpu/backend", "hami");
    }
    if (dice_.Chance(0.2)) pod.Cpu("3");
    if (dice_.Chance(0.3)) {
      EXPECT_TRUE(proposal.manifests.AddText(pod.Json(), name));
      return [this, pod] { v_->Create(pod); };
    }
    const bool gang = dice_.Chance(0.4);
    const int count = gang ? 2 : 1 + dice_.Below(3);
    if (gang) pod.Gang(name, count);
    EXPECT_TRUE(proposal.manifests.AddText(
        fmt::format(
            R"({{"apiVersion":"{}","kind":"{}","metadata":{{"name":"{}"}},"spec":{{"{}":{},"template":{}}}}})",
            gang ? "batch/v1" : "apps/v1", gang ? "Job" : "Deployment", name,
            gang ? "parallelism" : "replicas", count, pod.Json()),
        name));
    pod.ReplicaOf(name);
    if (gang) {
      pod.Merge(
          JsonOf(fmt::format("metadata: {{ownerReferences: [{{apiVersion: batch/v1, kind: Job, name: {0}, "
                             "uid: {0}, controller: true}}]}}",
                             name)));
    }
    return [this, pod, names = Names(name, count)] {
      for (const std::string& each : names)
        owned_[each] = MergeJson(pod.Json(), fmt::format(R"({{"metadata":{{"name":"{}"}}}})", each));
    };
  }

  std::function<void()> ProposeQueue(inspect::Proposal& proposal) {
    const std::string name = std::array{"a", "b", "absent"}[dice_.Below(3)];
    const int quota = dice_.Below(3);
    const std::string queue = QueueJson(
        name,
        fmt::format(R"({{"quota":{{"gpu":"{}"}},"limit":{{"gpu":"{}"}}}})", quota, quota + dice_.Below(4)));
    EXPECT_TRUE(proposal.manifests.AddText(queue, name));
    return [this, name, queue] {
      v_->Find("queues", name) ? v_->Patch(kQueueKind.Path("", name), queue) : v_->Create(kQueueKind, queue);
    };
  }

  std::function<void()> ProposeDrain(inspect::Proposal& proposal) {
    const std::string node = proposal.drained.emplace_back(nodes_[dice_.Below(nodes_.size())].name);
    return [this, node] {
      Cordon(node, true);
      for (const auto& [pod, home] : Standing()) {
        if (home == node) v_->Delete(pod);
      }
    };
  }

  void Cordon(const std::string& node, bool closed) {
    v_->Patch(kNodes.Path("", node), fmt::format(R"({{"spec":{{"unschedulable":{}}}}})", closed));
  }

  inspect::Preview Ask(const inspect::Proposal& proposal) {
    inspect::StoredCluster cluster;
    for (const auto& [plural, type] :
         {std::pair("nodes", R"({"apiVersion":"v1","kind":"Node"})"),
          std::pair("pods", R"({"apiVersion":"v1","kind":"Pod"})"),
          std::pair("queues", R"({"apiVersion":"allot.gpu/v1alpha1","kind":"Queue"})")}) {
      for (const ObjectPtr& object : v_->All(plural))
        EXPECT_TRUE(cluster.objects.AddText(MergeJson(object->document->root().Dump(), type), plural));
    }
    const Result<inspect::Preview> preview =
        inspect::PreviewOf(proposal, std::move(cluster), settings_, v_->world);
    EXPECT_TRUE(preview) << preview.error();
    return preview.value_or(inspect::Preview());
  }

  // With controllers that make each of their pods again, under its name, once it has gone.
  void LetItTakeItsCourse() {
    for (int step = 0; step < 40; ++step) {
      for (const auto& [name, json] : owned_) {
        if (!v_->Pod(name)) v_->Create(kPods, json);
      }
      v_->RunFor(500ms);
    }
  }

  [[nodiscard]] NodesByPod Standing() const {
    NodesByPod standing;
    for (const ObjectPtr& pod : v_->All("pods")) {
      if (pod->meta.ns == "default") standing[pod->meta.Key()] = pod->node();
    }
    return standing;
  }

  SimClock dice_{static_cast<std::uint64_t>(GetParam())};
  std::vector<NodeSpec> nodes_;
  Settings settings_;
  Simulation* v_ = nullptr;
  std::map<std::string, std::string> owned_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, PreviewAndTheOperator, ::testing::Range(1, 21));

TEST_P(PreviewAndTheOperator, AgreeOnWhoRunsWhereWhoWaitsAndWhoIsEvicted) {
  std::size_t placed = 0;
  for (const std::string& name : Names("job", 10)) {
    inspect::Proposal proposal("default");
    const std::function<void()> apply = placed < 3 || dice_.Chance(0.6) ? ProposeWorkload(proposal, name)
                                        : dice_.Chance(0.6)             ? ProposeQueue(proposal)
                                                                        : ProposeDrain(proposal);
    SCOPED_TRACE(proposal.drained.empty() ? proposal.manifests.all().begin()->second.json.Dump()
                                          : "a drain of " + proposal.drained.front());
    const inspect::Preview preview = Ask(proposal);
    NodesByPod foreseen = Standing();
    SCOPED_TRACE("before: " + ::testing::PrintToString(foreseen));
    std::set<std::string> doomed;
    for (const inspect::Fate& fate : preview.evicted) foreseen.erase(*doomed.insert(fate.pod).first);
    for (const inspect::Fate& fate : preview.placed) foreseen[fate.pod] = fate.node;
    for (const inspect::Fate& fate : preview.waiting) foreseen[fate.pod] = "";
    placed += preview.placed.size();

    const std::vector<ObjectPtr> before = v_->All("pods");
    apply();
    LetItTakeItsCourse();
    std::set<std::string> evicted;
    for (const ObjectPtr& pod : before) {
      const ObjectPtr now = v_->Pod(pod->meta.Key());
      // One that waited may have started and been replaced since, which shows only in how it ends up.
      if (pod->meta.ns == "default" && (!now || (pod->live() && now->meta.uid != pod->meta.uid)))
        evicted.insert(pod->meta.Key());
    }
    ASSERT_EQ(evicted, doomed);
    ASSERT_EQ(ByWorkload(Standing()), ByWorkload(foreseen));
    for (const std::string& node : proposal.drained) {
      Cordon(node, false);
      LetItTakeItsCourse();
    }
  }
  EXPECT_GT(placed, 0U);
}

class RealPreview : public ScenarioBase {};

std::string ChatDeployment(int replicas, std::string_view image) {
  return fmt::format(R"(
apiVersion: apps/v1
kind: Deployment
metadata: {{name: chat}}
spec:
  replicas: {}
  selector: {{matchLabels: {{app: chat}}}}
  template:
    metadata: {{labels: {{app: chat}}, annotations: {{gpu-fraction: "0.5"}}}}
    spec:
      containers: [{{name: main, image: {}, ports: [{{containerPort: 80}}], resources: {{limits: {{cpu: 0.5}}}}}}])",
                     replicas, image);
}

// Against Kubernetes' own controllers and defaults.
TEST_F(RealPreview, ForeseesADeploymentItsScalingAndAnUpdateThatStalls) {
  RealTestbed& v = Share(Nodes(1, 1));
  const std::filesystem::path file = v.cluster().dir() / "chat.yaml";
  const auto foresee = [&](Command flags) {
    flags.insert(flags.begin(), {"preview", "-o", "json"});
    const Output output = v.Allot(flags);
    EXPECT_TRUE(output.ok()) << output.err;
    const JsonDocument preview(output.out);
    std::string said =
        fmt::format("{} placed, {} evicted", preview["placed"].Size(), preview["evicted"].Size());
    for (const JsonView pod : preview["waiting"].Items()) said += ", " + pod["cause"].Str();
    return said;
  };
  const auto stands_at = [&v](int running, int waiting) {
    std::pair<int, int> counts;
    for (const ObjectPtr& pod : v.All("pods")) {
      if (pod->meta.ns == "default") ++(pod->phase() == "Running" ? counts.first : counts.second);
    }
    return counts == std::pair(running, waiting);
  };
  const std::tuple<int, const char*, const char*, int, int> steps[] = {
      {1, "v1", "1 placed, 0 evicted", 1, 0},
      {2, "v1", "1 placed, 0 evicted", 2, 0},
      {2, "v2", "0 placed, 0 evicted, NoRoom, NotCreated", 2, 1}};
  for (const auto& [replicas, image, said, running, waiting] : steps) {
    WriteFile(file, ChatDeployment(replicas, image));
    EXPECT_EQ(foresee({"-f", file}), said);
    EXPECT_EQ(v.cluster().Kubectl({"diff", "-f", file}).exit_code, 1) << "the preview has applied it";
    ASSERT_TRUE(v.cluster().Kubectl({"apply", "-f", file}).ok());
    ASSERT_TRUE(v.Await([&] { return stands_at(running, waiting); }));
  }
  EXPECT_THAT(foresee({"--drain", "node-0"}), StartsWith("0 placed, 2 evicted"));
  EXPECT_THAT(v.cluster().Kubectl({"get", "node/node-0"}).out, Not(HasSubstr("SchedulingDisabled")));
  for (const ObjectPtr& pod : v.All("pods")) v.oracle.Excuse(pod->meta.uid);
  EXPECT_TRUE(v.cluster().Kubectl({"delete", "-f", file}).ok());
  EXPECT_TRUE(v.Await([&] { return stands_at(0, 0); }));
}

}  // namespace
}  // namespace allot::test
