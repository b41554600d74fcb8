#include "webhooks/admission/choice.h"

#include "operator/backends/registry.h"
#include "operator/backends/reservation/instances.h"
#include "operator/base/digest.h"
#include "operator/base/json_value.h"
#include "operator/codec/reads.h"
#include "webhooks/admission/outlook.h"
#include "webhooks/admission/wiring.h"

namespace allot {
namespace {

bool NeedsAnInstance(const Admitted& admitted) {
  return admitted.parsed.request.isolated() && admitted.parsed.request.backend->uses_groups;
}

class Chooser {
 public:
  Chooser(JsonView request, const Surroundings& surroundings, const Settings& settings)
      : request_(request),
        pod_(request["object"]),
        ns_(request["namespace"].View()),
        surroundings_(surroundings),
        settings_(settings) {}

  std::optional<Result<Approval>> Run(Outlook* outlook) {
    const Result<std::vector<Backend>> backends = BackendsFor(pod_, surroundings_.defaults, settings_);
    if (!backends) return Fail(backends);
    for (const Backend backend : *backends) Keep(AdmitPod(pod_, ns_, backend, surroundings_, settings_));
    // Another scheduler's vGPU pod is left as it is, whatever the backend.
    if (!forms_.empty() && !forms_.front().shares()) forms_.resize(1);
    if (forms_.size() == 1 && !NeedsAnInstance(forms_.front())) return Wire(std::move(forms_.front()));
    if (!forms_.empty() && outlook == nullptr) return std::nullopt;
    if (!forms_.empty()) AddInstances(outlook->cluster());
    if (forms_.empty()) return Fail("{}", refusal_);
    return Best(*outlook);
  }

 private:
  // The first refusal is the default backend's.
  void Keep(Result<Admitted> form) {
    if (form) return forms_.push_back(*std::move(form));
    if (refusal_.empty()) refusal_ = form.error();
  }

  void AddInstances(const Cluster& cluster) {
    for (Admitted& form : std::exchange(forms_, {})) {
      if (!NeedsAnInstance(form)) {
        forms_.push_back(std::move(form));
        continue;
      }
      for (StaticInstance& instance : SmallestInstances(cluster, pod_, form.parsed))
        forms_.emplace_back(form).parsed.instance = std::move(instance);
      refusal_ =
          "no node that the pod may use offers a MIG instance that holds its share, through NVIDIA's device "
          "plugin";
    }
  }

  Result<Approval> Wire(Admitted form) const {
    const std::string claim =
        form.UsesClaim() ? "share-" + Sha256Hex(request_["uid"].View()).substr(0, 16) : "";
    return WirePod(pod_, ns_, form, settings_, surroundings_.injection, claim).map([&](JsonPatch patch) {
      return Approval{std::move(patch), std::move(form.warnings)};
    });
  }

  [[nodiscard]] PodPtr AsStored(const JsonPatch& patch) const {
    Json object = Copy(request_["object"]).patch(Json::parse(patch.Text()));
    object["metadata"].update({{"namespace", ns_}, {"uid", KeyOf("expected", request_["uid"].View())}});
    return std::make_shared<const Pod>(
        ReadPod(JsonDocument(Dump(object)).root(), settings_, Schedulers::kAll));
  }

  // The lowest wins. A pod joins those that it is to share with, and would sooner wait than lose its limit on
  // cores. Other things equal, a vGPU request keeps its own plugin, and the rest go to DRA.
  [[nodiscard]] static auto RankOf(const Admitted& form, Outlook::Room room, const Cluster& cluster) {
    const GpuRequest& request = form.parsed.request;
    const auto homes = cluster.ledger.NodesOfGroup(request.pinned_group);
    const bool apart =
        !homes.empty() && homes.front()->node && homes.front()->node->backend != request.backend;
    const bool possible = room != Outlook::Room::kNever;
    const bool vgpu = !request.backend->count_resource.empty();
    return std::tuple(apart, !possible, possible && !vgpu && request.asks.front().cores > 0, room,
                      !(vgpu && request.backend == form.parsed.syntax),
                      !(possible && request.backend->uses_claims));
  }

  Result<Approval> Best(Outlook& outlook) {
    Result<Approval> best = Fail("{}", refusal_);
    PodPtr expected;
    decltype(RankOf(forms_.front(), {}, outlook.cluster())) best_rank;
    for (const Admitted& form : forms_) {
      Result<Approval> approval = Wire(form);
      if (!approval) {
        if (!best) best = std::move(approval);
        continue;
      }
      const PodPtr pod = AsStored(approval->patch);
      const auto rank =
          RankOf(form, pod->scheduling ? outlook.RoomFor(pod) : Outlook::Room::kNever, outlook.cluster());
      if (best && rank >= best_rank) continue;
      std::tie(best, expected, best_rank) = std::tuple(std::move(approval), pod, rank);
    }
    const bool first_pass = !pod_.annotations[keys::kWiredFor];
    if (expected && expected->scheduling && first_pass && !request_["dryRun"].IsTrue())
      outlook.Expect(expected);
    return best;
  }

  const JsonView request_;
  const PodView pod_;
  const std::string_view ns_;
  const Surroundings& surroundings_;
  const Settings& settings_;
  std::vector<Admitted> forms_;
  std::string refusal_;
};

}  // namespace

std::optional<Result<Approval>> ChooseForm(JsonView request, const Surroundings& surroundings,
                                           const Settings& settings, Outlook* outlook) {
  return Chooser(request, surroundings, settings).Run(outlook);
}

}  // namespace allot
