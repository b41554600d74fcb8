#include "operator/ledger/accounts.h"

#include <algorithm>

namespace allot {
namespace {

Usage ChargeWithoutClaims(const Booking& booking, const NodeBook& book) {
  static const Device kUnknown;
  Usage charge;
  charge.AddRequests(booking.pod->requests, book.node ? book.node->typical : kUnknown);
  if (booking.grants.empty()) return charge;
  for (const Gpu& gpu : book.gpus) {
    const auto tenant = std::ranges::find(gpu.tenants, &booking, &Tenant::booking);
    if (tenant != gpu.tenants.end()) AddShareTo(charge, *booking.pod, gpu.device, tenant->load);
  }
  return charge;
}

bool IsOpen(const NodeBook& book) { return book.node && !book.node->closed; }

std::string_view QueueOf(const Pod& pod) {
  return pod.scheduling ? pod.scheduling->queue : std::string_view();
}

}  // namespace

void AddShareTo(Usage& charge, const Pod& pod, const Device& device, const Load& load) {
  const std::int64_t part = GpuCharge(load, device);
  const bool counts_whole = pod.sharing && pod.sharing->counts_whole;
  charge.AddShare(device, part, load.memory, load.cores, counts_whole ? load.slots * kMillion : part);
}

void Accounts::Enter(const Booking& booking, const NodeBook& book, int sign) {
  const Pod& pod = *booking.pod;
  Pay(pod, ChargeWithoutClaims(booking, book), IsFirm(pod), IsOpen(book), sign);
  if (pod.scheduling) queues.Count(pod.scheduling->queue, pod.priority, sign);
  for (const ClaimRef& ref : pod.claims) {
    const std::string key = KeyOf(pod.meta.ns, ref.object);
    Claim& claim = claims_[key];
    std::erase(claim.users, &booking);
    if (sign > 0) claim.users.push_back(&booking);
    if (sign > 0 && !book.dra_gpus.empty()) claim.expected = book.dra_gpus.front().device;
    Rebill(key);
  }
}

void Accounts::Offer(const NodeBook& book, int sign) {
  if (!IsOpen(book)) return;
  const Node& node = *book.node;
  Usage offered;
  Resources usable = node.allocatable;
  usable.gpus =
      node.backend->uses_claims ? 0 : std::max<std::int64_t>(usable.gpus - std::ssize(node.cordoned), 0);
  offered.AddRequests(usable, node.typical);
  for (const Device& device : node.devices)
    offered.AddGpus(device, device.healthy && !device.cordoned && !device.IsOpaque() ? kMillion : 0);
  capacity_.Add(offered, sign);
}

void Accounts::Rebill(const std::string& key) {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return;
  Claim& claim = found->second;
  for (const Bill& bill : std::exchange(claim.bills, {})) Pay(*bill.payer, bill.charge, bill.firm, true, -1);
  if (claim.users.empty()) return void(claims_.erase(found));

  const ResourceClaimPtr object = dra_.FindClaim(key);
  if (!object) return;
  for (const Booking* user : claim.users) {
    auto bill =
        std::ranges::find(claim.bills, QueueOf(*user->pod), [](const Bill& b) { return QueueOf(*b.payer); });
    if (bill == claim.bills.end()) {
      // A place is also room under the caps on GPU memory, which others would otherwise take before the bind.
      const bool expected = !object->allocated && user->stage != Stage::kBound;
      bill = claim.bills.insert(bill, {user->pod, expected ? Usage() : dra_.ChargeOf(*object)});
      if (expected) bill->charge.AddGpus(claim.expected, ExpectedCharge(*object));
    }
    bill->firm = bill->firm || IsFirm(*user->pod);
  }
  for (const Bill& bill : claim.bills) Pay(*bill.payer, bill.charge, bill.firm, true, +1);
}

Usage Accounts::ChargeOf(const Booking& booking, const NodeBook& book) const {
  Usage charge = ChargeWithoutClaims(booking, book);
  for (const ClaimRef& ref : booking.pod->claims) {
    const std::string key = KeyOf(booking.pod->meta.ns, ref.object);
    const auto sharers = std::ranges::count(UsersOf(key), QueueOf(*booking.pod),
                                            [](const Booking* user) { return QueueOf(*user->pod); });
    if (const ResourceClaimPtr claim = dra_.FindClaim(key))
      charge.Add(dra_.ChargeOf(*claim, std::max<std::int64_t>(sharers, 1)));
  }
  return charge;
}

bool Accounts::IsFirm(const Pod& pod) const {
  if (!pod.scheduling) return false;
  if (!pod.scheduling->preemptible) return true;
  const auto in_namespace = shields.find(pod.meta.ns);
  if (in_namespace == shields.end()) return false;
  // The Eviction API refuses a pod under two budgets, and a gang leaves all at once.
  bool covered = pod.MayBeInGang();
  return std::ranges::any_of(in_namespace->second, [&](const Shield& shield) {
    return shield.selector.Matches(pod.labels) && (shield.absolute || std::exchange(covered, true));
  });
}

std::span<const Booking* const> Accounts::UsersOf(const std::string& claim) const {
  const auto found = claims_.find(claim);
  return found == claims_.end() ? std::span<const Booking* const>() : found->second.users;
}

void Accounts::Pay(const Pod& pod, const Usage& charge, bool firm, bool on_open_node, int sign) {
  namespaces.Charge(pod, charge, sign);
  if (pod.scheduling) queues.Charge(pod.scheduling->queue, charge, firm, sign);
  if (pod.scheduling && !on_open_node) capacity_.Add(charge, sign);
  if (!pod.scheduling && on_open_node) capacity_.Add(charge, -sign);
}

}  // namespace allot
