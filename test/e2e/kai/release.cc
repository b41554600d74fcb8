#include "test/e2e/kai/release.h"

#include "operator/base/json.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/support/builders.h"

namespace allot::test {

AllotRelease::AllotRelease(const LocalCluster& cluster) : cluster_(cluster) {
  for (const char* plural : {"mutatingwebhookconfigurations", "validatingwebhookconfigurations",
                             "validatingadmissionpolicybindings"}) {
    const std::string collection = fmt::format("/apis/admissionregistration.k8s.io/v1/{}", plural);
    const JsonDocument list(Checked(cluster_.api().Call({.path = collection})));
    for (const JsonView item : list["items"].Items()) {
      hooks_.push_back(
          {collection, item["metadata"]["name"].Str(),
           MergeJson(item.Dump(),
                     R"({"metadata":{"uid":null,"resourceVersion":null,"managedFields":null}})")});
    }
  }
}

void AllotRelease::Uninstall() const {
  for (const Hook& hook : hooks_) Checked(cluster_.api().Call({"DELETE", hook.collection + "/" + hook.name}));
  cluster_.Operator().Stop(10s);
}

void AllotRelease::Install() const {
  for (const Hook& hook : hooks_) Checked(cluster_.api().Call({"POST", hook.collection, hook.json}));
  Checked(cluster_.RestartOperator());
}

}  // namespace allot::test
