#include "operator/base/metadata_patch.h"

#include "operator/base/json_value.h"

namespace allot {

MetadataPatch MetadataPatch::IfLabelled(const Meta& object, std::string_view key, std::string value) {
  MetadataPatch patch = For(object);
  patch.required_labels_.emplace(key, std::move(value));
  return patch;
}

MetadataPatch& MetadataPatch::Label(std::string_view key, std::optional<std::string> value) {
  labels_[std::string(key)] = std::move(value);
  return *this;
}

MetadataPatch& MetadataPatch::Annotate(std::string_view key, std::optional<std::string> value) {
  annotations_[std::string(key)] = std::move(value);
  return *this;
}

MetadataPatch& MetadataPatch::Finalizers(std::vector<std::string> finalizers) {
  finalizers_ = std::move(finalizers);
  return *this;
}

std::string MetadataPatch::MediaType() const {
  return required_labels_.empty() ? "application/merge-patch+json" : "application/json-patch+json";
}

std::string MetadataPatch::Steps() const {
  nlohmann::json steps;
  const auto step = [&steps](const char* op, const auto& path, const nlohmann::json& value) {
    steps.push_back({{"op", op}, {"path", path.to_string()}, {"value", value}});
  };
  const auto metadata = nlohmann::json::json_pointer("/metadata");
  step("test", metadata / "uid", object_.uid);
  for (const auto& [key, value] : required_labels_) step("test", metadata / "labels" / key, value);
  for (const auto& [map, changes] :
       {std::pair("labels", &labels_), std::pair("annotations", &annotations_)}) {
    for (const auto& [key, value] : *changes)
      step(value ? "add" : "remove", metadata / map / key, value.value_or(""));
  }
  if (finalizers_) step("add", metadata / "finalizers", *finalizers_);
  return Dump(steps);
}

std::string MetadataPatch::Json() const {
  if (!required_labels_.empty()) return Steps();
  nlohmann::json metadata = Preconditions(object_.uid, object_.version);
  for (const auto& [key, value] : labels_) metadata["labels"][key] = value ? nlohmann::json(*value) : nullptr;
  for (const auto& [key, value] : annotations_)
    metadata["annotations"][key] = value ? nlohmann::json(*value) : nullptr;
  if (finalizers_) metadata["finalizers"] = *finalizers_;
  return Dump({{"metadata", std::move(metadata)}});
}

std::string DeleteOptionsJson(const std::string& uid, Version version) {
  return Dump({{"preconditions", Preconditions(uid, version)}});
}

}  // namespace allot
