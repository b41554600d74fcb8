#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "operator/install/json.h"

// Go's templates, as far as the chart uses them: pipelines, variables, if, with, range and define.
namespace allot::install::syntax {

struct Operand;
// A function and its arguments, or one value.
using Command = std::vector<Operand>;
using Pipeline = std::vector<Command>;

struct Operand {
  enum class Kind { kLiteral, kVariable, kFunction, kParentheses };
  Kind kind;
  std::string name;  // Of a function or variable. Dot is the variable ".".
  Json literal;
  Pipeline inner;
  std::vector<std::string> fields;  // As in $values.image.
};

struct Statement {
  enum class Kind { kText, kAction, kIf, kWith, kRange };
  Kind kind;
  std::string text;
  std::string position;                // FILE:LINE
  std::vector<std::string> variables;  // Those before := or =.
  bool declares = false;
  Pipeline pipeline;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

using Block = std::vector<Statement>;
using Definitions = std::map<std::string, Block>;

struct File {
  Block body;
  Definitions definitions;
};

// An error that starts with its position.
struct PlacedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws a PlacedError. An unknown function is one, even in a branch that might never run.
[[nodiscard]] File Parse(std::string_view name, std::string_view text);

}  // namespace allot::install::syntax
