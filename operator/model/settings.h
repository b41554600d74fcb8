#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/time.h"
#include "operator/model/backend.h"
#include "operator/model/injection.h"
#include "operator/model/origin.h"

namespace allot {

// The second name of Allot's kube-scheduler, under which it allocates no ResourceClaim.
inline constexpr std::string_view kShareProfile = "allot-shares";

// Everything an administrator can set, with its default. The settings file spells the same names in
// camelCase, and nests them the same way.
struct Settings {
  enum class Scheduler { kAllot, kKai };
  Scheduler scheduler = Scheduler::kAllot;
  // Sharing pods that name one of these are moved to the scheduler above. Others are left alone.
  std::vector<std::string> take_over_schedulers{"default-scheduler", "kai-scheduler", "volcano",
                                                "hami-scheduler"};
  // Whose Queue objects count. Naming another scheduler tells Allot to do all of that one's work.
  std::vector<Origin> queue_sources{Origin::kAllot};
  std::string ns = "allot-system";             // `namespace` in the file.
  std::optional<Backend> backend = Backend();  // Unset for `auto`.
  Policy policy = Policy::kFragmentation;
  bool pod_group_device_spread = false;
  std::string runtime_class_name = "nvidia";  // Empty for none.
  std::optional<Injection> device_injection;  // Unset for `auto`.
  bool cdi = false;                           // Stands for kCdi where the above is unset.
  bool tolerate_gpu_taint = true;
  bool memory_limit_variable = false;
  bool block_visible_devices = false;
  bool enforce = false;  // Unless a namespace says otherwise.
  enum class Overuse { kReport, kEvict };
  Overuse overuse = Overuse::kReport;
  Duration starvation_after = 5min;   // Before room is kept for a waiting pod or gang.
  bool backfill = true;               // That room is lent out.
  Duration max_grace_period = 10min;  // For a pod that is evicted to make room.

  struct {
    std::string ns = "kai-resource-reservation";  // `namespace` in the file.
    std::string service_account = "allot-reservation";
    std::string image = "allot:0.1.0";
    std::vector<std::string> image_pull_secrets;
    std::string priority_class_name = "allot-reservation";
    std::string runtime_class_name = "nvidia";
    int user = 10000;               // Zero leaves it to the image, or to OpenShift.
    Duration timeout = 40s;         // For a new reservation to report its GPU.
    Duration lost_deadline = 5min;  // For a lost one to be replaced. Zero for none.
    std::int64_t memory_mib = 128;  // Its request and limit.
    std::int64_t headroom_mib = 0;  // Of each GPU, kept back for the driver.
  } reservation;

  struct {
    bool trust_health = true;
  } vgpu;

  struct {
    int memory_factor = 1;
    bool multi_container = false;  // Plugins from v1.12 cannot start such pods.
  } volcano;

  struct {
    int memory_factor = 1;
    int default_memory = 0;
    int default_cores = 0;
  } hami;

  struct {
    std::vector<std::string> drivers{"gpu.nvidia.com", "gpu.amd.com", "gpu.intel.com"};
    std::vector<std::string> classes;  // For shares. Empty for those that the drivers install.
  } dra;

  struct {
    Duration deadline = 120s;  // For a partly bound gang to become whole.
  } gang;

  struct {
    bool enabled = false;  // Moves are made for waiting pods, unasked.
    Duration after = 30s;  // How long one must have waited.
    int moves_per_hour = 60;
  } defrag;

  struct {
    Duration half_life{};  // Of past use. Zero for none to count.
  } fair_share;

  // Every pod that asks for a GPU is moved to Allot's scheduler, whichever it names.
  struct {
    bool enabled = false;
    // NVIDIA's GPU Operator tests each node with a pod that names it.
    std::vector<std::string> except_namespaces{"kube-system", "gpu-operator", "nvidia-gpu-operator"};
  } all_gpu_pods;

  struct {
    bool enabled = false;
    std::string ns = "allot-placeholders";  // `namespace` in the file.
  } autoscaling;

  struct {
    std::string ns = "allot-agent";  // `namespace` in the file.
    std::string listen = ":9445";
    Duration interval = 5s;         // Between measurements.
    Duration quiet_period = 10min;  // With no error, before a GPU is opened again.
  } agent;

  struct {
    Duration duration = 15s;
  } lease;

  struct {
    std::string webhook = ":9443";   // TLS: admission and /metrics.
    std::string extender = ":9444";  // Mutual TLS.
    std::string health = ":8081";    // Plain: /healthz and /readyz.
    std::string advertise;           // The host at which other replicas reach this one; else $POD_IP.
    Duration drain_delay = 2s;       // Unready but serving, so that endpoints move first.
  } listen;

  struct {
    bool external = false;  // cert-manager fills the secrets and caBundle.
    std::vector<std::string> extra_hosts;
    Duration lifetime = 90 * 24 * 60min;
  } tls;

  struct {
    std::string level = "info";
    std::string format = "json";
  } log;

  [[nodiscard]] std::string_view SchedulerName() const {
    return scheduler == Scheduler::kKai ? "kai-scheduler" : "allot";
  }
  [[nodiscard]] bool IsOurs(std::string_view name) const {
    return name == SchedulerName() || (scheduler == Scheduler::kAllot && name == kShareProfile);
  }
  [[nodiscard]] bool Reads(Origin origin) const { return std::ranges::count(queue_sources, origin) > 0; }
  // The scheduler of that name, if Allot replaces it.
  [[nodiscard]] const Predecessor* Replaced(std::string_view name) const {
    const auto found = std::ranges::find(kPredecessors, name, &Predecessor::scheduler);
    return found != kPredecessors.end() && Reads((*found)->origin) ? *found : nullptr;
  }
  [[nodiscard]] bool ReplacesAny() const { return Reads(Origin::kKai) || Reads(Origin::kVolcano); }
  // `followed` is what the GPU Operator's ClusterPolicy calls for, if there is one.
  [[nodiscard]] Injection InjectionUnder(std::optional<Injection> followed) const {
    return device_injection.value_or(cdi ? Injection::kCdi : followed.value_or(Injection::kUuid));
  }
};

}  // namespace allot
