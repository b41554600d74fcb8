#include "operator/install/installer.h"

#include <algorithm>
#include <optional>
#include <set>
#include <thread>

#include "operator/base/text.h"
#include "operator/install/schema.h"
#include "operator/install/values.h"

namespace allot::install {
namespace {

// The user's values are noted on an object that every installation has, whatever its namespaces are.
const ObjectId kValuesHolder{"rbac.authorization.k8s.io/v1", "ClusterRole", "", "allot"};
const std::string kValuesAnnotation = "allot.gpu/values";
const ObjectId kQueueDefinition{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "",
                                "queues.allot.gpu"};
constexpr Duration kLongestDeletion = 2min;
constexpr std::string_view kFieldManager = "allot-install";
// The chart gives this label to all that it makes, but for the CRDs.
constexpr std::string_view kPartOfAllot = "app.kubernetes.io/part-of=allot";
const std::string kHelmReleaseAnnotation = "meta.helm.sh/release-name";

struct Change {
  Json wanted;
  Json present;  // Null if it is new.
};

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

bool IsPartOfAllot(const Json& object) {
  return Dig(object, "metadata", "labels", "app.kubernetes.io/part-of") == "allot";
}

// Whether it outlives an uninstall.
bool IsKept(const Json& object) { return AnnotationOf(object, "helm.sh/resource-policy") == "keep"; }

// Whether `allot install` made it, or `kubectl apply` did from Allot's manifests. The label alone does not
// say: users copy it.
bool IsInstalled(const Json& object) {
  if (EntryOf(object, kFieldManager)) return true;
  if (!KubectlEntryOf(object)) return false;
  const ObjectId id = ObjectId::Of(object);
  if (id.kind == "CustomResourceDefinition") return IsKept(object);
  return IsPartOfAllot(object) && (IsKept(object) || id.name == "allot" || id.name.starts_with("allot-"));
}

// A JSON patch that makes the fields that kubectl applied ours, so that applying drops those that the chart
// no longer has. Empty if there is no need.
Json TakeOverFromKubectl(const Json& object) {
  const auto index = KubectlEntryOf(object);
  if (!index || EntryOf(object, kFieldManager)) return Json::array();
  const std::string entry = fmt::format("/metadata/managedFields/{}/", *index);
  const Json& manager = object["metadata"]["managedFields"][*index]["manager"];
  return {{{"op", "test"}, {"path", entry + "manager"}, {"value", manager}},
          {{"op", "replace"}, {"path", entry + "manager"}, {"value", kFieldManager}},
          {{"op", "replace"}, {"path", entry + "operation"}, {"value", "Apply"}}};
}

bool IsBeingDeleted(const Json& object) { return !Dig(object, "metadata", "deletionTimestamp").is_null(); }

bool MayReplace(const Json& object) {
  if (IsKept(object) || ObjectId::Of(object) == kQueueDefinition) return true;
  return IsPartOfAllot(object) && AnnotationOf(object, kHelmReleaseAnnotation).empty();
}

// Controllers write the status all the time, which leaves the generation alone.
const Json& RevisionOf(const Json& object) {
  const Json& generation = Dig(object, "metadata", "generation");
  return generation.is_null() ? Dig(object, "metadata", "resourceVersion") : generation;
}

// All that an uninstall would remove, in the order of kKinds.
Result<std::vector<Json>> FindInstalled(ObjectClient& client, std::string_view helm_verb) {
  std::vector<Json> installed;
  for (const Kind& kind : kKinds) {
    const Result<std::vector<Json>> objects = client.List(kind, kPartOfAllot);
    if (!objects) return Fail(objects);
    for (const Json& object : *objects) {
      if (IsKept(object) || IsBeingDeleted(object)) continue;
      const std::string release = AnnotationOf(object, kHelmReleaseAnnotation);
      if (!release.empty() && ObjectId::Of(object) == kValuesHolder) {
        return Fail("Helm manages this Allot, so nothing was changed. Use: helm {} {} --namespace {}{}",
                    helm_verb, release, AnnotationOf(object, "meta.helm.sh/release-namespace"),
                    helm_verb == "upgrade" ? " CHART" : "");
      }
      if (release.empty() && IsInstalled(object)) installed.push_back(object);
    }
  }
  return installed;
}

// The plain manifests note no values, but their users have had to choose an image.
Result<Json> ReadRunningImage(ObjectClient& client, const std::vector<Json>& installed) {
  for (const Json& object : installed) {
    const ObjectId id = ObjectId::Of(object);
    if (id.kind != "Deployment" || id.name != "allot") continue;
    return client.Get(id).map([](const Json& deployment) {
      Json values = Json::object();
      for (const Json& container : Dig(deployment, "spec", "template", "spec", "containers")) {
        if (Dig(container, "name") == "allot") values["image"] = Dig(container, "image");
      }
      return values;
    });
  }
  return Json::object();
}

Result<Json> ReadEarlierValues(ObjectClient& client, const std::vector<Json>& installed) {
  const auto holder = std::ranges::find(installed, kValuesHolder, ObjectId::Of);
  const std::string noted = holder == installed.end() ? "" : AnnotationOf(*holder, kValuesAnnotation);
  const Result<Json> values = noted.empty() ? ReadRunningImage(client, installed) : ParseValues(noted);
  if (!values) return Fail("cannot read the last install's values: {}", values.error());
  if (const Result<> usable = Schema::OfChart().Check(*values); !usable)
    return Fail("give --reset-values, since those of the last install are unusable: {}", usable.error());
  return *values;
}

Result<Target> DescribeTarget(ObjectClient& client) {
  const Result<std::string> version = client.Version();
  if (!version) return Fail(version);
  const Result<Json> queues = client.Get(kQueueDefinition);
  if (!queues) return Fail(queues);
  Target target{.version = *version};
  target.serves = [&client](const std::string& api_version) { return client.Serves(api_version); };
  // The chart knows its own objects by Helm's annotation. What an uninstalled release kept is its own too.
  target.lookup = [&client, former = AnnotationOf(*queues, kHelmReleaseAnnotation)](const ObjectId& id) {
    return client.Get(id).map([&former](Json object) {
      const bool inherited = !former.empty() && AnnotationOf(object, kHelmReleaseAnnotation) == former;
      if (inherited || IsInstalled(object))
        object["metadata"]["annotations"][kHelmReleaseAnnotation] = kReleaseName;
      return object;
    });
  };
  return target;
}

// After an uninstall, the namespace takes a while to go.
Result<Json> ReadOnceSettled(ObjectClient& client, const ObjectId& id, const Narrator& say) {
  constexpr Duration kInterval = 500ms;
  for (Duration waited{}; waited < kLongestDeletion; waited += kInterval) {
    Result<Json> object = client.Get(id);
    if (!object || !IsBeingDeleted(*object)) return object;
    if (waited == Duration{}) say(fmt::format("Waiting for the old {} to go...", id.Text()));
    std::this_thread::sleep_for(kInterval);
  }
  return Fail("{} is still being deleted, so nothing was changed; see what its finalizers wait for",
              id.Text());
}

Result<std::vector<Change>> Plan(ObjectClient& client, const Release& release, const Json& chosen,
                                 const Narrator& say) {
  std::vector<Change> changes;
  for (const Manifest& manifest : release.manifests) {
    const ObjectId id = ObjectId::Of(manifest.object);
    const Result<Json> present = ReadOnceSettled(client, id, say);
    if (!present) return Fail(present);
    if (!present->is_null() && !MayReplace(*present))
      return Fail("{} exists and is not Allot's to change, so nothing was changed", id.Text());
    changes.push_back({manifest.object, *present});
    if (id == kValuesHolder)
      changes.back().wanted["metadata"]["annotations"][kValuesAnnotation] = chosen.dump();
  }
  return changes;
}

// A dry run makes no namespace, so what belongs in a new one is tried in `default`.
Result<> Rehearse(ObjectClient& client, const std::vector<Change>& changes) {
  std::set<std::string> new_namespaces;
  for (const Change& change : changes) {
    const ObjectId id = ObjectId::Of(change.wanted);
    if (id.kind == "Namespace" && change.present.is_null()) new_namespaces.insert(id.name);
    Json trial = change.wanted;
    if (new_namespaces.contains(id.ns)) trial["metadata"]["namespace"] = "default";
    // Until they are taken over, only kubectl can drop kubectl's fields.
    const std::string_view manager = TakeOverFromKubectl(change.present).empty() ? kFieldManager : "kubectl";
    if (const Result<Json> tried = client.Apply(trial, manager, /*dry_run=*/true); !tried) return Fail(tried);
  }
  return {};
}

Result<> Carry(ObjectClient& client, const std::vector<Change>& changes, const Narrator& say) {
  int unchanged = 0;
  for (const auto& [wanted, present] : changes) {
    const ObjectId id = ObjectId::Of(wanted);
    if (const Json patch = TakeOverFromKubectl(present); !patch.empty()) {
      if (Result<> taken = client.Patch(id, patch); !taken) return taken;
    }
    const Result<Json> applied = client.Apply(wanted, kFieldManager, /*dry_run=*/false);
    if (!applied) return Fail(applied);
    if (RevisionOf(*applied) == RevisionOf(present)) {
      ++unchanged;
    } else {
      say(fmt::format("{}  {}", present.is_null() ? "created" : "updated", id.Text()));
    }
  }
  if (unchanged > 0) say(fmt::format("{} of {} objects needed no change", unchanged, changes.size()));
  return {};
}

Result<> Remove(ObjectClient& client, const std::vector<Json>& objects, const Narrator& say) {
  for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
    if (Result<> deleted = client.Delete(*object); !deleted) return deleted;
    say("deleted  " + ObjectId::Of(*object).Text());
  }
  return {};
}

}  // namespace

