#pragma once

#include <string>

#include "operator/base/result.h"
#include "operator/install/json.h"

namespace allot::install {

// A place in the chart's values.schema.json. It knows the keywords of JSON Schema that the chart uses.
class Schema {
 public:
  [[nodiscard]] static Schema OfChart();

  // Where the schema says nothing, these allow anything.
  [[nodiscard]] Schema Member(const std::string& key) const;
  [[nodiscard]] Schema Item() const;

  [[nodiscard]] bool Declares(const std::string& key) const;
  // "string", "array" and so on; empty if it is not just one.
  [[nodiscard]] std::string type() const;
  // Whether users choose the keys, as in `resources`.
  [[nodiscard]] bool free_form() const;

  // The error names the first value that is wrong, by its path, and says what it must be. Null stands for
  // any value.
  [[nodiscard]] Result<> Check(const Json& value, const std::string& path = {}) const;

 private:
  explicit Schema(const Json& node);
  [[nodiscard]] std::string Unmet(const Json& value) const;
  void ListPaths(const std::string& prefix, std::vector<std::string>& paths) const;
  [[nodiscard]] static std::string NearestPath(const std::string& path);

  const Json* node_;
};

}  // namespace allot::install
