#include "operator/runtime/pki/certificate_keeper.h"

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "operator/base/log.h"
#include "operator/runtime/pki/certificate_plan.h"
#include "operator/runtime/pki/pki.h"

namespace allot {
namespace {

constexpr Resource kTlsSecrets{"v1", "secrets"};
constexpr Resource kMutatingHooks{"admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};
constexpr Resource kValidatingHooks{"admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"};

struct TlsSecret {
  std::string name;
  std::string version;  // Empty if the Secret does not exist.
  TlsIdentity data;
};

std::string SecretData(const TlsIdentity& data) {
  return fmt::format(R"("data":{{"tls.crt":"{}","tls.key":"{}"{}}})", Base64Encode(data.certificate),
                     Base64Encode(data.key),
                     data.ca.empty() ? "" : fmt::format(R"(,"ca.crt":"{}")", Base64Encode(data.ca)));
}

// A conditional JSON Patch; empty if every webhook has the bundle.
std::string CaBundlePatch(JsonView configuration, const std::string& bundle) {
  const std::string encoded = Base64Encode(bundle);
  std::string changes;
  int index = 0;
  for (const JsonView webhook : configuration["webhooks"].Items()) {
    if (webhook["clientConfig"]["caBundle"].View() != encoded) {
      changes += fmt::format(R"(,{{"op":"add","path":"/webhooks/{}/clientConfig/caBundle","value":"{}"}})",
                             index, encoded);
    }
    ++index;
  }
  if (changes.empty()) return {};
  return fmt::format(R"([{{"op":"replace","path":"/metadata/resourceVersion","value":{}}}{}])",
                     configuration["metadata"]["resourceVersion"].Dump(), changes);
}

class CertificateKeeper {
 public:
  CertificateKeeper(Api& api, CertificateOptions options, std::function<void(const Certificates&)> changed)
      : api_(api), options_(std::move(options)), changed_(std::move(changed)) {}

  Task<> Run() {
    constexpr Duration kPollPeriod = 2s;
    for (int failures = 0;;) {
      const Result<> pass = co_await (options_.external ? Follow() : Maintain());
      failures = pass ? 0 : failures + 1;
      // Losing a race or two to another replica is no news.
      if (failures % 30 == 3) log::Warning("cannot keep certificates", {{"error", pass.error()}});
      co_await Sleep(api_.loop(), pass ? kPollPeriod : Backoff(api_.loop(), failures, 100ms, kPollPeriod));
    }
  }

 private:
  Task<Result<>> Follow() {
    const auto serving = co_await Read(options_.serving_secret);
    const auto client = co_await Read(options_.client_secret);
    if (!serving || !client) co_return Fail(serving ? client : serving);
    const Certificates found{serving->data, client->data};
    if (found == current_) co_return Result<>();
    for (const TlsSecret* secret : {&*serving, &*client}) {
      if (pki::IsIntact({secret->data.certificate, secret->data.key})) continue;
      co_return Fail("secret {}/{} has no matching tls.crt and tls.key", options_.ns, secret->name);
    }
    Announce(found);
    co_return Result<>();
  }

  // Reads in the opposite order to the writes, so that a write based on a replaced CA meets a conflict.
  Task<Result<>> Maintain() {
    const ApiResponse mutating = co_await api_.Get(PathOf(kMutatingHooks));
    const ApiResponse validating = co_await api_.Get(PathOf(kValidatingHooks));
    if (const Result<> kept = co_await KeepSecrets(); !kept) co_return kept;
    const Result<> first = co_await Publish(PathOf(kMutatingHooks), mutating);
    const Result<> second = co_await Publish(PathOf(kValidatingHooks), validating);
    // Once serving, a renewal must not wait for anything.
    if ((first && second) || current_) Announce(plan_.secrets.leaves);
    co_return first ? second : first;
  }

  Task<Result<>> KeepSecrets() {
    const auto client = co_await Read(options_.client_secret);
    const auto serving = co_await Read(options_.serving_secret);
    const auto ca = co_await Read(options_.ca_secret);
    for (const auto* read : {&client, &serving, &ca}) {
      if (!*read) co_return Fail(*read);
    }
    const CertificateSecrets stored{ca->data, {serving->data, client->data}};
    const WallTime now = api_.loop().WallNow();
    if (stored == plan_.secrets && now < plan_.good_until) co_return Result<>();

    const auto plan = PlanCertificates(stored, current_ ? current_->serving.ca : "", options_, now);
    if (!plan) co_return Fail(plan);
    Result<> written = co_await Write(*ca, plan->secrets.ca);
    if (written && plan->secrets.ca.key != stored.ca.key && (current_ || !stored.leaves.serving.ca.empty())) {
      log::Warning(
          "the CA was lost and has been replaced; restart kube-scheduler, which reads it only at start");
    }
    if (written) written = co_await Write(*serving, plan->secrets.leaves.serving);
    if (written) written = co_await Write(*client, plan->secrets.leaves.client);
    if (written) plan_ = *plan;
    co_return written;
  }

  Task<Result<TlsSecret>> Read(std::string name) {
    const ApiResponse response = co_await api_.Get(kTlsSecrets.Path(options_.ns, name));
    if (response.not_found()) co_return TlsSecret{name};
    if (!response.ok()) co_return Fail("cannot read secret {}/{}: {}", options_.ns, name, response.Message());
    const JsonDocument secret(response.body);
    const auto field = [&](std::string_view key) {
      return Base64Decode(secret["data"][key].View()).value_or("");
    };
    co_return TlsSecret{name,
                        secret["metadata"]["resourceVersion"].Str(),
                        {field("tls.crt"), field("tls.key"), field("ca.crt")}};
  }

  Task<Result<>> Write(TlsSecret secret, TlsIdentity wanted) {
    if (secret.data == wanted) co_return Result<>();
    const ApiResponse response =
        co_await (secret.version.empty() ? Create(secret.name, wanted) : Update(secret, wanted));
    if (!response.ok())
      co_return Fail("cannot write secret {}/{}: {}", options_.ns, secret.name, response.Message());
    log::Info("wrote certificates", {{"secret", secret.name}});
    co_return Result<>();
  }

  Task<ApiResponse> Create(const std::string& name, const TlsIdentity& data) {
    return api_.Create(
        kTlsSecrets.Path(options_.ns),
        fmt::format(
            R"({{"apiVersion":"v1","kind":"Secret","type":"kubernetes.io/tls","metadata":{{"name":{}}},{}}})",
            JsonString(name), SecretData(data)));
  }

  Task<ApiResponse> Update(const TlsSecret& secret, const TlsIdentity& data) {
    return api_.Patch(kTlsSecrets.Path(options_.ns, secret.name),
                      fmt::format(R"({{"metadata":{{"resourceVersion":{}}},{}}})", JsonString(secret.version),
                                  SecretData(data)));
  }

  [[nodiscard]] std::string PathOf(const Resource& hooks) const {
    return hooks.Path({}, options_.webhook_configuration);
  }

  Task<Result<>> Publish(std::string path, ApiResponse configuration) {
    if (configuration.not_found()) co_return Result<>();
    if (!configuration.ok()) co_return Fail("cannot read {}: {}", path, configuration.Message());
    std::string patch =
        CaBundlePatch(JsonDocument(configuration.body).root(), plan_.secrets.leaves.serving.ca);
    if (patch.empty()) co_return Result<>();
    const ApiResponse response = co_await api_.Call({.method = "PATCH",
                                                     .path = path,
                                                     .body = std::move(patch),
                                                     .content_type = "application/json-patch+json"});
    if (!response.ok()) co_return Fail("cannot set caBundle in {}: {}", path, response.Message());
    log::Info("set caBundle", {{"object", path}});
    co_return Result<>();
  }

  void Announce(const Certificates& certificates) {
    if (certificates == current_) return;
    current_ = certificates;
    changed_(certificates);
  }

  Api& api_;
  const CertificateOptions options_;
  const std::function<void(const Certificates&)> changed_;
  CertificatePlan plan_;  // The last one that was stored in full.
  std::optional<Certificates> current_;
};

}  // namespace

Task<> KeepCertificates(Api& api, CertificateOptions options,
                        std::function<void(const Certificates&)> changed) {
  CertificateKeeper keeper(api, std::move(options), std::move(changed));
  co_await keeper.Run();
}

}  // namespace allot
