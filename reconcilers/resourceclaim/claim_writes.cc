#include "reconcilers/resourceclaim/claim_writes.h"

#include <algorithm>

#include "operator/base/metadata_patch.h"
#include "operator/model/keys.h"

namespace allot {

std::vector<std::string> ProtectedFinalizers(const ResourceClaim& claim) {
  std::vector<std::string> finalizers = claim.finalizers;
  if (!claim.freed_with_pods) finalizers.emplace_back(kDeleteProtection);
  return finalizers;
}

std::string ClaimStatusPatch(Version version, const std::vector<Json>& consumers,
                             std::string_view allocation) {
  Json status{{"reservedFor", consumers}};
  // What the driver has reported of the devices must go with them.
  if (!allocation.empty()) status.update({{"allocation", Json::parse(allocation)}, {"devices", nullptr}});
  return Dump({{"metadata", {{"resourceVersion", std::to_string(version)}}}, {"status", status}});
}

std::string FreedClaimPatch(const ResourceClaim& claim) {
  std::vector<std::string> finalizers = claim.finalizers;
  std::erase(finalizers, kDeleteProtection);
  MetadataPatch patch = MetadataPatch::IfUnchanged(claim.meta);
  for (const std::string_view key : {keys::kAbandoned, keys::kAttempt, keys::kReservedFor})
    patch.Annotate(key, std::nullopt);
  return patch.Finalizers(std::move(finalizers)).Json();
}

}  // namespace allot
