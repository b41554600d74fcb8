#include "operator/install/ownership.h"

#include <algorithm>
#include <optional>

#include "operator/install/object_client.h"

namespace allot::install {
namespace {

// The index of the manager's entry in managedFields.
std::optional<std::size_t> EntryOf(const Json& object, std::string_view manager) {
  const Json& entries = Dig(object, "metadata", "managedFields");
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (StringOf(Dig(entries[i], "manager")) == manager && !entries[i].contains("subresource")) return i;
  }
  return std::nullopt;
}

std::optional<std::size_t> KubectlEntryOf(const Json& object) {
  const auto client_side = EntryOf(object, "kubectl-client-side-apply");
  return client_side ? client_side : EntryOf(object, "kubectl");
}

}  // namespace

bool IsPartOfAllot(const Json& object) {
  return Dig(object, "metadata", "labels", "app.kubernetes.io/part-of") == "allot";
}

bool IsKept(const Json& object) { return AnnotationOf(object, "helm.sh/resource-policy") == "keep"; }

bool IsInstalled(const Json& object) {
  if (EntryOf(object, kFieldManager)) return true;
  if (!KubectlEntryOf(object)) return false;
  const ObjectId id = ObjectId::Of(object);
  if (id.kind == "CustomResourceDefinition") return IsKept(object);
  return IsPartOfAllot(object) && (IsKept(object) || id.name == "allot" || id.name.starts_with("allot-"));
}

Json TakeOverFromKubectl(const Json& object) {
  const auto index = KubectlEntryOf(object);
  if (!index || EntryOf(object, kFieldManager)) return Json::array();
  const std::string entry = fmt::format("/metadata/managedFields/{}/", *index);
  const Json& manager = object["metadata"]["managedFields"][*index]["manager"];
  return {{{"op", "test"}, {"path", entry + "manager"}, {"value", manager}},
          {{"op", "replace"}, {"path", entry + "manager"}, {"value", kFieldManager}},
          {{"op", "replace"}, {"path", entry + "operation"}, {"value", "Apply"}}};
}

}  // namespace allot::install
