#include "operator/runtime/kube/elector.h"

#include <fmt/core.h>

#include "operator/base/json.h"
#include "test/unit/runtime/mock_transport.h"

namespace allot {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Return;
using ::testing::StartsWith;

// By default the server keeps one Lease, with the API server's rule on versions.
class ElectorTest : public fixtures::MockedApiTest {
 protected:
  ElectorTest() {
    ON_CALL(server, Answer)
        .WillByDefault([this](const std::string& method, const auto&, const std::string& body) {
          if (method == "GET") return version == 0 ? ApiResponse{404} : Lease();
          const JsonDocument lease(body);
          if (ReadVersion(lease.root()) != version) return ApiResponse{409};
          Store(lease["spec"]["holderIdentity"].Str());
          return Lease();
        });
  }

  void Store(std::string next) {
    holder = std::move(next);
    ++version;
  }
  [[nodiscard]] ApiResponse Lease() const {
    return {
        200,
        fmt::format(
            R"({{"metadata":{{"resourceVersion":"{}","annotations":{{"allot.gpu/leader-address":"there"}}}},)"
            R"("spec":{{"holderIdentity":"{}","leaseDurationSeconds":15,"renewTime":"2001-01-01T00:00:00Z"}}}})",
            version, holder)};
  }
  void Start() {
    running.Spawn(elector.Run());
    loop.RunFor(10ms);
  }
  bool Confirms() {
    std::optional<Result<>> confirmed;
    Begin(elector.Confirm(), confirmed);
    return confirmed && *confirmed;
  }

  std::string holder;
  Version version = 0;
  std::vector<bool> changes;
  Elector elector{api, {.ns = "ns", .replica = "me", .address = "here"}, [this](bool leading) {
                    changes.push_back(leading);
                  }};
  Scope running{loop};
};

TEST_F(ElectorTest, CreatesTheLeaseAndKeepsIt) {
  Start();
  loop.RunFor(1min);
  EXPECT_THAT(changes, ElementsAre(true));
  EXPECT_THAT(holder, StartsWith("me_"));
  EXPECT_TRUE(Confirms());
}

TEST_F(ElectorTest, JudgesExpiryByItsOwnClock) {
  Store("other_1");
  Start();
  for (int renewals = 0; renewals < 6; ++renewals) {
    loop.RunFor(10s);
    Store("other_1");
  }
  loop.RunFor(14s);
  EXPECT_THAT(changes, IsEmpty());
  EXPECT_EQ(elector.leader_address(), "there");
  loop.RunFor(3s);
  EXPECT_THAT(changes, ElementsAre(true));
}

TEST_F(ElectorTest, SucceedsItsOwnPredecessorAtOnce) {
  Store("me_before-the-crash");
  Start();
  EXPECT_THAT(changes, ElementsAre(true));
}

TEST_F(ElectorTest, ARaceLostIsNoTerm) {
  EXPECT_CALL(server, Answer).Times(::testing::AnyNumber());
  EXPECT_CALL(server, Answer("POST", _, _)).WillOnce(Return(ApiResponse{409}));
  Start();
  EXPECT_THAT(changes, IsEmpty());
}

TEST_F(ElectorTest, StepsDownBeforeTheLeaseCanExpire) {
  Start();
  EXPECT_CALL(server, Answer).WillRepeatedly(Return(ApiResponse{.body = "no route"}));
  loop.RunFor(9s);
  EXPECT_TRUE(elector.leading());
  EXPECT_FALSE(Confirms());
  loop.RunFor(2s);
  EXPECT_THAT(changes, ElementsAre(true, false));
}

TEST_F(ElectorTest, ConfirmReadsAfresh) {
  Start();
  Store("other_1");
  EXPECT_TRUE(elector.leading());
  EXPECT_FALSE(Confirms());
  EXPECT_THAT(changes, ElementsAre(true, false));
}

TEST_F(ElectorTest, ResigningFreesTheLeaseForGood) {
  Start();
  running.Spawn(elector.Resign());
  loop.RunFor(1min);
  EXPECT_EQ(holder, "");
  EXPECT_THAT(changes, ElementsAre(true, false));
}

}  // namespace
}  // namespace allot
