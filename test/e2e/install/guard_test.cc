#include "operator/model/keys.h"
#include "test/e2e/install/installed.h"

namespace allot::test {
namespace {

using ::testing::HasSubstr;

// Admission skips this namespace, so sharing pods can be made in it while the operator is down.
constexpr const char* kUnadmitted = "/api/v1/namespaces/allot-system/pods";
constexpr const char* kReservations = "/api/v1/namespaces/kai-resource-reservation/pods";

ApiResponse Post(const std::string& path, std::string body) {
  return Installed().api().Call({.method = "POST", .path = path, .body = std::move(body)});
}

LoopbackServer WithToken(std::string token) {
  LoopbackServer endpoint = Installed().api();
  endpoint.token = std::move(token);
  return endpoint;
}

ApiResponse Patch(const LoopbackServer& as, const std::string& path, std::string patch) {
  return as.Call({.method = "PATCH",
                  .path = path,
                  .body = std::move(patch),
                  .content_type = "application/merge-patch+json"});
}

struct Change {
  std::string_view field;
  std::string_view key;
  std::string_view value = R"("new")";

  [[nodiscard]] std::string Json() const {
    return fmt::format(R"({{"metadata": {{"{}": {{"{}": {}}}}}}})", field, key, value);
  }
};

TEST(GuardTest, OnlyTheOperatorChangesWhatASharingPodHolds) {
  ASSERT_TRUE(Post(kUnadmitted,
                   PodJson("sharer", R"("annotations": {"gpu-fraction": "0.9", "allot.gpu/devices": "GPU-0"},
                                                     "labels": {"runai-gpu-group": "g"},)"))
                  .ok());
  const LoopbackServer allot = WithToken(Installed().Token("allot-system", "allot").value());
  for (const char* route : {"/sharer?dryRun=All", "/sharer/status?dryRun=All"}) {
    const std::string path = kUnadmitted + std::string(route);
    for (const Change& change : std::vector<Change>{{"annotations", keys::kFraction, R"("0.01")"},
                                                    {"annotations", keys::kFraction, "null"},
                                                    {"annotations", keys::kMemory},
                                                    {"annotations", keys::kDeviceCount},
                                                    {"annotations", keys::kContainerName},
                                                    {"annotations", keys::kDevices, "null"},
                                                    {"annotations", keys::kAttempt},
                                                    {"annotations", keys::kHami.assigned},
                                                    {"annotations", keys::kHami.node},
                                                    {"annotations", keys::kVolcano.assigned},
                                                    {"annotations", keys::kVolcano.node},
                                                    {"labels", keys::kGroup, "null"},
                                                    {"labels", "runai-gpu-group/other"},
                                                    {"labels", keys::kQueue},
                                                    {"labels", keys::kPodGroup}}) {
      const ApiResponse reply = Patch(Installed().api(), path, change.Json());
      EXPECT_EQ(reply.status, 403) << route << change.Json();
      EXPECT_THAT(reply.Message(), HasSubstr(fmt::format(" {} ", change.key)));
      EXPECT_EQ(Patch(allot, path, change.Json()).status, 200) << route << change.Json();
    }
    for (const Change& change : std::vector<Change>{{"annotations", keys::kFraction, R"("0.9")"},
                                                    {"annotations", keys::kPreemptible},
                                                    {"annotations", keys::kHami.work_list},
                                                    {"annotations", keys::kHami.phase},
                                                    {"annotations", keys::kVolcano.time},
                                                    {"labels", "team"}}) {
      EXPECT_EQ(Patch(Installed().api(), path, change.Json()).status, 200) << route << change.Json();
    }
    EXPECT_EQ(Patch(Installed().api(), path, R"({"metadata": {"annotations": null}})").status, 403);
    EXPECT_EQ(Patch(Installed().api(), path, R"({"status": {"phase": "Running"}})").status, 200);
  }
}

TEST(GuardTest, OtherPodsAreFreeExceptToBecomeSharers) {
  ASSERT_TRUE(Post("/api/v1/namespaces/default/pods", PodJson("plain")).ok());
  const auto status = [](const Change& change) {
    return Patch(Installed().api(), "/api/v1/namespaces/default/pods/plain?dryRun=All", change.Json()).status;
  };
  EXPECT_EQ(status({"annotations", keys::kHami.assigned}), 200);
  EXPECT_EQ(status({"labels", keys::kGroup}), 200);
  EXPECT_EQ(status({"annotations", keys::kFraction}), 403);
  EXPECT_EQ(status({"annotations", keys::kWiredFor}), 403);
}

TEST(GuardTest, ABindingCarriesNoGuardedKeyByEitherRoute) {
  ASSERT_TRUE(Post("/api/v1/namespaces/default/pods", PodJson("unbound")).ok());
  for (const char* route : {"pods/unbound/binding", "bindings"}) {
    const auto bind = [&](std::string_view field, std::string_view key) {
      return Post(
                 fmt::format("/api/v1/namespaces/default/{}?dryRun=All", route),
                 fmt::format(
                     R"({{"metadata": {{"name": "unbound", "{}": {{"{}": "x"}}}}, "target": {{"name": "n"}}}})",
                     field, key))
          .status;
    };
    EXPECT_EQ(bind("annotations", keys::kVisibleDevices), 403) << route;
    EXPECT_EQ(bind("annotations", keys::kFraction), 403) << route;
    EXPECT_EQ(bind("labels", keys::kGroup), 403) << route;
    EXPECT_EQ(bind("annotations", "note"), 201) << route;
  }
}

TEST(GuardTest, AReservationReportsItsOwnGpuOnceAndNothingElse) {
  for (const char* name : {"own", "other"}) {
    ASSERT_TRUE(Post(kReservations, PodJson(name, "", R"("serviceAccountName": "allot-reservation",)")).ok());
  }
  const Output token =
      Installed().Kubectl({"create", "token", "allot-reservation", "-nkai-resource-reservation",
                           "--bound-object-kind=Pod", "--bound-object-name=own"});
  ASSERT_THAT(token, Succeeds());
  const auto status = [as = WithToken(token.out)](const char* pod, const std::string& patch) {
    return Patch(as, fmt::format("{}/{}", kReservations, pod), patch).status;
  };
  const std::string report = Change{"annotations", keys::kReservedUuid, R"("GPU-0")"}.Json();
  EXPECT_EQ(status("other", report), 403);
  EXPECT_EQ(status("own", Change{"annotations", keys::kClosed}.Json()), 403);
  EXPECT_EQ(status("own", Change{"labels", keys::kGroup}.Json()), 403);
  EXPECT_EQ(status("own", R"({"spec": {"activeDeadlineSeconds": 1}})"), 403);
  EXPECT_EQ(status("own", report), 200);
  EXPECT_EQ(status("own", report), 200);
  EXPECT_EQ(status("own", Change{"annotations", keys::kReservedUuid, R"("GPU-1")"}.Json()), 403);
  EXPECT_EQ(status("own", Change{"annotations", keys::kReservedUuid, "null"}.Json()), 403);

  const LoopbackServer unbound =
      WithToken(Installed().Token("kai-resource-reservation", "allot-reservation").value());
  EXPECT_EQ(Patch(unbound, fmt::format("{}/other", kReservations), report).status, 200);
}

}  // namespace
}  // namespace allot::test
