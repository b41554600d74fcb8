#include "operator/placement/judge.h"

#include <algorithm>

#include "operator/placement/partition_fit.h"

namespace allot {
namespace {

Result<> CheckDevices(const std::vector<std::string>& devices, const Ask& ask) {
  if (std::ssize(devices) != ask.count)
    return Fail("the pod asks for {} GPUs and the request names {}", ask.count, devices.size());
  for (const std::string& device : devices) {
    if (std::ranges::count(devices, device) > 1) return Fail("GPU {} is named twice", Quote(device));
  }
  return {};
}

Result<std::vector<Grant>> GrantsOfGroups(const BindRequest& request, const GpuRequest& wanted) {
  if (Result<> valid = CheckDevices(request.groups, wanted.asks.front()); !valid) return Fail(valid);
  for (const std::string& group : request.groups) {
    if (!IsLabelName(group)) return Fail("GPU group {} is not a valid label name", Quote(group));
    if (!wanted.pinned_group.empty() && group != wanted.pinned_group) {
      return Fail("the pod shares GPU group {}, not {}", wanted.pinned_group, Quote(group));
    }
  }
  return GrantGroups(wanted.asks.front(), request.groups);
}

Result<std::vector<Grant>> GrantsOfDevices(const BindRequest& request, const GpuRequest& wanted,
                                           const NodeBook& book) {
  std::vector<Grant> grants;
  for (const Ask& ask : wanted.asks) {
    std::vector<std::string> devices = request.grants.empty() ? request.groups : std::vector<std::string>();
    std::map<std::string_view, std::string_view> partitions;
    for (const Grant& named : request.grants) {
      if (named.position != ask.position) continue;
      devices.push_back(named.device);
      partitions[named.device] = named.partition;
    }
    if (Result<> valid = CheckDevices(devices, ask); !valid) return Fail(valid);
    for (const std::string& uuid : devices) {
      const Gpu* gpu = book.Find(uuid);
      if (gpu == nullptr) return Fail("node {} has no GPU {}", book.name, Quote(uuid));
      const bool cut = gpu->device.Cuts(ask.memory);
      const Partition* partition =
          cut && gpu->device.layout ? gpu->device.layout->Find(partitions[uuid]) : nullptr;
      if (cut && (partition == nullptr || !partition->Holds(ask.memory)))
        return Fail("the request names no partition of GPU {} that holds the share", Quote(uuid));
      grants.push_back(GrantOn(gpu->device, ask, partition));
    }
  }
  return grants;
}

Result<std::vector<Grant>> GrantsOf(Cluster& cluster, Packer& packer, const BindRequest& request,
                                    const PodPtr& pod, const NodeBook& book) {
  if ((request.type == "Fraction") != static_cast<bool>(pod->sharing)) {
    return Fail("receivedResourceType is {}, but the pod asks for {}", Quote(request.type),
                pod->sharing ? "a share of a GPU, which is \"Fraction\"" : "no share of a GPU");
  }
  if (!pod->sharing) return std::vector<Grant>();
  if (!pod->sharing->error.empty()) return Fail("{}", pod->sharing->error);
  if (pod->UsesGroups()) return GrantsOfGroups(request, pod->sharing->request);
  if (!request.grants.empty() || !request.groups.empty())
    return GrantsOfDevices(request, pod->sharing->request, book);

  const Ledger::Transaction trial(cluster.ledger);
  cluster.ledger.Release(pod->meta.uid);
  Fitter fitter(cluster, pod, packer);
  if (const Reason reason = fitter.Try(book); reason != Reason::kFits)
    return Fail("no room on node {}: {}", book.name, TextOf(reason));
  return fitter.Take(Stage::kRequested).grants;
}

// A DRA driver serves these in place of the node's device plugin, and the request carries that allocation.
PodPtr WithoutClaimedResources(const Pod& pod, const Node& node) {
  Pod lighter = pod;
  if (node.allocatable.gpus == 0 || node.backend->uses_claims) lighter.requests.gpus = 0;
  std::erase_if(lighter.requests.extended,
                [&node](const auto& wanted) { return node.allocatable.Extended(wanted.first) == 0; });
  return std::make_shared<const Pod>(std::move(lighter));
}

std::string DescribeShortage(const Ledger& ledger, const Booking& booking) {
  std::string details;
  for (const Grant& grant : booking.grants) {
    const Gpu* gpu = ledger.FindGpu(booking.node, grant.device);
    if (gpu == nullptr || gpu->device.mib == 0 || gpu->device.Size(grant) <= gpu->Free()) continue;
    details += fmt::format(" ({} has {} MiB free and the pod needs {})", gpu->id, gpu->Free() / kMillion,
                           ToMib(gpu->device.Size(grant)));
  }
  return details;
}

}  // namespace

Result<> CheckSubject(const BindRequest& request, const PodPtr& pod) {
  if (!pod) return Fail("pod {} does not exist", Quote(request.PodKey()));
  if (!request.pod_uid.empty() && request.pod_uid != pod->meta.uid)
    return Fail("the request is for an earlier pod of that name");
  if (pod->bound()) return {};
  if (pod->gated) return Fail("the pod has scheduling gates");
  if (!pod->bindable()) return Fail("the pod has finished or is being deleted");
  return {};
}

Result<> CheckFulfilled(const BindRequest& request, const Booking& bound) {
  if (bound.node != request.node) return Fail("the pod is already bound to node {}", bound.node);
  const std::vector<std::string> devices = DevicesOf(bound);
  if (!request.groups.empty() && !std::ranges::is_permutation(devices, request.groups)) {
    return Fail("the pod is already bound to that node, with other GPUs ({})", Join(devices, ", "));
  }
  return {};
}

Result<std::optional<Booking>> Judge(Cluster& cluster, Packer& packer, const BindRequest& request,
                                     const PodPtr& pod) {
  const NodeBook* book = cluster.ledger.FindNode(request.node);
  if (book == nullptr || !book->node) return Fail("node {} does not exist", Quote(request.node));
  Result<std::vector<Grant>> grants = GrantsOf(cluster, packer, request, pod, *book);
  if (!grants) return Fail(grants);

  if (pod->requests.gpus > 0 && book->node->backend->uses_claims && !pod->scheduling &&
      request.extended_claim.empty())
    return Fail("node {} offers its GPUs through DRA, and the request allocates none", book->name);

  // An earlier leader's request may come after this one has placed the rest of the group.
  if (const Reason astray = TopologyFit(cluster, *pod).Check(*book); astray != Reason::kFits)
    return Fail("node {}: {}", book->name, TextOf(astray));

  Booking booking{request.extended_claim.empty() ? pod : WithoutClaimedResources(*pod, *book->node),
                  request.node, Stage::kRequested, std::move(*grants)};
  const Reason reason = VerifyBooking(cluster, booking, packer);
  if (reason == Reason::kFits) return booking;
  if (VerifyBooking(cluster, booking, packer, When::kAfterCleanup) == Reason::kFits) return std::nullopt;
  return Fail("no room on node {}: {}{}", request.node, TextOf(reason),
              DescribeShortage(cluster.ledger, booking));
}

std::string PortionOf(const Ledger& ledger, const Booking& booking) {
  if (booking.grants.empty()) return booking.pod->requests.gpus > 0 ? "1" : "0";
  std::int64_t millionths = booking.pod->sharing->request.asks.front().memory.millionths;
  if (const Gpu* gpu = ledger.FindGpu(booking.node, booking.grants.front().device);
      (millionths == 0 || !booking.grants.front().partition.empty()) && gpu != nullptr) {
    millionths = std::max<std::int64_t>(
        GpuCharge({.memory = gpu->device.Size(booking.grants.front())}, gpu->device), 1);
  }
  return FormatDecimal(millionths, Scale::kMillionths);
}

std::vector<std::string> DevicesOf(const Booking& booking) {
  std::vector<std::string> devices;
  for (const Grant& grant : booking.grants) {
    if (std::ranges::count(devices, grant.device) == 0) devices.push_back(grant.device);
  }
  return devices;
}

}  // namespace allot
