// /metrics with tokens that a real API server and token controller have signed.

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json.h"
#include "operator/runtime/pki/openssl.h"
#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

std::string SecretEntry(const LocalCluster& cluster, const std::string& secret, const std::string& key) {
  const JsonDocument found(
      cluster.api().Call({.path = "/api/v1/namespaces/allot-system/secrets/" + secret}).body);
  return Base64Decode(found["data"][key].View()).value_or("");
}

TEST(MetricsTokenTest, TheServiceMonitorsSecretAndEllipticTokensOpenTheMetrics) {
  const std::filesystem::path keys = MakeTemporaryDirectory();
  const std::string key = keys / "signing.key";
  const openssl::Key pair(EVP_EC_gen("P-384"));
  WriteFile(key, openssl::PrivateKeyPem(pair.get()) + openssl::PublicKeyPem(pair.get()));
  const auto cluster = MustStart({.nodes = 0,
                                  .allot_scheduler = false,
                                  .audit = true,
                                  .api_server_flags = {"--service-account-key-file=" + key,
                                                       "--service-account-signing-key-file=" + key}});
  ASSERT_TRUE(Daemon(cluster->dir(), "token-controller")
                  .Start({FindTool("kube-controller-manager"), "--kubeconfig=" + cluster->kubeconfig(),
                          "--secure-port=0", "--leader-elect=false", "--feature-gates=WatchListClient=false",
                          "--controllers=serviceaccount-token-controller",
                          "--service-account-private-key-file=" + key}));

  // The Prometheus operator's kinds are not here, so its part is played by reading the ServiceMonitor.
  const Output rendered =
      cluster->Helm({"template", "allot", SourceDirectory() / "config/chart", "--set=monitoring.enabled=true",
                     "--kube-version=1.34.3", "--show-only=templates/monitoring.yaml"});
  std::string secret, entry;
  for (const Document& document : ParseDocuments(rendered.out).value_or(std::vector<Document>())) {
    const JsonDocument object(document.json);
    if (object["kind"].View() == "ServiceMonitor") {
      const JsonView credentials = object["spec"]["endpoints"].First()["authorization"]["credentials"];
      secret = credentials["name"].Str();
      entry = credentials["key"].Str();
    } else if (object["kind"].View() != "PrometheusRule") {
      ASSERT_THAT(cluster->Kubectl({"create", "-f-"}, document.json), Succeeds());
    }
  }
  WriteFile(keys / "ca.crt", SecretEntry(*cluster, "allot-tls", "ca.crt"));
  const auto scrape = [&](const std::string& token) {
    return LoopbackServer{cluster->ports().webhook(0), keys / "ca.crt", token}
        .Call({.path = "/metrics"})
        .status;
  };

  EXPECT_TRUE(
      Eventually([&] { return scrape(cluster->Token("allot-system", "allot-metrics").value()) == 200; }));
  EXPECT_EQ(scrape(cluster->Token("default", "default").value()), 403);
  EXPECT_THAT(ReadFile(cluster->audit_log()), testing::Not(testing::HasSubstr("/tokenreviews")));

  std::string lasting;
  ASSERT_TRUE(Eventually([&] { return !(lasting = SecretEntry(*cluster, secret, entry)).empty(); }));
  EXPECT_TRUE(Eventually([&] { return scrape(lasting) == 200; }));
  EXPECT_EQ(scrape("made-up"), 401);
  std::filesystem::remove_all(keys);
}

}  // namespace
}  // namespace allot::test
