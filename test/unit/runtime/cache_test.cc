#include "operator/runtime/kube/cache.h"

#include <fmt/core.h>

#include "test/unit/runtime/mock_transport.h"

namespace allot {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Return;

struct Thing {
  Meta meta;
};

std::string ThingJson(std::string_view name, int version, std::string_view uid = "u") {
  return fmt::format(R"({{"metadata":{{"name":"{}","uid":"{}","resourceVersion":"{}"}}}})", name, uid,
                     version);
}

ApiResponse PageOf(std::string_view items, int version, std::string_view next = "") {
  return {200, fmt::format(R"({{"metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})",
                           version, next, items)};
}

class CacheTest : public fixtures::MockedApiTest {
 protected:
  explicit CacheTest(bool optional = false)
      : cache(
            api,
            {.versions = {{"example.com/v2", "things"}, {"example.com/v1", "things"}}, .optional = optional},
            [](JsonView json) { return Thing{ReadMeta(json)}; }) {}

  auto& ExpectList() { return EXPECT_CALL(server, Answer("GET", HasSubstr("/things?limit="), _)); }
  void Start() {
    running.Spawn(cache.Run());
    loop.RunFor(10ms);
  }
  // With "a" at version 5, as of version 10.
  void StartWithOne() {
    ExpectList().WillOnce(Return(PageOf(ThingJson("a", 5), 10)));
    Start();
    heard.clear();
  }
  void Event(std::string_view type, const std::string& object) {
    server.Emit(fmt::format(R"({{"type":"{}","object":{}}})", type, object));
    loop.RunFor(10ms);
  }
  void Offer(const std::string& object) { cache.Offer(ApiResponse{200, object}); }

  Cache<Thing> cache;
  std::vector<std::string> heard;  // "a 5>7", with 0 for nothing.
  Subscription subscription = cache.Subscribe([this](const auto& before, const auto& after) {
    heard.push_back(fmt::format("{} {}>{}", (after ? after : before)->meta.name,
                                before ? before->meta.version : 0, after ? after->meta.version : 0));
  });
  Scope running{loop};
};

class ReflectorTest : public CacheTest {};
class OptionalReflectorTest : public CacheTest {
 protected:
  OptionalReflectorTest() : CacheTest(/*optional=*/true) {}
};

TEST_F(CacheTest, AnObjectNeverGoesBack) {
  StartWithOne();
  Offer(ThingJson("a", 13));
  Event("MODIFIED", ThingJson("a", 12));
  Event("MODIFIED", ThingJson("a", 13));
  Event("MODIFIED", ThingJson("a", 14));
  EXPECT_THAT(heard, ElementsAre("a 5>13", "a 13>14"));
}

TEST_F(CacheTest, ALateReplyDoesNotBringBackWhatTheWatchHasDeleted) {
  StartWithOne();
  Event("DELETED", ThingJson("a", 12));
  Offer(ThingJson("a", 11));
  EXPECT_THAT(heard, ElementsAre("a 5>0"));
}

TEST_F(CacheTest, ALateEventDoesNotBringBackWhatAReadFoundGone) {
  StartWithOne();
  EXPECT_CALL(server, Answer("GET", EndsWith("/things/a"), _))
      .WillOnce(Return(ApiResponse{404, R"({"details":{"name":"a"}})"}));
  std::optional<Result<>> read;
  Begin(cache.Fetch("", "a"), read);
  Event("MODIFIED", ThingJson("a", 11));
  EXPECT_TRUE(read && *read);
  EXPECT_THAT(heard, ElementsAre("a 5>0"));
}

TEST_F(CacheTest, AFailedReadIsNoEvidence) {
  StartWithOne();
  for (const ApiResponse& reply : {ApiResponse{403}, ApiResponse{404, "404 page not found"},
                                   ApiResponse{404, R"({"kind":"Status","details":{}})"}}) {
    EXPECT_CALL(server, Answer("GET", EndsWith("/things/a"), _)).WillOnce(Return(reply));
    std::optional<Result<>> read;
    Begin(cache.Fetch("", "a"), read);
    EXPECT_TRUE(read && !*read) << reply.body;
  }
  EXPECT_THAT(heard, IsEmpty());
}

TEST_F(CacheTest, ANamesakeIsAnotherObjectAndOutlastsTheFirstsDeletion) {
  StartWithOne();
  Offer(ThingJson("a", 20, "second"));
  Event("DELETED", ThingJson("a", 15));
  EXPECT_THAT(heard, ElementsAre("a 5>0", "a 0>20"));
}

