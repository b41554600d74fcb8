#include "operator/placement/packing.h"

#include <algorithm>

namespace allot {
namespace {

double Ratio(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// The part of the GPU that would stay free.
double Leftover(const Pick& pick) {
  const GpuMemory free = pick.gpu != nullptr ? pick.gpu->Free() : pick.device->Capacity();
  return Ratio(free - pick.memory, pick.device->Capacity());
}

// In whole GPUs.
double FreeGpuRoom(const NodeBook& book) {
  double room = book.node->backend == Backend::kReservation ? static_cast<double>(book.FreeGpus()) : 0;
  for (const Gpu& gpu : book.gpus) room += Ratio(gpu.Free(), gpu.device.Capacity());
  return room;
}

}  // namespace

void Packer::Learn(const Pod&) {}

double Packer::GpuCost(const NodeBook&, const Pod& pod, const Pick& pick) {
  const double new_group = pick.gpu == nullptr ? 1e-9 : 0;  // An idle reservation is ready sooner.
  const bool spread = pod.sharing->request.gpu_policy.value_or(policy_) == Policy::kSpread;
  return (spread ? -Leftover(pick) : Leftover(pick)) + new_group;
}

double Packer::NodeCost(const NodeBook& book, const Pod& pod, std::span<const Pick> picks) {
  const Policy policy = pod.scheduling ? pod.scheduling->node_policy.value_or(policy_) : policy_;
  const Resources& total = book.node->allocatable;
  const double room = FreeGpuRoom(book) + Ratio(total.cpu_milli - book.used.cpu_milli, total.cpu_milli) / 10;
  if (policy == Policy::kSpread) return -room;
  double leftover = 0;
  for (const Pick& pick : picks) leftover += Leftover(pick);
  return leftover + room / 1000;
}

}  // namespace allot
