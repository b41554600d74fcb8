#include "test/scenario/scenario.h"

#include "operator/codec/settings_file.h"

namespace allot::test {
namespace {

std::vector<std::string> WithShortTimeouts(const std::vector<std::string>& settings) {
  std::vector<std::string> all{"reservation.timeout=6s", "gang.deadline=6s"};
  all.insert(all.end(), settings.begin(), settings.end());
  return all;
}

// Stops the shared control plane before static objects are destroyed.
struct SharedPlane : ::testing::Environment {
  void TearDown() override { plane.reset(); }
  std::shared_ptr<ControlPlane> plane;
  std::vector<std::string> settings;
};

SharedPlane& shared_plane =
    *static_cast<SharedPlane*>(::testing::AddGlobalTestEnvironment(new SharedPlane));  // NOLINT

}  // namespace

void ScenarioBase::TearDown() {
  if (!testbed_) return;
  EXPECT_THAT(testbed_->Settle(), IsEmpty());
  if (shared_ != nullptr && (HasFailure() || !shared_->Clear())) {
    ADD_FAILURE() << "the operator's log ends:\n" << shared_->cluster().Operator().LogTail();
    shared_plane.plane.reset();
  }
}

Simulation& ScenarioBase::Simulate(std::vector<NodeSpec> nodes, const std::vector<std::string>& settings,
                                   int replicas) {
  auto simulation = std::make_unique<Simulation>(
      Simulation::Options{std::move(nodes), *ParseSettings("", "", WithShortTimeouts(settings)), replicas});
  Simulation& made = *simulation;
  testbed_ = std::move(simulation);
  return made;
}

RealTestbed& ScenarioBase::Share(const std::vector<NodeSpec>& nodes,
                                 const std::vector<std::string>& settings) {
  if (!shared_plane.plane || shared_plane.settings != settings) {
    shared_plane.plane.reset();
    shared_plane.plane = std::make_shared<ControlPlane>(
        ClusterOptions{.nodes = 0, .settings = WithShortTimeouts(settings), .audit = true});
    shared_plane.settings = settings;
  }
  auto real = std::make_unique<RealTestbed>(shared_plane.plane, nodes);
  shared_ = real.get();
  testbed_ = std::move(real);
  return *shared_;
}

RealTestbed& ScenarioBase::Launch(ClusterOptions options) {
  shared_plane.plane.reset();
  auto real = std::make_unique<RealTestbed>(std::move(options));
  RealTestbed& made = *real;
  testbed_ = std::move(real);
  return made;
}

Testbed& ScenarioBase::Replace(Where where, const std::vector<NodeSpec>& nodes) {
  const std::vector<std::string> settings{"queueSources=allot,kai,volcano"};
  Testbed& testbed =
      where == Where::kReal ? static_cast<Testbed&>(Share(nodes, settings)) : Simulate(nodes, settings);
  testbed.Install(kCustomKinds);
  return testbed;
}

std::vector<std::string> Names(std::string_view prefix, int count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.push_back(fmt::format("{}-{}", prefix, i));
  return names;
}

std::vector<NodeSpec> Nodes(int count, int gpus, const std::string& backend) {
  std::vector<NodeSpec> nodes;
  for (const std::string& name : Names("node", count)) nodes.push_back({name, gpus, backend});
  return nodes;
}

MakePod Half(std::string_view name) { return MakePod(name).Fraction("0.5"); }

MakePod Whole(std::string_view name) { return MakePod(name).WholeGpus(1); }

int CountRunning(const Testbed& testbed, const std::vector<std::string>& pods) {
  return static_cast<int>(
      std::ranges::count_if(pods, [&](const std::string& pod) { return testbed.Running(pod); }));
}

::testing::AssertionResult Started(Testbed& testbed, const MakePod& pod) {
  const std::string key = KeyOf(pod.ns(), pod.name());
  if (const ApiResponse created = testbed.Create(pod); !created.ok())
    return ::testing::AssertionFailure() << created.Message();
  if (testbed.Runs(key)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << key << " does not run: " << (testbed.Pod(key) ? testbed.WhyPending(key) : "it is gone") << "\n"
         << testbed.Events(pod.name());
}

MakePod PinTo(MakePod pod, std::string_view node) {
  return pod.Merge(fmt::format(R"({{"spec":{{"nodeSelector":{{"kubernetes.io/hostname":"{}"}}}}}})", node));
}

MakePod WithClaim(std::string_view name, std::string_view claim) {
  return MakePod(name).Scheduler().Claim(claim);
}

}  // namespace allot::test
