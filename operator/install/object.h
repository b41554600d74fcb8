#pragma once

#include <array>
#include <string>
#include <string_view>

#include "operator/install/json.h"

namespace allot::install {

struct Kind {
  std::string_view api_version;
  std::string_view name;
};

// Every kind that the chart makes or once made, in the order to apply them: each after what it needs, and
// the webhooks after the pods that serve them. They are removed in reverse.
inline constexpr auto kKinds = std::to_array<Kind>({
    {"v1", "Namespace"},
    {"apiextensions.k8s.io/v1", "CustomResourceDefinition"},
    {"scheduling.k8s.io/v1", "PriorityClass"},
    {"v1", "ServiceAccount"},
    {"v1", "Secret"},
    {"v1", "ConfigMap"},
    {"rbac.authorization.k8s.io/v1", "ClusterRole"},
    {"rbac.authorization.k8s.io/v1", "ClusterRoleBinding"},
    {"rbac.authorization.k8s.io/v1", "Role"},
    {"rbac.authorization.k8s.io/v1", "RoleBinding"},
    {"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"},
    {"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"},
    {"cert-manager.io/v1", "Issuer"},
    {"cert-manager.io/v1", "Certificate"},
    {"v1", "Service"},
    {"apps/v1", "Deployment"},
    {"apps/v1", "DaemonSet"},
    {"policy/v1", "PodDisruptionBudget"},
    {"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"},
    {"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"},
    {"monitoring.coreos.com/v1", "ServiceMonitor"},
    {"monitoring.coreos.com/v1", "PodMonitor"},
    {"monitoring.coreos.com/v1", "PrometheusRule"},
});

// Names an API object of any kind.
struct ObjectId {
  std::string api_version;
  std::string kind;
  std::string ns;
  std::string name;

  [[nodiscard]] static ObjectId Of(const Json& object) {
    return {StringOf(Dig(object, "apiVersion")), StringOf(Dig(object, "kind")),
            StringOf(Dig(object, "metadata", "namespace")), StringOf(Dig(object, "metadata", "name"))};
  }

  // "Deployment allot-system/allot"
  [[nodiscard]] std::string Text() const { return kind + " " + (ns.empty() ? name : ns + "/" + name); }
  auto operator<=>(const ObjectId&) const = default;
};

[[nodiscard]] inline std::string AnnotationOf(const Json& object, const std::string& key) {
  return StringOf(Dig(object, "metadata", "annotations", key));
}

}  // namespace allot::install