Result<> Install(ObjectClient& client, const Json& values, EarlierValues earlier, const Narrator& say) {
  const Result<Target> target = DescribeTarget(client);
  if (!target) return Fail(target);
  Result<std::vector<Json>> obsolete = FindInstalled(client, "upgrade");
  if (!obsolete) return Fail(obsolete);
  const Result<Json> kept =
      earlier == EarlierValues::kKeep ? ReadEarlierValues(client, *obsolete) : Json::object();
  if (!kept) return Fail(kept);
  const Json chosen = ChooseValues(values, *kept);
  if (!kept->empty())
    say("Values, with those of the last install (--reset-values drops them): " + chosen.dump());

  const Result<Release> release = RenderChart(WithDefaults(chosen), *target);
  if (!release) return Fail(release);
  for (const Manifest& manifest : release->manifests) {
    std::erase_if(*obsolete,
                  [&](const Json& old) { return ObjectId::Of(old) == ObjectId::Of(manifest.object); });
  }
  const Result<std::vector<Change>> changes = Plan(client, *release, chosen, say);
  if (!changes) return Fail(changes);
  if (const Result<> accepted = Rehearse(client, *changes); !accepted)
    return Fail("{}. Nothing was changed", accepted.error());
  const Result<> done = Carry(client, *changes, say).and_then([&] { return Remove(client, *obsolete, say); });
  if (!done) return Fail("{}. Run the command again to finish", done.error());

  say("");
  for (const std::string_view line : Split(Trim(release->notes), '\n')) say(std::string(line));
  if (const Json image = WithDefaults(Json::object()).at("image"); chosen.value("image", image) == image) {
    say("");
    say(fmt::format("The image {} is not published. Unless the nodes have it, run this again with --image.",
                    StringOf(image)));
  }
  return {};
}

Result<> Uninstall(ObjectClient& client, const Narrator& say) {
  const Result<std::vector<Json>> installed = FindInstalled(client, "uninstall");
  if (!installed) return Fail(installed);
  if (installed->empty()) {
    say("Allot is not installed.");
    return {};
  }
  const Result<std::vector<Json>> reservations = client.List({"v1", "Pod"}, "app=kai-resource-reservation");
  if (!reservations) return Fail(reservations);
  if (const Result<> removed = Remove(client, *installed, say); !removed)
    return Fail("{}. Run the command again to finish", removed.error());
  say("");
  say("Allot is uninstalled. The CRDs, your Queues and the reservations' namespace are kept.");
  if (!reservations->empty()) {
    say(fmt::format(
        "GPUs still shared: {}. Their pods keep running, but nothing will release the reservations.",
        reservations->size()));
    say(fmt::format("Delete the namespace {} once those pods have ended.",
                    ObjectId::Of(reservations->front()).ns));
  }
  return {};
}

}  // namespace allot::install
