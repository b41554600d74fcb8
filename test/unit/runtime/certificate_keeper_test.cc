#include "operator/runtime/pki/certificate_keeper.h"

#include <gmock/gmock.h>

#include <list>
#include <optional>
#include <regex>

#include "operator/base/digest.h"
#include "operator/base/json_value.h"
#include "operator/base/log.h"
#include "operator/base/text.h"
#include "test/unit/runtime/fixtures.h"
#include "test/unit/runtime/scripted_api.h"

namespace allot {
namespace {

using std::chrono::days;
using testing::ElementsAre;

// Secrets and webhook configurations by name, with the API server's conditional writes.
class SecretStore {
 public:
  struct Object {
    std::map<std::string, std::string> fields;  // A secret's data, or each webhook's caBundle by index.
    int version = 0;
    bool operator==(const Object&) const = default;
  };

  ApiResponse Serve(const ApiRequest& request) {
    ++requests;
    if (request.path.find('?') != std::string::npos) return {200, R"({"metadata":{"resourceVersion":"1"}})"};
    const JsonDocument body(request.body);
    const auto parts = Split(request.path, '/');
    const bool secret = parts[1] == "api";
    if (request.method == "POST") {
      const auto [object, fresh] = objects.try_emplace(body["metadata"]["name"].Str());
      return fresh ? Change(object->second, body.root()) : ApiResponse{409};
    }
    const auto object = objects.find(std::string(secret ? parts.back() : parts[4]));
    if (object == objects.end()) return {404};
    if (request.method == "GET") return {200, Render(object->second, secret)};
    if (!secret && forbid_webhooks) return {403};
    const JsonView version = secret ? body["metadata"]["resourceVersion"] : body.root().First()["value"];
    return version.View() == std::to_string(object->second.version) ? Change(object->second, body.root())
                                                                    : ApiResponse{409};
  }

  std::map<std::string, Object> objects;
  int requests = 0;
  int writes = 0;
  bool forbid_webhooks = false;

 private:
  ApiResponse Change(Object& object, JsonView body) {
    for (const auto& [key, value] : body["data"].Fields())
      object.fields[std::string(key)] = Base64Decode(value.View()).value();
    for (const JsonView step : body.Items()) {
      const auto path = Split(step["path"].View(), '/');
      if (path[1] == "webhooks")
        object.fields.at(std::string(path[2])) = Base64Decode(step["value"].View()).value();
    }
    object.version = ++writes;
    return {200};
  }

  static std::string Render(const Object& object, bool secret) {
    Json json{{"metadata", {{"resourceVersion", std::to_string(object.version)}}}};
    for (const auto& [key, value] : object.fields)
      (secret ? json["data"][key] : json["webhooks"].emplace_back()["clientConfig"]["caBundle"]) =
          Base64Encode(value);
    return Dump(json);
  }
};

// Sends an event to the watch of an object whenever that differs in the store, whoever changed it.
class WatchingTransport final : public fixtures::ScriptedTransport {
 public:
  WatchingTransport(Loop& loop, SecretStore& store)
      : ScriptedTransport(loop, std::bind_front(&SecretStore::Serve, &store)), store_(store) {}

  std::unique_ptr<Stream> Open(ApiRequest request, std::function<void(std::string_view)> line,
                               std::function<void(ApiResponse)>) override {
    std::smatch url;
    EXPECT_TRUE(std::regex_search(request.path, url,
                                  std::regex(R"((\w+)\?fieldSelector=metadata.name%3D([\w-]+)&watch)")))
        << request.path;
    auto watch = std::make_unique<Watch>(loop_);
    watch->scope.Spawn(Report(url[url[1] == "secrets" ? 2 : 1], std::move(line)));
    return watch;
  }

 private:
  struct Watch final : Stream {
    explicit Watch(Loop& loop) : scope(loop) {}
    Scope scope;
  };

