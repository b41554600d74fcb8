#include "operator/base/metadata_patch.h"

#include "operator/base/json_value.h"

namespace allot {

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

std::string MetadataPatch::Json() const {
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
