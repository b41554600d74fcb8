#include "operator/runtime/pki/certificate_keeper.h"

#include <algorithm>
#include <list>
#include <optional>

#include "operator/base/digest.h"
#include "operator/base/json_value.h"
#include "operator/base/log.h"
#include "operator/runtime/kube/reflector.h"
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

// A conditional JSON Patch; empty if every webhook has the bundle.
std::string CaBundlePatch(JsonView configuration, const std::string& bundle) {
  const std::string encoded = Base64Encode(bundle);
  Json patch = Json::array({{{"op", "replace"},
                             {"path", "/metadata/resourceVersion"},
                             {"value", configuration["metadata"]["resourceVersion"].View()}}});
  for (int index = 0; const JsonView webhook : configuration["webhooks"].Items()) {
    const std::string path = fmt::format("/webhooks/{}/clientConfig/caBundle", index++);
    if (webhook["clientConfig"]["caBundle"].View() != encoded)
      patch.push_back({{"op", "add"}, {"path", path}, {"value", encoded}});
  }
  return patch.size() == 1 ? "" : Dump(patch);
}

// Tells that an object may have changed.
class ChangeWatch final : public Reflector {
 public:
  ChangeWatch(Api& api, Source source, std::function<void()> changed)
      : Reflector(api, std::move(source)), changed_(std::move(changed)) {}

 private:
  void Upsert(JsonView, std::uint64_t) override { changed_(); }
  void Remove(const Meta&) override { changed_(); }
  void Sweep(std::uint64_t, Version) override { changed_(); }

  const std::function<void()> changed_;
};

class CertificateKeeper {
 public:
  CertificateKeeper(Api& api, CertificateOptions options, std::function<void(const Certificates&)> changed)
      : api_(api), options_(std::move(options)), changed_(std::move(changed)) {
    Watch(kTlsSecrets, options_.ns, options_.serving_secret);
    Watch(kTlsSecrets, options_.ns, options_.client_secret);
    if (options_.external) return;
    Watch(kTlsSecrets, options_.ns, options_.ca_secret);
    for (const Resource& hooks : {kMutatingHooks, kValidatingHooks})
      Watch(hooks, "", options_.webhook_configuration);
  }

  Task<> Run() {
    Loop& loop = api_.loop();
    for (int failures = 0;;) {
      stale_ = false;
      const Result<> pass = co_await (options_.external ? Follow() : Maintain());
      failures = pass ? 0 : failures + 1;
      // Losing a race or two to another replica is no news.
      if (failures % 30 == 3) log::Warning("cannot keep certificates", {{"error", pass.error()}});
      // The pause after a success slows down a fight with another writer.
      co_await Sleep(loop, pass ? Duration(1s) : Backoff(loop, failures, 100ms, 2s));
      const WallTime due = options_.external ? WallTime::max() : plan_.good_until;
      // Timers do not follow a calendar that jumps, so look at it each minute.
      while (pass && !stale_ && loop.WallNow() < due)
        co_await woken_.Wait(std::min<Duration>(due - loop.WallNow(), 1min));
    }
  }

 private:
  void Watch(const Resource& resource, const std::string& ns, const std::string& name) {
    const auto wake = [this] {
      stale_ = true;
      woken_.Notify();
    };
    scope_.Spawn(watches_.emplace_back(api_, Reflector::Source{{resource}, false, ns, name}, wake).Run());
  }

  Task<Result<>> Follow() {
    const auto serving = co_await Read(options_.serving_secret);
    const auto client = co_await Read(options_.client_secret);
    if (!serving || !client) co_return Fail(serving ? client : serving);
    const Certificates found{serving->data, client->data};
    if (found == current_) co_return Result<>();
    for (const TlsSecret* secret : {&*serving, &*client}) {
      if (pki::IsIntact(secret->data)) continue;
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
    Json body{{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"name", secret.name}}}};
    body["data"] = {{"tls.crt", Base64Encode(wanted.certificate)}, {"tls.key", Base64Encode(wanted.key)}};
    if (!wanted.ca.empty()) body["data"]["ca.crt"] = Base64Encode(wanted.ca);
    const bool exists = !secret.version.empty();
    if (exists) body["metadata"]["resourceVersion"] = secret.version;
    if (!exists) body["type"] = "kubernetes.io/tls";
    const ApiResponse response =
        co_await (exists ? api_.Patch(kTlsSecrets.Path(options_.ns, secret.name), Dump(body))
                         : api_.Create(kTlsSecrets.Path(options_.ns), Dump(body)));
    if (!response.ok())
      co_return Fail("cannot write secret {}/{}: {}", options_.ns, secret.name, response.Message());
    log::Info("wrote certificates", {{"secret", secret.name}});
    co_return Result<>();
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
  bool stale_ = false;  // An object has changed since the last pass began.
  Signal woken_{api_.loop()};
  std::list<ChangeWatch> watches_;
  Scope scope_{api_.loop()};
};

}  // namespace

Task<> KeepCertificates(Api& api, CertificateOptions options,
                        std::function<void(const Certificates&)> changed) {
  CertificateKeeper keeper(api, std::move(options), std::move(changed));
  co_await keeper.Run();
}

}  // namespace allot
