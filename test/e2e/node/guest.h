#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

struct GuestSpec {
  std::string name;     // The node's.
  std::string address;  // In 10.0.2.0/24, the network that QEMU gives each guest to itself.
  std::string labels;   // These two as for the kubelet's flags.
  std::string taints;
  std::vector<std::filesystem::path> images;  // Archives, which it loads in this order as it runs.
  std::filesystem::path overlay;              // Copied over the root file system, if given.
};

// A node in QEMU, emulated in software. It can reach the cluster's API server and nothing else, and is
// reached through one port of 127.0.0.1. It ends with the cluster. Thread-safe.
class Guest {
 public:
  // Where guests find the API server, on port 443.
  static constexpr std::string_view kApiAddress = "10.0.2.100";

  // Makes the disk and powers the guest on, without waiting for it.
  [[nodiscard]] static Result<Guest> Boot(const LocalCluster& cluster, GuestSpec spec, int port);

  // Runs one line of shell as root. Both of its streams are in `out`.
  [[nodiscard]] Output Run(std::string_view line) const;
  // Until the guest has loaded this one of its images, and those before it.
  [[nodiscard]] Result<> AwaitImage(const std::filesystem::path& archive) const;
  // A TCP connection that the guest makes. Null while the guest is down.
  [[nodiscard]] std::unique_ptr<Socket> Dial(std::string_view address, std::string_view port) const;
  // The ends of the console's and the services' logs.
  [[nodiscard]] std::string LogTails() const;

  [[nodiscard]] const std::string& name() const { return spec_.name; }
  [[nodiscard]] const std::string& address() const { return spec_.address; }
  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] bool powered() const { return qemu_.pid().has_value(); }

 private:
  Guest(GuestSpec spec, int port, Daemon qemu)
      : spec_(std::move(spec)), port_(port), qemu_(std::move(qemu)) {}

  GuestSpec spec_;
  int port_;
  Daemon qemu_;
};

// What hack/node-setup made.
[[nodiscard]] std::filesystem::path NodeTools();

}  // namespace allot::test
