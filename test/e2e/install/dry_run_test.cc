// `allot install --dry-run`, with no cluster: the same objects as Helm makes, and clear errors.

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ObjectsByName = std::map<std::string, nlohmann::json>;

Output DryRun(Command flags, std::string_view input = {}) {
  flags.insert(flags.begin(),
               {"env", "KUBECONFIG=/dev/null", BuildDirectory() / "allot", "install", "--dry-run"});
  return RunCommand(flags, input);
}

// The two quote the settings file differently, so it is compared parsed, and its checksum is checked apart.
ObjectsByName ComparableObjects(const Output& rendered) {
  EXPECT_THAT(rendered, Succeeds());
  ObjectsByName objects;
  for (const Document& document : ParseDocuments(rendered.out).value_or(std::vector<Document>())) {
    const nlohmann::json object = nlohmann::json::parse(document.json);
    const nlohmann::json& meta = object.at("metadata");
    objects[fmt::format("{}/{}/{}", object.value("kind", ""), meta.value("namespace", ""),
                        meta.value("name", ""))] = object;
  }
  std::set<std::string> checksums, settings;
  for (auto& [name, object] : objects) {
    if (!name.ends_with("/allot") && !name.ends_with("/allot-agent")) continue;
    if (name.starts_with("ConfigMap/")) {
      const std::string text = object["data"]["settings.yaml"];
      settings.insert(Sha256Hex(Trim(text)));
      object["data"]["settings.yaml"] = nlohmann::json::parse(ParseDocuments(text).value().at(0).json);
    } else if (name.starts_with("Deployment/") || name.starts_with("DaemonSet/")) {
      checksums.insert(
          std::exchange(object["spec"]["template"]["metadata"]["annotations"]["checksum/settings"], "")
              .get<std::string>());
    }
  }
  EXPECT_EQ(checksums, settings);
  EXPECT_EQ(checksums.size(), 1);
  return objects;
}

void ExpectSameObjects(ObjectsByName ours, ObjectsByName wanted) {
  EXPECT_GT(wanted.size(), 20);
  for (const auto& [name, object] : ours) wanted.try_emplace(name);
  for (const auto& [name, object] : wanted)
    EXPECT_EQ(nlohmann::json::diff(object, ours[name]).dump(), "[]") << name;
}

TEST(DryRunTest, MakesWhatHelmMakes) {
  const std::string file = R"(
resources: {limits: {cpu: 2}}
monitoring: {enabled: true, labels: {release: "1.0", note: "a: b # c"}}
settings: {reservation: {image: "registry.example.com:5000/reserve@sha256:0a"}})";
  const std::vector<Command> cases{
      {},
      {"--set=image=registry.example.com/allot:2,replicas=3", "--set=settings.backend=hami"},
      {"--set=settings.scheduler=kai,settings.blockVisibleDevices=TRUE,kai.binderUser=system:serviceaccount:"
       "k:b"},
      {"--set=certManager.enabled=true", "--set=settings.tls.extraHosts={10.0.0.1,allot.example.com,::1}"},
      {"--set=settings.namespace=gpu,settings.reservation.namespace=held,settings.autoscaling.enabled=true",
       "--set=settings.reservation.priorityClassName=,settings.listen.webhook=:10250"},
      {"--set=settings.namespace=default", "--set=imagePullSecrets={one,two},priorityClassName=high"},
      {R"(--set=nodeSelector.kubernetes\.io/os=linux,tolerations[0].key=a\,b,tolerations[0].tolerationSeconds=0)",
       "--set=tolerations[1].operator=Exists", "--set-string=nodeSelector.gpu=true,nodeSelector.rack=7"},
      {"--set=resources.limits=null,kubeScheduler.resources=null,kubeScheduler.tag=v1.33.0,nodeSelector.id="
       "007"},
      {"--set=hostNetwork=true,openShift=true,settings.deviceInjection=nri,settings.reservation.headroom=512",
       "--set=kubeScheduler.featureGates.B=true,kubeScheduler.featureGates.A=false,kubeScheduler.extraArgs={-"
       "-v=4}"},
      {"--values=-", "--set=resources.limits.memory=2Gi"},
      {"--values=-", "--set=agent.enabled=true"},
      {"--set=agent.enabled=true,agent.nodeSelector.gpu=a,settings.agent.namespace=default,settings."
       "deviceInjection=nri"},
      {"--set=settings.queueSources={volcano}"},
      {"--set=settings.queueSources={allot,kai}"},
  };
  for (const Command& flags : cases) {
    SCOPED_TRACE(Join(flags, " "));
    Command helm{FindTool("helm"),
                 "template",
                 "allot",
                 SourceDirectory() / "config/chart",
                 "--namespace=default",
                 "--kube-version=1.34.3"};
    helm.insert(helm.end(), flags.begin(), flags.end());
    ExpectSameObjects(ComparableObjects(DryRun(flags, file)), ComparableObjects(RunCommand(helm, file)));
  }
}

