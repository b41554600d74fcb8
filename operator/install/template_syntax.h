#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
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

struct File {
  Block body;
  std::map<std::string, Block> definitions;
};

// Fails on a function that `is_function` does not know, even in a branch that might never run.
[[nodiscard]] Result<File> Parse(std::string_view name, std::string_view text,
                                 bool (*is_function)(const std::string&));

}  // namespace allot::install::syntax