TEST_F(CacheTest, AnIndexFollowsChanges) {
  StartWithOne();
  const Index<Thing> by_version(
      cache, [](const Thing& thing) { return std::vector{std::to_string(thing.meta.version)}; });
  EXPECT_EQ(by_version.Find("5").size(), 1);
  Event("MODIFIED", ThingJson("a", 11));
  EXPECT_THAT(by_version.Find("5"), IsEmpty());
  EXPECT_EQ(by_version.Find("11").size(), 1);
}

TEST_F(ReflectorTest, ListsEveryPageAndWatchesFromThere) {
  ExpectList().WillOnce(Return(PageOf(ThingJson("a", 5), 10, "a/b")));
  EXPECT_CALL(server, Answer("GET", EndsWith("&continue=a%2Fb"), _))
      .WillOnce(Return(PageOf(ThingJson("b", 6), 10)));
  EXPECT_CALL(server, Watching(HasSubstr("&resourceVersion=10&")));
  Start();
  EXPECT_TRUE(cache.synced());
  EXPECT_THAT(heard, ElementsAre("a 0>5", "b 0>6"));
}

TEST_F(ReflectorTest, ABrokenWatchResumesFromItsLastBookmarkWithNoList) {
  StartWithOne();
  Event("BOOKMARK", ThingJson("", 42));
  EXPECT_CALL(server, Watching(HasSubstr("&resourceVersion=42&")));
  server.End({.body = "connection reset"});
  loop.RunFor(1s);
}

TEST_F(ReflectorTest, AnExpiredWatchListsAgainAndDropsOnlyWhatIsOlderThanThatList) {
  StartWithOne();
  Offer(ThingJson("just-made", 31));
  ExpectList().WillOnce(Return(PageOf("", 30)));
  Event("ERROR", R"({"code":410})");
  EXPECT_THAT(heard, ElementsAre("just-made 0>31", "a 5>0"));
}

TEST_F(ReflectorTest, AfterARestoreOfEtcdItHoldsTheRestoredHistory) {
  StartWithOne();
  ExpectList().WillOnce(Return(PageOf(ThingJson("a", 3), 4)));
  Event("ERROR", R"({"code":504})");
  EXPECT_THAT(heard, ElementsAre("a 5>0", "a 0>3"));
}

TEST_F(ReflectorTest, OnlyTheWatchPassesTheBarrier) {
  StartWithOne();
  Offer(ThingJson("a", 20));
  std::optional<bool> in_time;
  std::optional<bool> impatient;
  Begin(cache.CatchUp(20, 1min), in_time);
  Begin(cache.CatchUp(20, 1s), impatient);
  loop.RunFor(3s);
  EXPECT_EQ(impatient, false);
  EXPECT_EQ(in_time, std::nullopt);
  EXPECT_EQ(cache.Patience(), 0s);
  Event("MODIFIED", ThingJson("a", 20));
  EXPECT_EQ(in_time, true);
}

TEST_F(ReflectorTest, FallsBackToAnOlderVersionOfTheApi) {
  EXPECT_CALL(server, Answer("GET", HasSubstr("/v2/"), _)).WillOnce(Return(ApiResponse{404}));
  EXPECT_CALL(server, Answer("GET", HasSubstr("/v1/"), _)).WillOnce(Return(PageOf("", 1)));
  EXPECT_CALL(server, Watching(HasSubstr("/v1/")));
  Start();
}

TEST_F(ReflectorTest, AKindThatIsNeededIsNeverTakenForEmpty) {
  ExpectList().WillRepeatedly(Return(ApiResponse{403}));
  Start();
  loop.RunFor(1min);
  EXPECT_FALSE(cache.synced());
}

TEST_F(OptionalReflectorTest, AnAbsentKindIsEmptyUntilItIsInstalled) {
  ExpectList()
      .WillOnce(Return(ApiResponse{404}))
      .WillOnce(Return(ApiResponse{404}))
      .WillOnce(Return(PageOf(ThingJson("a", 5), 10)));
  Start();
  EXPECT_TRUE(cache.synced() && !cache.served());
  loop.RunFor(30s);
  EXPECT_THAT(heard, ElementsAre("a 0>5"));
}

}  // namespace
}  // namespace allot
