#include "operator/install/installer.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "operator/base/text.h"
#include "operator/install/ownership.h"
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

}  // namespace

Result<> Installer::Install(const Json& values, EarlierValues earlier) {
  const Result<Target> target = DescribeTarget();
  if (!target) return Fail(target);
  Result<std::vector<Json>> obsolete = FindInstalled("upgrade");
  if (!obsolete) return Fail(obsolete);
  const Result<Json> kept = earlier == EarlierValues::kKeep ? ReadEarlierValues(*obsolete) : Json::object();
  if (!kept) return Fail(kept);
  const Json chosen = ChooseValues(values, *kept);
  if (!kept->empty())
    say_("Values, with those of the last install (--reset-values drops them): " + chosen.dump());

  const Result<Release> release = RenderChart(WithDefaults(chosen), *target);
  if (!release) return Fail(release);
  for (const Manifest& manifest : release->manifests) {
    std::erase_if(*obsolete,
                  [&](const Json& old) { return ObjectId::Of(old) == ObjectId::Of(manifest.object); });
  }
  const Result<std::vector<Change>> changes = Plan(*release, chosen);
  if (!changes) return Fail(changes);
  if (const Result<> accepted = Rehearse(*changes); !accepted)
    return Fail("{}. Nothing was changed", accepted.error());
  if (const Result<> done = Carry(*changes).and_then([&] { return Remove(*obsolete); }); !done)
    return Fail("{}. Run the command again to finish", done.error());

  say_("");
  for (const std::string_view line : Split(Trim(release->notes), '\n')) say_(std::string(line));
  if (const Json image = WithDefaults(Json::object()).at("image"); chosen.value("image", image) == image) {
    say_("");
    say_(fmt::format("The image {} is not published. Unless the nodes have it, run this again with --image.",
                     StringOf(image)));
  }
  return {};
}

Result<> Installer::Uninstall() {
  const Result<std::vector<Json>> installed = FindInstalled("uninstall");
  if (!installed) return Fail(installed);
  if (installed->empty()) {
    say_("Allot is not installed.");
    return {};
  }
  const Result<std::vector<Json>> reservations = client_.List({"v1", "Pod"}, "app=kai-resource-reservation");
  if (!reservations) return Fail(reservations);
  if (const Result<> removed = Remove(*installed); !removed)
    return Fail("{}. Run the command again to finish", removed.error());
  say_("");
  say_("Allot is uninstalled. The CRDs, your Queues and the reservations' namespace are kept.");
  if (!reservations->empty()) {
    say_(fmt::format(
        "GPUs still shared: {}. Their pods keep running, but nothing will release the reservations.",
        reservations->size()));
    say_(fmt::format("Delete the namespace {} once those pods have ended.",
                     ObjectId::Of(reservations->front()).ns));
  }
  return {};
}

