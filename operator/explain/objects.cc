#include "operator/explain/objects.h"

#include "operator/base/text.h"

namespace allot::inspect {

SeenPod SeePod(JsonView object, const Settings& settings) {
  const JsonView spec = object["spec"];
  SeenPod seen{.pod = std::make_shared<const Pod>(ReadPod(object, settings, Schedulers::kAll)),
               .scheduler = spec["schedulerName"] ? spec["schedulerName"].Str() : "default-scheduler"};
  seen.meta = seen.pod->meta;
  for (const JsonView owner : object["metadata"]["ownerReferences"].Items())
    seen.owners.push_back(Lower(KeyOf(owner["kind"].View(), owner["name"].View())));
  if (seen.pod->bound()) return seen;
  seen.wishes = ReadNodeWishes(spec);
  for (const JsonView gate : spec["schedulingGates"].Items()) seen.gates.push_back(gate["name"].Str());
  for (const JsonView condition : object["status"]["conditions"].Items()) {
    if (condition["type"].View() != "PodScheduled") continue;
    // Its DRA plugin adds that to every refusal.
    const std::string_view message = condition["message"].View();
    seen.refusal = message.substr(0, message.find(" no new claims to deallocate"));
  }
  return seen;
}

SeenNode SeeNode(JsonView object, const Settings& settings) {
  return {ReadMeta(object), std::make_shared<const Node>(ReadNode(object, settings)),
          object["status"]["nodeInfo"]["osImage"].Str(),
          object["status"]["nodeInfo"]["containerRuntimeVersion"].Str()};
}

}  // namespace allot::inspect
