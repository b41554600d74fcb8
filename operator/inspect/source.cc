#include "operator/inspect/source.h"

#include "operator/codec/settings_file.h"

namespace allot::inspect {

Result<Settings> ChooseSettings(const SourceOptions& options, JsonView config_map) {
  if (!options.settings_file.empty()) return LoadSettings(options.settings_file, options.overrides);
  std::vector<std::string> overrides = options.overrides;
  if (const JsonView image = config_map["data"]["allot-reservation-image"])
    overrides.insert(overrides.begin(), "reservation.image=" + image.Str());
  return ParseSettings(config_map["data"]["settings.yaml"].View(),
                       "ConfigMap allot (--settings FILE replaces it)", overrides);
}

}  // namespace allot::inspect