  Task<> Report(std::string name, std::function<void(std::string_view)> line) {
    const auto current = [&] {
      return store_.objects.contains(name) ? std::optional(store_.objects[name]) : std::nullopt;
    };
    for (auto seen = current();; co_await Sleep(loop_, 100ms)) {
      if (std::exchange(seen, current()) != current())
        line(seen ? R"({"type":"MODIFIED"})" : R"({"type":"DELETED"})");
    }
  }

  SecretStore& store_;
};

class CertificateKeeperTest : public testing::Test {
 protected:
  static constexpr const char* kMutating = "mutatingwebhookconfigurations";
  static constexpr const char* kValidating = "validatingwebhookconfigurations";

  CertificateKeeperTest() {
    log::Configure(log::Level::kOff, log::Format::kText);
    store_.objects[kMutating].fields = {{"0", ""}, {"1", ""}};
  }

  // Returns what the replica serves with, from now on.
  const Certificates& StartReplica(std::vector<std::string> hosts = {"allot.svc"}, bool external = false) {
    Certificates& held = replicas_.emplace_back();
    scope_.Spawn(KeepCertificates(api_, {.ns = "ns", .hosts = std::move(hosts), .external = external},
                                  [&held](const Certificates& next) { held = next; }));
    return held;
  }

  std::string& CaBundle() { return store_.objects[kMutating].fields["1"]; }

  // The API server can call every replica, and every replica can call every other.
  bool AllCallsVerify() {
    return std::ranges::all_of(replicas_, [&](const Certificates& server) {
      return pki::IsSignedBy(server.serving.certificate, CaBundle()) &&
             std::ranges::all_of(replicas_, [&](const Certificates& caller) {
               return pki::IsSignedBy(server.serving.certificate, caller.client.ca) &&
                      pki::IsSignedBy(caller.client.certificate, server.serving.ca);
             });
    });
  }

