#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace allot {

// An object's labels, packed into one allocation: every pod in the cluster keeps its own.
class Labels {
 public:
  void Add(std::string_view key, std::string_view value);
  void ShrinkToFit() { packed_.shrink_to_fit(); }
  [[nodiscard]] std::optional<std::string_view> Find(std::string_view key) const;
  auto operator<=>(const Labels&) const = default;

 private:
  std::string packed_;  // "key=value," repeated. Valid labels contain neither mark.
};

// A label selector. An empty one matches everything.
struct Selector {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGreater, kLess };
  struct Requirement {
    std::string key;
    Operator op = Operator::kIn;
    std::vector<std::string> values;
    bool operator==(const Requirement&) const = default;
  };
  std::vector<Requirement> requirements;

  [[nodiscard]] bool Matches(const Labels& labels) const;
  bool operator==(const Selector&) const = default;
};

}  // namespace allot
