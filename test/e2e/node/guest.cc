#include "test/e2e/node/guest.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

namespace fs = std::filesystem;

constexpr int kAgentPort = 7000;  // See guest/etc/inittab.

// The administrator's token, acting as the user, who is then authorised as on any cluster.
// `as` are further fields of the user.
std::string Kubeconfig(const LoopbackServer& api, std::string_view as) {
  return fmt::format(R"(apiVersion: v1
kind: Config
current-context: node
contexts: [{{name: node, context: {{cluster: node, user: node}}}}]
clusters:
  - name: node
    cluster: {{server: "https://{}", tls-server-name: kubernetes, certificate-authority-data: "{}"}}
users: [{{name: node, user: {{token: "{}", {}}}}}]
)",
                     Guest::kApiAddress, Base64Encode(ReadFile(api.ca_file)), api.token, as);
}

Result<> MakeDisk(const LoopbackServer& api, const GuestSpec& spec, const fs::path& disk) {
  const fs::path root = disk.string() + ".root";
  WriteFile(root / "etc/kubernetes/kubelet.kubeconfig",
            Kubeconfig(api, fmt::format(R"(as: "system:node:{}", as-groups: ["system:nodes"])", spec.name)));
  WriteFile(root / "etc/kubernetes/dra-plugin.kubeconfig", Kubeconfig(api, ""));
  WriteFile(root / "etc/kubernetes/kube-proxy.kubeconfig",
            Kubeconfig(api, R"(as: "system:kube-proxy", as-groups: ["system:authenticated"])"));
  // Any certificate will do for a kubelet, and one that is emulated takes long to make its own.
  WriteFile(root / "etc/kubernetes/serving.crt", ReadFile(api.ca_file));
  WriteFile(root / "etc/kubernetes/serving.key", ReadFile(fs::path(api.ca_file).replace_extension("key")));
  for (const char* folder : {"dev", "images", "proc", "run", "sys", "tmp"})
    fs::create_directory(root / folder);

  std::vector<Command> steps;
  for (const fs::path& layer :
       {NodeTools() / "root", SourceDirectory() / "test/e2e/node/guest", spec.overlay}) {
    if (!layer.empty()) steps.push_back({"cp", "--archive", "--remove-destination", layer / ".", root});
  }
  for (std::size_t i = 0; i < spec.images.size(); ++i)
    steps.push_back({"cp", spec.images[i], root / fmt::format("images/{}.tar", i)});
  steps.push_back({"/sbin/mkfs.ext4", "-q", "-d", root, disk, "4G"});
  for (const Command& step : steps) {
    if (const Output done = RunCommand(step); !done.ok())
      return Fail("no disk for {}: {}", spec.name, done.err);
  }
  fs::remove_all(root);
  return {};
}

}  // namespace

fs::path NodeTools() { return SourceDirectory() / ".tools/node"; }

Result<Guest> Guest::Boot(const LocalCluster& cluster, GuestSpec spec, int port) {
  const fs::path disk = cluster.dir() / "state" / (spec.name + ".disk");
  if (const Result<> made = MakeDisk(cluster.api(), spec, disk); !made) return Fail(made);

  // Fixed addresses let QEMU reuse the code that it has translated. A busy host upsets the checks on timers.
  const std::string kernel_arguments = fmt::format(
      "console=ttyS0 quiet panic=-1 mitigations=off norandmaps no_timer_check tsc=reliable nosoftlockup "
      "cryptomgr.notests init_on_alloc=0 highres=off "
      "NODE={} ADDRESS={} LABELS={} TAINTS={}",
      spec.name, spec.address, spec.labels, spec.taints);
  // Only the `cmd` form of guestfwd takes more than one connection.
  const std::string network = fmt::format(
      "user,model=virtio-net-pci,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{}-{}:{},"
      "guestfwd=tcp:{}:443-cmd:'{}' nc 127.0.0.1 {}",
      port, spec.address, kAgentPort, kApiAddress, (NodeTools() / "root/bin/busybox").string(),
      cluster.api().port);
  // clang-format off
  const Command command{
      "qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-m", "2G",
      "-nodefaults", "-display", "none", "-serial", "stdio", "-nic", network,
      "-kernel", NodeTools() / "root/boot/vmlinuz", "-initrd", NodeTools() / "root/boot/initrd",
      "-append", kernel_arguments, "-drive", "if=virtio,format=raw,cache=unsafe,file=" + disk.string()};
  // clang-format on
  const Daemon qemu(cluster.dir(), spec.name);
  return qemu.Start(command).map([&] { return Guest(std::move(spec), port, qemu); });
}

Output Guest::Run(std::string_view line) const {
  constexpr std::string_view kEnd = "\x1e";  // Between the output and the exit code.
  const auto agent = Socket::Dial(port_, {}, 300s);
  if (agent && agent->Write(fmt::format("({}) 2>&1 </dev/null; echo {}$?\n", line, kEnd))) {
    const auto out = agent->ReadThrough(kEnd);
    if (const auto code = agent->ReadThrough("\n"); out && code) {
      return {.exit_code = static_cast<int>(ParseInt(Trim(*code)).value_or(127)),
              .out = out->substr(0, out->size() - kEnd.size())};
    }
  }
  return {.exit_code = 127, .err = name() + " does not answer"};
}

Result<> Guest::AwaitImage(const fs::path& archive) const {
  const auto index = std::ranges::find(spec_.images, archive) - spec_.images.begin();
  if (Run(fmt::format("while [ -e /images/{}.tar ]; do sleep 1; done", index)).ok()) return {};
  return Fail("{} did not load {}", name(), archive.string());
}

std::unique_ptr<Socket> Guest::Dial(std::string_view address, std::string_view port) const {
  auto agent = Socket::Dial(port_);
  return agent && agent->Write(fmt::format("exec nc {} {}\n", address, port)) ? std::move(agent) : nullptr;
}

std::string Guest::LogTails() const {
  const Output tails = Run("tail -n 25 /var/log/*.log /var/log/gpu/*.log | cut -c -400");
  return qemu_.LogTail() + tails.out + tails.err;
}

}  // namespace allot::test