  fixtures::ManualLoop loop_;
  SecretStore store_;
  WatchingTransport transport_{loop_, store_};
  Api api_{loop_, transport_};
  std::list<Certificates> replicas_;
  Scope scope_{loop_};
};

TEST_F(CertificateKeeperTest, RacingReplicasAgreeAndThenWriteNothing) {
  const Certificates& first = StartReplica({"Allot.svc", "fd00:0::1"});
  const Certificates& second = StartReplica({"Allot.svc", "fd00:0::1"});
  loop_.RunFor(1min);
  EXPECT_TRUE(first == second);
  EXPECT_TRUE(AllCallsVerify());
  EXPECT_EQ(store_.writes, 4);
  EXPECT_THAT(pki::Inspect(first.serving.certificate).at(0).hosts, ElementsAre("allot.svc", "fd00::1"));
  EXPECT_EQ(pki::Inspect(first.client.certificate).at(0).common_name, "allot-scheduler");
}

TEST_F(CertificateKeeperTest, AsksNothingWhileNothingChanges) {
  StartReplica();
  StartReplica({}, /*external=*/true);
  loop_.RunFor(10s);
  const int settled = store_.requests;
  loop_.RunFor(30min);
  EXPECT_EQ(store_.requests, settled);
  store_.objects.erase("allot-tls");
  loop_.RunFor(200ms);
  EXPECT_TRUE(store_.objects.contains("allot-tls"));
}

TEST_F(CertificateKeeperTest, FillsEmptyAndCorruptSecrets) {
  store_.objects["allot-ca"];
  store_.objects["allot-tls"].fields = {{"tls.crt", "junk"}, {"tls.key", "junk"}, {"ca.crt", "junk"}};
  StartReplica();
  loop_.RunFor(1s);
  EXPECT_TRUE(AllCallsVerify());
}

TEST_F(CertificateKeeperTest, AnnouncesNothingUntilTheWebhooksTrustIt) {
  store_.forbid_webhooks = true;
  const Certificates& held = StartReplica();
  loop_.RunFor(10s);
  EXPECT_EQ(held.serving.certificate, "");
  store_.forbid_webhooks = false;
  loop_.RunFor(3s);
  EXPECT_TRUE(AllCallsVerify());
}

TEST_F(CertificateKeeperTest, RestoresAWipedBundleAndFillsALateConfiguration) {
  const Certificates& held = StartReplica();
  loop_.RunFor(1s);
  CaBundle().clear();
  store_.objects[kValidating].fields = {{"0", ""}};
  loop_.RunFor(3s);
  EXPECT_TRUE(AllCallsVerify());
  EXPECT_EQ(store_.objects[kValidating].fields["0"], held.serving.ca);
}

TEST_F(CertificateKeeperTest, RenewsLeavesAtTwoThirdsOfTheirLife) {
  const Certificates& held = StartReplica();
  loop_.RunFor(1s);
  const Certificates old = held;
  loop_.SkipCalendar(days(60) - 100s);
  loop_.RunFor(95s);
  EXPECT_TRUE(held == old);
  loop_.RunFor(10s);
  EXPECT_NE(held.serving.key, old.serving.key);
  EXPECT_NE(held.client.key, old.client.key);
  EXPECT_EQ(held.serving.ca, old.serving.ca);
}

TEST_F(CertificateKeeperTest, ReplicasWithDifferentHostsSettleOnAll) {
  const Certificates& held = StartReplica({"old.svc"});
  loop_.RunFor(1s);
  StartReplica({"new.svc"});
  loop_.RunFor(1min);
  EXPECT_THAT(pki::Inspect(held.serving.certificate).at(0).hosts, ElementsAre("new.svc", "old.svc"));
  EXPECT_EQ(store_.writes, 5);
}

TEST_F(CertificateKeeperTest, ARenewedCaAndTheOldOneVerifyEachOthersLeaves) {
  const Certificates& held = StartReplica();
  loop_.RunFor(1s);
  const Certificates old = held;
  loop_.SkipCalendar(days(2400));
  loop_.RunFor(1min);
  EXPECT_NE(held.serving.ca, old.serving.ca);
  EXPECT_TRUE(pki::IsSignedBy(held.serving.certificate, old.client.ca));
  EXPECT_TRUE(pki::IsSignedBy(old.client.certificate, held.serving.ca));
}

TEST_F(CertificateKeeperTest, ALostCaIsReplacedWithoutAFailedCall) {
  const Certificates& held = StartReplica();
  loop_.RunFor(1s);
  StartReplica();
  loop_.RunFor(1s);
  const Certificates old = held;
  store_.objects.erase("allot-ca");
  for (int second = 0; second < 40; ++second) {
    loop_.RunFor(1s);
    ASSERT_TRUE(AllCallsVerify()) << "after " << second << " s";
  }
  EXPECT_FALSE(pki::IsSignedBy(held.serving.certificate, old.serving.ca));
  loop_.SkipCalendar(60min);
  loop_.RunFor(1min);
  EXPECT_TRUE(AllCallsVerify());
  EXPECT_FALSE(pki::IsSignedBy(old.serving.certificate, CaBundle()));
}

TEST_F(CertificateKeeperTest, OnlyReadsWhatAnotherIssuerWrites) {
  const Certificates& held = StartReplica({}, /*external=*/true);
  loop_.RunFor(5s);
  EXPECT_EQ(held.serving.certificate, "");
  const TlsIdentity issued = fixtures::TestCa().Issue("allot", {"allot.svc"});
  store_.objects["allot-tls"].fields = {
      {"tls.crt", issued.certificate}, {"tls.key", issued.key}, {"ca.crt", issued.ca}};
  store_.objects["allot-scheduler-tls"] = store_.objects["allot-tls"];
  loop_.RunFor(3s);
  store_.objects["allot-tls"].fields["tls.key"] = "half rotated";
  loop_.RunFor(3s);
  EXPECT_TRUE(held.serving == issued);
  EXPECT_EQ(store_.writes, 0);
}

}  // namespace
}  // namespace allot
