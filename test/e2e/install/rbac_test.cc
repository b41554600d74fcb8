#include "test/e2e/install/installed.h"

namespace allot::test {
namespace {

bool Can(const std::string& as, Command action) {
  action.insert(action.begin(), {"auth", "can-i", as});
  return Installed().Kubectl(action).ok();
}

TEST(RbacTest, EvenANamespaceAdminOnlyReadsBindRequests) {
  ASSERT_THAT(Installed().Kubectl({"create", "rolebinding", "ada", "--clusterrole=admin", "--user=ada"}),
              Succeeds());
  EXPECT_TRUE(Eventually([] { return Can("--as=ada", {"list", "bindrequests"}); }));
  for (const char* verb : {"create", "update", "patch", "delete"}) {
    EXPECT_FALSE(Can("--as=ada", {verb, "bindrequests"})) << verb;
  }
  EXPECT_FALSE(Can("--as=ada", {"patch", "bindrequests", "--subresource=status"}));
}

TEST(RbacTest, TheOperatorReachesOnlyItsOwnPodsSecretsAndWebhooks) {
  EXPECT_TRUE(Can(kAsOperator, {"delete", "pods", "-nkai-resource-reservation"}));
  EXPECT_FALSE(Can(kAsOperator, {"delete", "pods"}));
  EXPECT_FALSE(Can(kAsOperator, {"create", "pods"}));
  EXPECT_FALSE(Can(kAsOperator, {"get", "configmaps"}));
  EXPECT_FALSE(Can(kAsOperator, {"update", "configmaps/allot", "-nallot-system"}));
  EXPECT_TRUE(Can(kAsOperator, {"update", "configmaps/allot-usage-13", "-nallot-system"}));
  EXPECT_FALSE(Can(kAsOperator, {"get", "deployments"}));  // Unless it replaces a scheduler.
  EXPECT_TRUE(Can(kAsOperator, {"get", "secrets/allot-ca", "-nallot-system"}));
  EXPECT_FALSE(Can(kAsOperator, {"get", "secrets/other", "-nallot-system"}));
  EXPECT_TRUE(Can(kAsOperator, {"watch", "secrets/allot-ca", "-nallot-system"}));
  EXPECT_FALSE(Can(kAsOperator, {"list", "secrets", "-nallot-system"}));
  EXPECT_TRUE(Can(kAsOperator, {"patch", "mutatingwebhookconfigurations/allot"}));
  EXPECT_FALSE(Can(kAsOperator, {"patch", "mutatingwebhookconfigurations/other"}));
}

}  // namespace
}  // namespace allot::test