// All that an uninstall would remove, in the order of kKinds.
Result<std::vector<Json>> Installer::FindInstalled(std::string_view helm_verb) {
  std::vector<Json> installed;
  for (const Kind& kind : kKinds) {
    const Result<std::vector<Json>> objects = client_.List(kind, kPartOfAllot);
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

Result<Json> Installer::ReadEarlierValues(const std::vector<Json>& installed) {
  const auto holder = std::ranges::find(installed, kValuesHolder, ObjectId::Of);
  const std::string noted = holder == installed.end() ? "" : AnnotationOf(*holder, kValuesAnnotation);
  const Result<Json> values = noted.empty() ? ReadRunningImage(installed) : ParseValues(noted);
  if (!values) return Fail("cannot read the last install's values: {}", values.error());
  if (const Result<> usable = Schema::OfChart().Check(*values); !usable)
    return Fail("give --reset-values, since those of the last install are unusable: {}", usable.error());
  return *values;
}

// The plain manifests note no values, but their users have had to choose an image.
Result<Json> Installer::ReadRunningImage(const std::vector<Json>& installed) {
  for (const Json& object : installed) {
    const ObjectId id = ObjectId::Of(object);
    if (id.kind != "Deployment" || id.name != "allot") continue;
    return client_.Get(id).map([](const Json& deployment) {
      Json values = Json::object();
      for (const Json& container : Dig(deployment, "spec", "template", "spec", "containers")) {
        if (Dig(container, "name") == "allot") values["image"] = Dig(container, "image");
      }
      return values;
    });
  }
  return Json::object();
}

Result<Target> Installer::DescribeTarget() {
  const Result<std::string> version = client_.Version();
  if (!version) return Fail(version);
  const Result<Json> queues = client_.Get(kQueueDefinition);
  if (!queues) return Fail(queues);
  Target target{.version = *version};
  target.serves = [this](const std::string& name) {
    const std::size_t slash = name.rfind('/');
    const bool has_kind = slash != std::string::npos && std::isupper(name[slash + 1]) != 0;
    return has_kind ? client_.Serves(name.substr(0, slash), name.substr(slash + 1))
                    : client_.Serves(name, "");
  };
  // The chart knows its own objects by Helm's annotation. What an uninstalled release kept is its own too.
  target.lookup = [this, former = AnnotationOf(*queues, kHelmReleaseAnnotation)](const ObjectId& id) {
    return client_.Get(id).map([&former](Json object) {
      const bool inherited = !former.empty() && AnnotationOf(object, kHelmReleaseAnnotation) == former;
      if (inherited || IsInstalled(object))
        object["metadata"]["annotations"][kHelmReleaseAnnotation] = kReleaseName;
      return object;
    });
  };
  return target;
}

Result<std::vector<Installer::Change>> Installer::Plan(const Release& release, const Json& chosen) {
  std::vector<Change> changes;
  for (const Manifest& manifest : release.manifests) {
    const ObjectId id = ObjectId::Of(manifest.object);
    const Result<Json> present = ReadOnceSettled(id);
    if (!present) return Fail(present);
    if (!present->is_null() && !MayReplace(*present))
      return Fail("{} exists and is not Allot's to change, so nothing was changed", id.Text());
    changes.push_back({manifest.object, *present});
    if (id == kValuesHolder)
      changes.back().wanted["metadata"]["annotations"][kValuesAnnotation] = chosen.dump();
  }
  return changes;
}

// After an uninstall, the namespace takes a while to go.
Result<Json> Installer::ReadOnceSettled(const ObjectId& id) {
  constexpr Duration kInterval = 500ms;
  for (Duration waited{}; waited < kLongestDeletion; waited += kInterval) {
    Result<Json> object = client_.Get(id);
    if (!object || !IsBeingDeleted(*object)) return object;
    if (waited == Duration{}) say_(fmt::format("Waiting for the old {} to go...", id.Text()));
    client_.Pause(kInterval);
  }
  return Fail("{} is still being deleted, so nothing was changed; see what its finalizers wait for",
              id.Text());
}

// A dry run makes no namespace, so what belongs in a new one is tried in `default`.
Result<> Installer::Rehearse(const std::vector<Change>& changes) {
  std::set<std::string> new_namespaces;
  for (const Change& change : changes) {
    const ObjectId id = ObjectId::Of(change.wanted);
    if (id.kind == "Namespace" && change.present.is_null()) new_namespaces.insert(id.name);
    Json trial = change.wanted;
    if (new_namespaces.contains(id.ns)) trial["metadata"]["namespace"] = "default";
    // Until they are taken over, only kubectl can drop kubectl's fields.
    const std::string_view manager = TakeOverFromKubectl(change.present).empty() ? kFieldManager : "kubectl";
    if (Result<> tried = client_.TryApply(trial, manager); !tried) return tried;
  }
  return {};
}

Result<> Installer::Carry(const std::vector<Change>& changes) {
  int unchanged = 0;
  for (const auto& [wanted, present] : changes) {
    const ObjectId id = ObjectId::Of(wanted);
    if (const Json patch = TakeOverFromKubectl(present); !patch.empty()) {
      if (Result<> taken = client_.Patch(id, patch); !taken) return taken;
    }
    const Result<Json> applied = client_.Apply(wanted);
    if (!applied) return Fail(applied);
    if (RevisionOf(*applied) == RevisionOf(present)) {
      ++unchanged;
    } else {
      say_(fmt::format("{}  {}", present.is_null() ? "created" : "updated", id.Text()));
    }
  }
  if (unchanged > 0) say_(fmt::format("{} of {} objects needed no change", unchanged, changes.size()));
  return {};
}

Result<> Installer::Remove(const std::vector<Json>& objects) {
  for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
    if (Result<> deleted = client_.Delete(*object); !deleted) return deleted;
    say_("deleted  " + ObjectId::Of(*object).Text());
  }
  return {};
}

}  // namespace allot::install
