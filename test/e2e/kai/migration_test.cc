#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "test/e2e/kai/kai.h"
#include "test/e2e/kai/release.h"
#include "test/harness/real/real_testbed.h"

namespace allot::test {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

std::string NumberedPod(int index) { return fmt::format("pod-{}", index); }

// Creates five pods a second until destroyed. Like a controller, it tries again when admission is away.
class PodStream {
 public:
  explicit PodStream(const LoopbackServer& api)
      : thread_([this, api](const std::stop_token& stop) {
          for (; !stop.stop_requested(); std::this_thread::sleep_for(200ms)) {
            const MakePod pod = KaiPod(NumberedPod(created_), "0.25");
            const ApiResponse reply = api.Call({"POST", kPods.Path(pod.ns()), pod.Json()});
            if (reply.ok() || reply.conflict()) ++created_;
          }
        }) {}

  [[nodiscard]] int created() const { return created_; }
  void Stop() { thread_ = {}; }

 private:
  std::atomic<int> created_ = 0;
  std::jthread thread_;
};

bool WiredByKai(const Object& pod) { return static_cast<bool>(pod.Annotation("runai/shared-gpu-configmap")); }
bool BoundByAllot(const Object& pod) { return static_cast<bool>(pod.Annotation("allot.gpu/devices")); }

class WithKai : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto dist = KaiDirectory();
    ASSERT_TRUE(dist) << "set KAI_DIR to a folder with KAI's bin/, crds/ and COMMIT; see docs/tasks/kai.md";
    testbed_.emplace(ClusterOptions{
        .nodes = 32, .gpus = 8, .instant_reservations = true, .settings = {"scheduler=kai"}, .audit = true});
    testbed_->patience = 5min;
    kai_.emplace(testbed_->cluster(), *dist);
    kai_->StartScheduler();
    fmt::print("KAI commit {}\n", kai_->Commit());
  }

  void TearDown() override {
    if (!testbed_) return;
    EXPECT_THAT(testbed_->Settle(), IsEmpty());
    if (!HasFailure()) return;
    for (const char* name : {"allot", "kai-scheduler", "kai-binder"})
      fmt::print("{}\n", Daemon(testbed_->cluster().dir(), name).LogTail());
  }

  // Those of pod-`first` to pod-`end`, exclusive, that exist and satisfy the condition.
  [[nodiscard]] std::vector<std::string> PodsWhere(int first, int end,
                                                   const std::function<bool(const Object&)>& holds) const {
    std::vector<std::string> names;
    for (int i = first; i < end; ++i) {
      if (const ObjectPtr pod = testbed_->Pod(NumberedPod(i)); pod && holds(*pod))
        names.push_back(pod->meta.name);
    }
    return names;
  }

  // Waits until `count` pods from pod-`first` on satisfy the condition, and returns them all.
  std::vector<std::string> AwaitPods(const PodStream& stream, int first, int count,
                                     const std::function<bool(const Object&)>& holds) {
    std::vector<std::string> names;
    if (!testbed_->Await(
            [&] { return std::ssize(names = PodsWhere(first, stream.created(), holds)) >= count; }))
      throw std::runtime_error(
          fmt::format("only {} pods of {} from pod-{} on got there", names.size(), count, first));
    return names;
  }

  std::optional<RealTestbed> testbed_;
  std::optional<Kai> kai_;
};

TEST_F(WithKai, ItsSchedulerFillsEveryGpuAndAllotBinds) {
  constexpr int kCount = 512;
  RealTestbed& v = *testbed_;
  const std::size_t writes_before = v.OperatorWrites().size();
  std::vector<MakePod> pods;
  std::vector<std::string> names;
  for (int i = 0; i < kCount; ++i) {
    pods.push_back(KaiPod(NumberedPod(i), "0.5"));
    names.push_back(NumberedPod(i));
  }
  ASSERT_THAT(v.CreateAll(pods), IsEmpty());
  ASSERT_TRUE(v.AllRun(names));
  for (const std::string& name : names) {
    ASSERT_EQ(v.Outcome(name), "Succeeded") << name;
    ASSERT_EQ(v.Env(name, "GPU_PORTION"), "0.50") << name;
    ASSERT_EQ(v.Pod(name)->Annotation("received-resource-type").View(), "Fraction") << name;
  }
  EXPECT_THAT(v.Reservations(), SizeIs(kCount / 2));

  const std::vector<std::string> writes = v.OperatorWrites();
  std::map<std::string, int> by_kind;
  for (std::size_t i = writes_before; i < writes.size(); ++i) ++by_kind[writes[i]];
  for (const auto& [kind, count] : by_kind) fmt::print("{:5} {}\n", count, kind);
  const double per_bind = static_cast<double>(writes.size() - writes_before) / kCount;
  fmt::print("{:.2f} writes a bind\n", per_bind);
  EXPECT_LE(per_bind, 5.5);  // One is the event that says whether the share is enforced.
}

