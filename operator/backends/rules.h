#pragma once

#include <array>
#include <map>

#include "operator/backends/request_syntax.h"
#include "operator/model/pod.h"

namespace allot {

// The container toolkit has the driver cap a container at these, in MiB. It refuses to start one where
// either is empty, or where the driver is too old.
inline constexpr std::array<std::string_view, 2> kCapVariables{"NVIDIA_GPU_MEMORY_REQUEST",
                                                               "NVIDIA_GPU_MEMORY_LIMIT"};

// In spec.resourceClaims, and in the claims of the container that has the share.
inline constexpr std::string_view kShareClaimEntry = "allot-gpu";

// What a pod must carry for its backend to serve it.
struct Wiring {
  struct Variable {
    std::string value;
    std::string annotation;  // If set, the value is read from there when the container starts.
  };
  struct Container {
    std::map<std::string_view, std::string> resources;
    std::map<std::string_view, Variable> variables;
  };

  std::map<std::string_view, std::string> annotations;
  std::map<std::string_view, std::string> node_selector;
  std::map<int, Container> containers;  // By Ask::position.
  bool keeps_resources = false;  // The request is in the backend's own syntax, and its plugin reads that.
};

// All that is particular to one way of sharing and needs no I/O. BackendDriver is the part that acts.
// Admission calls these from several threads.
class BackendRules {
 public:
  explicit BackendRules(Backend backend) : backend_(backend) {}
  virtual ~BackendRules() = default;

  [[nodiscard]] Backend backend() const { return backend_; }

  // What the pod asks for in this backend's syntax: nothing, if it does not use that. `serves` says whether
  // this is the pod's backend too.
  [[nodiscard]] virtual Result<std::vector<Ask>> ParseAsks(const PodView& /*pod*/,
                                                           const Settings& /*settings*/,
                                                           bool /*serves*/) const {
    return std::vector<Ask>();
  }
  // Refuses a request, in whichever syntax, that it cannot honour. It may add to the warnings.
  [[nodiscard]] virtual Result<> Check(const PodView& pod, const Settings& settings,
                                       ParsedRequest& parsed) const = 0;
  [[nodiscard]] virtual Result<Wiring> Wire(const PodView& pod, const ParsedRequest& parsed,
                                            const Settings& settings, Injection injection) const = 0;

  // The container resources of its syntax, and the annotations that only its driver or plugin may write.
  [[nodiscard]] virtual std::vector<keys::Key> Resources() const { return {}; }
  [[nodiscard]] virtual bool Stamps(std::string_view annotation) const = 0;

  // If the node runs its device plugin, fills in the devices that it offers, and returns true.
  virtual bool ReadDevices(JsonView /*object*/, const Settings& /*settings*/, Node& /*node*/) const {
    return false;
  }
  // Whether a scheduler of its own has placed the pod, without Allot's admission.
  [[nodiscard]] virtual bool HasPlaced(const PodView& /*pod*/) const { return false; }
  // Fills in what the pod holds once it is bound. `sharing` has the request, and the error if that is
  // invalid.
  virtual void ReadGrants(const PodView& pod, const Settings& settings, Sharing& sharing) const = 0;

 private:
  const Backend backend_;
};

}  // namespace allot
