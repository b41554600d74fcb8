#pragma once

#include "test/e2e/inspect/fixtures.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// Writes a kubeconfig for a ServiceAccount, whose context has that namespace, and gives its path.
inline std::string KubeconfigOf(const LocalCluster& cluster, const std::string& ns,
                                const std::string& account) {
  const std::string path = cluster.dir() / fmt::format("{}-{}.kubeconfig", ns, account);
  WriteFile(path,
            fmt::format(R"(current-context: own
clusters: [{{name: local, cluster: {{server: "{}", certificate-authority: "{}"}}}}]
users: [{{name: own, user: {{token: "{}"}}}}]
contexts: [{{name: own, context: {{cluster: local, user: own, namespace: {}}}}}]
)",
                        cluster.api().Url(), cluster.api().ca_file, Checked(cluster.Token(ns, account)), ns));
  return path;
}

// Someone who may read the pods and events of one namespace, and nothing else.
class Developer {
 public:
  Developer(const LocalCluster& cluster, const std::string& ns) {
    Checked(cluster.Kubectl({"create", "-n", ns, "serviceaccount", "dev"}));
    Checked(cluster.Kubectl(
        {"create", "-n", ns, "role", "dev", "--verb=get,list,watch", "--resource=pods,events"}));
    Checked(cluster.Kubectl(
        {"create", "-n", ns, "rolebinding", "dev", "--role=dev", "--serviceaccount=" + ns + ":dev"}));
    kubeconfig_ = KubeconfigOf(cluster, ns, "dev");
  }

  [[nodiscard]] Command AllotCommand(Command arguments) const {
    arguments.insert(arguments.begin(), {AllotProgram(), "--kubeconfig", kubeconfig_});
    return arguments;
  }
  [[nodiscard]] Output Allot(Command arguments) const {
    return RunCommand(AllotCommand(std::move(arguments)));
  }
  [[nodiscard]] std::string Kubectl(Command arguments) const {
    arguments.insert(arguments.begin(), {FindTool("kubectl"), "--kubeconfig", kubeconfig_, "--cache-dir",
                                         kubeconfig_ + ".cache"});
    return Checked(RunCommand(arguments));
  }

  // What the command prints once that has the text, or else when patience ends.
  [[nodiscard]] std::string Awaits(const Command& arguments, std::string_view text) const {
    Output output;
    Eventually([&] { return (output = Allot(arguments)).out.find(text) != std::string::npos; });
    return output.out + output.err;
  }

 private:
  std::string kubeconfig_;
};

}  // namespace allot::test