// The steps are those of docs/tasks/kai.md.
TEST_F(WithKai, SwapToAllotAndBackUnderLoadLosesNoPod) {
  RealTestbed& v = *testbed_;
  const AllotRelease allot(v.cluster());
  allot.Uninstall();
  kai_->StartAdmission();
  kai_->StartBinder();
  const auto admitted_by_kai = [&v] {
    const ApiResponse reply =
        v.Call({"POST", kPods.Path("default") + "?dryRun=All", KaiPod("probe", "0.5").Json()});
    return reply.ok() && WiredByKai(Object(reply.body));
  };
  ASSERT_TRUE(Eventually(admitted_by_kai));

  const auto runs = [](const Object& pod) { return pod.phase() == "Running"; };
  const auto waits = [](const Object& pod) { return pod.node().empty(); };
  std::set<std::string> deleted;
  const auto remove = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) v.Delete(*deleted.insert(name).first);
  };
  PodStream stream(v.cluster().api());
  const std::vector<std::string> kais_own = AwaitPods(stream, 0, 32, runs);

  kai_->StopBinder();
  const std::vector<std::string> stranded = AwaitPods(stream, 0, 8, [&](const Object& pod) {
    return waits(pod) && WiredByKai(pod) && v.Request(pod.meta.name);
  });
  allot.Install();
  ASSERT_TRUE(v.AllRun(stranded));
  AwaitPods(stream, stream.created(), 8, runs);  // Both webhooks have seen these.
  kai_->StopAdmission();
  const std::vector<std::string> allots_own =
      AwaitPods(stream, 0, 32, [&](const Object& pod) { return runs(pod) && !WiredByKai(pod); });
  remove({kais_own.begin(),
          kais_own.begin() + 16});  // Allot must retire KAI's reservations, and only idle ones.

  kai_->StartAdmission();
  ASSERT_TRUE(Eventually(admitted_by_kai));
  AwaitPods(stream, stream.created() + 1, 8, runs);
  ASSERT_TRUE(v.Await([&] {
    return PodsWhere(0, stream.created(), [&](const Object& pod) { return waits(pod) && !WiredByKai(pod); })
        .empty();
  }));
  allot.Uninstall();
  const int first_after = stream.created();
  kai_->StartBinder();
  AwaitPods(stream, first_after, 32, runs);
  stream.Stop();

  // Nothing here would make a pod again, so one that is there has never been deleted.
  std::vector<std::string> kept;
  for (int i = 0; i < stream.created(); ++i) {
    if (!deleted.contains(NumberedPod(i))) kept.push_back(NumberedPod(i));
  }
  ASSERT_TRUE(v.AllRun(kept));
  const auto count = [&](bool wired_by_kai, bool bound_by_allot) {
    return PodsWhere(0, stream.created(),
                     [=](const Object& pod) {
                       return WiredByKai(pod) == wired_by_kai && BoundByAllot(pod) == bound_by_allot;
                     })
        .size();
  };
  fmt::print(
      "{} pods run: {} wired and bound by KAI, {} wired by KAI and bound by Allot, {} by Allot alone\n",
      kept.size(), count(true, false), count(true, true), count(false, true));
  EXPECT_EQ(count(false, false), 0);
  for (const std::string& name : stranded) EXPECT_TRUE(BoundByAllot(*v.Pod(name))) << name;

  remove(allots_own);  // And KAI must retire Allot's.
  for (const std::string& name : deleted) ASSERT_TRUE(v.Goes(name));
  v.AwaitWithin(1min, [&v] { return v.oracle.Leftovers().empty(); });
  EXPECT_THAT(v.oracle.Leftovers(), IsEmpty());
  std::erase_if(kept, [&deleted](const std::string& name) { return deleted.contains(name); });
  for (const std::string& name : kept) EXPECT_TRUE(v.Running(name)) << name;

  // The oracle's last check reads Allot's ledger.
  kai_->StopBinder();
  allot.Install();
}

}  // namespace
}  // namespace allot::test
