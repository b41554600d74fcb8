#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "operator/base/json.h"
#include "operator/model/pod.h"
#include "operator/model/settings.h"

// The bodies of the requests that Allot sends.
namespace allot {

using Annotations = std::map<std::string, std::string>;

// A merge patch of labels and annotations, which applies only to the object it was made for.
class MetadataPatch {
 public:
  // Fails with 409 if the object has changed at all since it was read.
  [[nodiscard]] static MetadataPatch IfUnchanged(const Meta& read) { return {read.uid, read.version}; }
  // Fails only if it has been replaced by another of the same name.
  [[nodiscard]] static MetadataPatch For(const Meta& object) { return {object.uid, 0}; }

  // No value removes the key.
  MetadataPatch& Label(std::string_view key, std::optional<std::string> value);
  MetadataPatch& Annotate(std::string_view key, std::optional<std::string> value);
  // Replaces the whole list.
  MetadataPatch& Finalizers(std::vector<std::string> finalizers);
  [[nodiscard]] std::string Json() const;

 private:
  using Changes = std::map<std::string, std::optional<std::string>>;
  MetadataPatch(std::string uid, Version version) : uid_(std::move(uid)), version_(version) {}

  std::string uid_;
  Version version_;
  Changes labels_;
  Changes annotations_;
  std::optional<std::vector<std::string>> finalizers_;
};

// A version of zero leaves only the UID as precondition.
[[nodiscard]] std::string DeleteOptionsJson(const std::string& uid, Version version = 0);
[[nodiscard]] std::string EvictionJson(const Meta& pod);
[[nodiscard]] std::string BindingJson(const Meta& pod, const std::string& node,
                                      const Annotations& annotations);

[[nodiscard]] std::string ReservationJson(const std::string& name, const Meta& node, const std::string& group,
                                          const Settings& settings, Injection injection);

// A pod that asks for whole GPUs in place of a waiting share, for a node autoscaler to see.
[[nodiscard]] std::string PlaceholderJson(const std::string& name, JsonView waiting_pod, const Pod& pod,
                                          const Settings& settings);

}  // namespace allot
