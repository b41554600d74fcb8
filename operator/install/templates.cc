#include "operator/install/templates.h"

#include <optional>
#include <ranges>
#include <stdexcept>

#include "operator/install/template_syntax.h"

namespace allot::install {
namespace {

using syntax::Operand;
using syntax::PlacedError;
using syntax::Statement;

// One execution of one template, with its variables. It throws at the first error.
class Run {
 public:
  Run(const syntax::Definitions& definitions, const Functions& surroundings, const Json& dot)
      : definitions_(definitions), surroundings_(surroundings), variables_{{"$", dot}, {".", dot}} {}

  std::string Output(const syntax::Block& block) {
    Execute(block);
    return std::move(output_);
  }

 private:
  struct Variable {
    std::string name;
    Json value;
  };

  void Execute(const syntax::Block& block) {
    for (const Statement& statement : block) {
      try {
        Execute(statement);
      } catch (const PlacedError&) {
        throw;
      } catch (const std::exception& error) {
        throw PlacedError(fmt::format("{}: {}", statement.position, error.what()));
      }
    }
  }

  void Execute(const Statement& statement) {
    output_ += statement.text;
    if (statement.kind == Statement::Kind::kText) return;
    const Json value = Evaluate(statement.pipeline);
    if (statement.kind == Statement::Kind::kAction) {
      if (statement.variables.empty()) output_ += Printed(value);
      return Assign(statement, {}, value);
    }
    if (!IsTruthy(value)) return ExecuteBranch(statement, statement.otherwise, {}, value);
    if (statement.kind != Statement::Kind::kRange) return ExecuteBranch(statement, statement.body, {}, value);
    if (!value.is_structured()) throw std::invalid_argument("range needs a list or a map");
    int index = 0;
    for (const auto& [key, item] : value.items())
      ExecuteBranch(statement, statement.body, value.is_object() ? Json(key) : Json(index++), item);
  }

  void ExecuteBranch(const Statement& statement, const syntax::Block& branch, const Json& key,
                     const Json& value) {
    const std::size_t outer = variables_.size();
    Assign(statement, key, value);
    if (statement.kind != Statement::Kind::kIf && &branch == &statement.body)
      variables_.push_back({".", value});
    Execute(branch);
    variables_.resize(outer);
  }

  // The last variable gets the value, and any before it the key.
  void Assign(const Statement& statement, const Json& key, const Json& value) {
    for (const std::string& name : statement.variables) {
      if (statement.declares) variables_.push_back({name});
      Lookup(name) = &name == &statement.variables.back() ? value : key;
    }
  }

  Json& Lookup(const std::string& name) {
    for (Variable& variable : variables_ | std::views::reverse) {
      if (variable.name == name) return variable.value;
    }
    throw std::invalid_argument(name + " is not declared");
  }

  Json Evaluate(const syntax::Pipeline& pipeline) {
    std::optional<Json> piped;
    for (const syntax::Command& command : pipeline) piped = Evaluate(command, piped);
    return *std::move(piped);
  }

  Json Evaluate(const syntax::Command& command, const std::optional<Json>& piped) {
    const Operand& head = command.front();
    if (command.size() == 1 && !piped) return Evaluate(head);
    const std::string name = head.kind == Operand::Kind::kFunction ? head.name : MethodName(head);
    Arguments arguments;
    for (std::size_t i = 1; i < command.size(); ++i) {
      arguments.push_back(Evaluate(command[i]));
      if (name == (IsTruthy(arguments.back()) ? "or" : "and")) return arguments.back();
    }
    if (piped) arguments.push_back(*piped);
    Json result = Call(name, arguments);
    if ((name == "set" || name == "merge") && command.at(1).kind == Operand::Kind::kVariable) {
      Json* changed = &Lookup(command[1].name);
      for (const std::string& field : command[1].fields) changed = &(*changed)[field];
      *changed = result;
    }
    return result;
  }

  Json Evaluate(const Operand& operand) {
    switch (operand.kind) {
      case Operand::Kind::kLiteral: return operand.literal;
      case Operand::Kind::kFunction: return Call(operand.name, {});
      case Operand::Kind::kVariable: return Select(Lookup(operand.name), operand.fields);
      case Operand::Kind::kParentheses: break;
    }
    return Select(Evaluate(operand.inner), operand.fields);
  }

  static Json Select(const Json& map, const std::vector<std::string>& fields) {
    const Json* value = &map;
    for (const std::string& field : fields) {
      if (!value->is_object())
        throw std::invalid_argument(fmt::format("{} has no field {}", value->type_name(), field));
      value = &Dig(*value, field);
    }
    return *value;
  }

  static std::string MethodName(const Operand& operand) {
    if (operand.fields.size() < 2) throw std::invalid_argument("only a function takes arguments");
    return operand.fields.end()[-2] + "." + operand.fields.back();
  }

  Json Call(const std::string& name, const Arguments& arguments) {
    if (name == "include" || name == "tpl") {
      const std::string text = arguments.at(0);
      Run inner(definitions_, surroundings_, arguments.at(1));
      return name == "tpl" ? inner.Output(syntax::Parse("tpl", text).body) : inner.Output(Named(text));
    }
    for (const Functions* functions : {&PureFunctions(), &surroundings_}) {
      if (const auto function = functions->find(name); function != functions->end())
        return function->second(arguments);
    }
    throw std::invalid_argument("allot install does not know the method " + name);
  }

  [[nodiscard]] const syntax::Block& Named(const std::string& name) const {
    const auto block = definitions_.find(name);
    if (block == definitions_.end()) throw std::invalid_argument("no template is named " + name);
    return block->second;
  }

  const syntax::Definitions& definitions_;
  const Functions& surroundings_;
  std::vector<Variable> variables_;  // The innermost last.
  std::string output_;
};

}  // namespace

Result<std::map<std::string, std::string>> RenderTemplates(const Templates& templates, const Json& dot,
                                                           const Functions& surroundings) {
  try {
    std::map<std::string, syntax::File> files;
    for (const auto& [name, text] : templates) files.emplace(name, syntax::Parse(name, text));
    syntax::Definitions definitions;
    for (auto& [name, file] : files) definitions.merge(file.definitions);
    std::map<std::string, std::string> outputs;
    for (const auto& [name, file] : files)
      outputs[name] = Run(definitions, surroundings, dot).Output(file.body);
    return outputs;
  } catch (const PlacedError& error) {
    return Fail("{}", error.what());
  }
}

}  // namespace allot::install