TEST(DryRunTest, TakesSettingsAsTheOperatorDoes) {
  const Output bare =
      DryRun({"--image", "example.com/allot:2", "--set", "deviceInjection=cdi", "--set",
              "dra.drivers=a.example.com,b.example.com,gang.deadline=3m", "--set", "takeOverSchedulers="});
  const Output spelt = DryRun({"--values=-"}, R"(
image: example.com/allot:2
settings: {deviceInjection: cdi, dra: {drivers: [a.example.com, b.example.com]}, gang: {deadline: 3m}, takeOverSchedulers: []})");
  ExpectSameObjects(ComparableObjects(bare), ComparableObjects(spelt));
  EXPECT_THAT(bare.out, testing::HasSubstr("deviceInjection: cdi"));
}

TEST(DryRunTest, PrintsEachNamespaceBeforeWhatIsInIt) {
  std::set<std::string> namespaces{""};
  const std::vector<Document> documents =
      ParseDocuments(DryRun({"--set=autoscaling.enabled=true"}).out).value();
  for (const Document& document : documents) {
    const nlohmann::json object = nlohmann::json::parse(document.json);
    if (object["kind"] == "Namespace") namespaces.insert(object["metadata"].value("name", ""));
    EXPECT_THAT(namespaces, testing::Contains(object["metadata"].value("namespace", "")));
  }
  EXPECT_EQ(namespaces.size(), 4);
}

TEST(DryRunTest, NamesWhatIsWrongAndPrintsNothing) {
  const struct {
    std::string flag, error, input;
  } cases[] = {
      {"--set=settings.backnd=hami", R"(no value "settings.backnd"; did you mean settings.backend?)"},
      {"--set=backnd=hami", "did you mean settings.backend?"},
      {"--set=replcas=null", "did you mean replicas?"},
      {"--set=policy=tight",
       R"(settings.policy is "tight": it must be one of fragmentation, binpack, spread)"},
      {"--set=queueSources=", "it must be a list of at least 1"},
      {"--set=replicas=two", "it must be a whole number"},
      {"--set=replicas=-1", "it must be at least 0"},
      {"--set=hami.defaultCores=101", "it must be at most 100"},
      {"--set=cdi=maybe", "it must be true or false"},
      {"--set=image.tag=2", "it must be text"},
      {"--set=resources=small", "it must be a map"},
      {"--set=gang.deadline=120", R"(settings.gang.deadline is "120")"},
      {"--set=namespace=Allot", R"(settings.namespace is "Allot")"},
      {"--set=namespace=" + std::string(50'000, 'a'), "at most 1024 bytes"},
      {"--set=priorityClassName=x\nhostPID: true", "it must be one line"},
      {"--set=priorityClassName=a: b", "do not make valid YAML"},
      {"--set=lease.duration=1s", "of at least 2s"},
      {"--set=scheduler=kai,backend=hami", "with scheduler kai it must be reservation"},
      {"--set=reservation.namespace=allot-system", "two uses to the Namespace allot-system"},
      {"--set=replicas", "it must be KEY=VALUE"},
      {"--set==1", "it must be KEY=VALUE"},
      {"--set=tolerations[-1].key=a", "an index is a number"},
      {"--set=imagePullSecrets={a", "closing brace"},
      {"--set=nodeSelector.a=\xFF", "not UTF-8"},
      {"--image=allot 2", R"(image is "allot 2")"},
      {"--values=/no/such.yaml", "/no/such.yaml"},
      {"--values=-", "line 2: duplicate key", "replicas: 1\nreplicas: 2"},
      {"--values=-", R"(written as "key: value")", "replicas=1"},
  };
  for (const auto& c : cases) {
    const Output output = DryRun({c.flag}, c.input);
    EXPECT_THAT(output, FailsWith(c.error)) << c.flag.substr(0, 80);
    EXPECT_EQ(output.exit_code, 2);
    EXPECT_EQ(output.out, "");
  }
}

}  // namespace
}  // namespace allot::test
