#pragma once

#include <map>
#include <string>
#include <vector>

#include "webhooks/admission/pod_rules.h"

// What admission will say of the pods that a manifest leads to, before there are any.
namespace allot {

struct ManifestRemark {
  enum class Kind {
    kRefusal,
    kSlip,    // It is admitted, and will not do what was probably meant.
    kCaveat,  // It does, as far as its backend can.
  };

  Kind kind = Kind::kSlip;
  std::string message;  // In the words that a bare pod gets.
  std::string path;     // Of the template. Empty if it is about the object itself.

  [[nodiscard]] std::string Text() const;
  bool operator==(const ManifestRemark&) const = default;
};

// How many pods can exist together in each group, by its key.
using GroupSizes = std::map<std::string, std::int64_t>;
void CountGroups(JsonView object, std::string_view ns, GroupSizes& sizes);

// Of a pod, or a kind that ReadPodTemplates knows. `sizes` must have counted it.
[[nodiscard]] std::vector<ManifestRemark> RemarksOnWorkload(JsonView object, std::string_view ns,
                                                            const GroupSizes& sizes,
                                                            const Surroundings& surroundings,
                                                            const Settings& settings);

// Of the defaults that it gives. With null `queues`, any queue is taken to exist.
[[nodiscard]] std::vector<ManifestRemark> RemarksOnNamespace(JsonView object, const KnownQueues* queues,
                                                             const Settings& settings);

}  // namespace allot
