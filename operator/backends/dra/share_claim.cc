#include "operator/backends/dra/share_claim.h"

#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

constexpr std::string_view kRequest = "gpu";

std::string ShareId(const std::string& digits) {
  return fmt::format("{}-{}-4{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(13, 3),
                     digits.substr(17, 3), digits.substr(20));
}

// Every capacity is listed. A partition takes what it would unasked. A share takes its memory and the least
// of all else, since what a request leaves out may cost all there is.
Json ConsumptionOf(const DraDevice& device, const Grant& grant) {
  Json amounts = Json::object();
  for (const auto& [name, capacity] : device.capacities) {
    const std::int64_t wanted = name == "memory" ? grant.memory.mib * kMebibyte : 0;
    const std::int64_t amount =
        grant.partition.empty() ? capacity.policy.RoundUp(wanted).value_or(capacity.value) : capacity.unasked;
    amounts[name] = name == "memory" ? FormatBytes(amount) : std::to_string(amount);
  }
  return amounts;
}

Json RequestFor(const DeviceClass& through, const Json& results, std::string_view api_version) {
  Json wanted{
      {"deviceClassName", through.meta.name}, {"allocationMode", "ExactCount"}, {"count", results.size()}};
  if (const Json amounts = results.front().value("consumedCapacity", Json()); !amounts.empty())
    wanted["capacity"]["requests"] = amounts;
  Json request = api_version.ends_with("v1beta1") ? wanted : Json{{"exactly", wanted}};
  request["name"] = kRequest;
  return request;
}

Json OnlyNode(const std::string& node) {
  const Json field{{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node})}};
  return {{"nodeSelectorTerms", Json::array({{{"matchFields", Json::array({field})}}})}};
}

}  // namespace

Result<ShareClaim> WriteShareClaim(const Ledger& ledger, const Booking& booking, std::string_view api_version,
                                   const std::string& attempt, const std::function<std::string()>& token) {
  const NodeBook* book = ledger.FindNode(booking.node);
  Json allocation{{"nodeSelector", OnlyNode(booking.node)}};
  Json results = Json::array();
  DeviceClassPtr through;
  for (const Grant& grant : booking.grants) {
    const DraGpu* card = book != nullptr ? book->FindCard(grant.device) : nullptr;
    const std::string name = card == nullptr           ? ""
                             : grant.partition.empty() ? card->id.substr(card->pool.size() + 1)
                                                       : grant.partition;
    const DraPool::Entry* entry = card != nullptr ? ledger.dra().FindPool(card->pool)->Find(name) : nullptr;
    if (entry == nullptr) return Fail("no DRA driver publishes GPU {} any more", Quote(grant.device));
    if (!entry->through) return Fail("device {} {}", name, entry->obstacle);
    const DraDevice& device = *entry->device;
    Json result{{"request", kRequest},
                {"driver", device.driver},
                {"pool", card->pool.substr(device.driver.size() + 1)},
                {"device", name}};
    if (device.shareable) {
      const std::string digits = token();
      result.update(
          {{"shareID", ShareId(digits + token())}, {"consumedCapacity", ConsumptionOf(device, grant)}});
    }
    results.push_back(std::move(result));
    if (!through) through = entry->through;
  }
  if (!through) return Fail("the request names no GPU");
  allocation["devices"]["results"] = results;
  const JsonDocument configs(through->config);
  for (const JsonView config : configs.root().Items()) {
    allocation["devices"]["config"].push_back(
        {{"source", "FromClass"}, {"requests", Json::array({kRequest})}, {"opaque", Copy(config["opaque"])}});
  }

  const Meta& pod = booking.pod->meta;
  const Json owner{
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid}, {"controller", true}};
  Json claim;
  Json& metadata = claim["metadata"] = {{"name", booking.pod->sharing->claim},
                                        {"ownerReferences", Json::array({owner})},
                                        {"finalizers", Json::array({kDeleteProtection})}};
  metadata["labels"][std::string(keys::kShareClaim)] = "true";
  metadata["annotations"][std::string(keys::kAttempt)] = attempt;
  claim["spec"]["devices"]["requests"].push_back(RequestFor(*through, results, api_version));
  return ShareClaim{Dump(claim), Dump(allocation)};
}

}  // namespace allot
