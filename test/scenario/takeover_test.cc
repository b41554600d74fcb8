// A new leader, and the pods that its predecessor was binding.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Takeover : public ScenarioBase, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Backends, Takeover, ::testing::Values("reservation", "hami"));

TEST_P(Takeover, KeepsTheRoomOfAPodThatRefusesItsFenceAndSchedulesTheRest) {
  Simulation& v = Simulate(Nodes(2, 1, GetParam()), {"backend=" + GetParam()});
  v.network().weather.fate = [](const ApiRequest& request) {
    return request.path.ends_with("/stuck/binding") ? Fate::kServerError : Fate::kServed;
  };
  v.Patch(kNodes.Path("", "node-0"), R"({"metadata":{"labels":{"pool":"a"}}})");
  v.Create(MakePod("stuck").Fraction("0.7").Merge(R"({"spec":{"nodeSelector":{"pool":"a"}}})"));
  ASSERT_TRUE(v.Await([&] { return static_cast<bool>(v.Pod("stuck")->Annotation("allot.gpu/attempt")); }));
  v.Forbid("PATCH", "/pods/stuck", 1'000'000);
  // Now only the pod says where its Binding was going, and the scheduler cannot book it there anew.
  v.Patch(kNodes.Path("", "node-0"), R"({"metadata":{"labels":{"pool":null}}})");
  v.Call({"DELETE", kRequestKind.Path("default", "stuck")});
  v.CrashOperator();

  ASSERT_TRUE(Started(v, PinTo(Half("elsewhere"), "node-1")));
  v.Create(PinTo(Half("rival"), "node-0"));
  EXPECT_TRUE(v.WaitsFor("rival", "not enough free GPU memory"));

  v.network().weather.fate = nullptr;
  v.Delete("stuck");
  EXPECT_TRUE(v.Runs("rival"));
}

class UntriedTakeover : public ScenarioBase {};

// Neither the pod nor a BindRequest says that this Binding is on its way.
TEST_F(UntriedTakeover, VoidsTheBindingOfAPodThatHasNoAnnotation) {
  Simulation& v = Simulate(Nodes(1, 1));
  std::optional<ApiRequest> binding;
  v.network().weather.fate = [&](const ApiRequest& request) {
    // A leader at work wakes every pending pod, which would hide a takeover that had left this one out.
    if (request.method == "PATCH" && v.Leader() >= 0) return Fate::kServerError;
    if (!request.path.ends_with("/first/binding")) return Fate::kServed;
    binding = request;
    return Fate::kServerError;
  };
  v.Create(Whole("first"));
  ASSERT_TRUE(v.Await([&] { return binding.has_value(); }));
  EXPECT_FALSE(v.Pod("first")->Annotation("allot.gpu/attempt"));
  v.Call({"DELETE", kRequestKind.Path("default", "first")});
  v.CrashOperator();

  EXPECT_EQ(v.Call(*binding).status, 409);
  v.network().weather.fate = nullptr;
  EXPECT_TRUE(v.Runs("first"));
}

}  // namespace
}  // namespace allot::test
