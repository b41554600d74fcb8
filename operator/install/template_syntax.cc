#include "operator/install/template_syntax.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "operator/base/text.h"
#include "operator/install/template_functions.h"

namespace allot::install::syntax {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

// Recursive descent. It throws at the first error, and Position then says where that is.
class Parser {
 public:
  Parser(std::string_view name, std::string_view text) : name_(name), text_(text), rest_(text) {}

  File ParseFile() {
    Block body = ParseBlock();
    if (!closer_.empty()) throw std::runtime_error("unexpected " + closer_);
    return {std::move(body), std::move(definitions_)};
  }

  [[nodiscard]] std::string Position() const {
    return fmt::format("{}:{}", name_, 1 + std::count(text_.begin(), text_.end() - rest_.size(), '\n'));
  }

 private:
  // Stops just after "{{ else" or "{{ end", or with the text, and leaves in `closer_` which it was.
  Block ParseBlock() {
    Block block;
    for (;;) {
      block.push_back({.kind = Statement::Kind::kText, .text = TakeText()});
      closer_.clear();
      if (rest_.empty()) return block;
      if (Take("/*")) {
        rest_.remove_prefix(std::min(rest_.find("*/"), rest_.size()));
        Expect("*/");
        CloseAction();
      } else if (TakeKeyword("define")) {
        ParseDefinition();
      } else if (TakeKeyword("else")) {
        closer_ = "else";
        return block;
      } else if (TakeKeyword("end")) {
        closer_ = "end";
        return block;
      } else {
        block.push_back(ParseStatement());
      }
    }
  }

  void ParseDefinition() {
    const std::string name = ParseOperand().literal;
    CloseAction();
    Block body = ParseBlock();
    CloseBlock();
    definitions_[name] = std::move(body);
  }

  Statement ParseStatement() {
    using enum Statement::Kind;
    Statement statement{.kind = TakeKeyword("if")      ? kIf
                                : TakeKeyword("with")  ? kWith
                                : TakeKeyword("range") ? kRange
                                                       : kAction,
                        .position = Position()};
    ParseAssignment(statement);
    statement.pipeline = ParsePipeline();
    CloseAction();
    if (statement.kind == kAction) return statement;
    statement.body = ParseBlock();
    if (closer_ == "else") {
      CloseAction();
      statement.otherwise = ParseBlock();
    }
    CloseBlock();
    return statement;
  }

  void ParseAssignment(Statement& statement) {
    const std::string_view start = rest_;
    while (Take("$")) {
      statement.variables.push_back("$" + TakeWord());
      if (!Take(",")) break;
    }
    statement.declares = Take(":=");
    if (statement.declares || Take("=")) return;
    statement.variables.clear();
    rest_ = start;
  }

  Pipeline ParsePipeline() {
    Pipeline pipeline;
    do {
      Command& command = pipeline.emplace_back();
      do {
        command.push_back(ParseOperand());
      } while (!AtEndOfAction() && !rest_.starts_with('|') && !rest_.starts_with(')'));
    } while (Take("|"));
    return pipeline;
  }

  Operand ParseOperand() {
    using enum Operand::Kind;
    if (Take("\"")) return {.kind = kLiteral, .literal = TakeQuoted()};
    Operand operand{.kind = kVariable, .name = "."};
    if (Take("(")) {
      operand = {.kind = kParentheses, .inner = ParsePipeline()};
      Expect(")");
    } else if (Take("$")) {
      operand.name = "$" + TakeWord();
    } else if (!rest_.starts_with('.')) {
      return ParseWord();
    }
    while (rest_.starts_with('.')) {
      rest_.remove_prefix(1);
      if (std::string field = TakeWord(); !field.empty()) operand.fields.push_back(std::move(field));
    }
    return operand;
  }

  Operand ParseWord() {
    const std::string word = TakeWord();
    if (word.empty()) throw std::runtime_error("expected a value before " + Quote(rest_.substr(0, 12)));
    if (Json::accept(word)) return {.kind = Operand::Kind::kLiteral, .literal = Json::parse(word)};
    if (!PureFunctions().contains(word) && word != "include" && word != "tpl" && word != "lookup")
      throw std::runtime_error("allot install does not know the function " + word);
    return {.kind = Operand::Kind::kFunction, .name = word};
  }

  // Up to the next action, whose opening it takes too.
  std::string TakeText() {
    const std::size_t open = rest_.find("{{");
    std::string text(rest_.substr(0, open));
    rest_.remove_prefix(open == std::string_view::npos ? text.size() : open + 2);
    if (rest_.starts_with("- ")) {
      rest_.remove_prefix(1);
      text.erase(text.find_last_not_of(kSpace) + 1);
    }
    return text;
  }

  bool AtEndOfAction() {
    SkipSpace();
    return rest_.starts_with("}}") || rest_.starts_with("-}}");
  }

  void CloseAction() {
    if (Take("-}}")) return SkipSpace();
    Expect("}}");
  }

  void CloseBlock() {
    if (closer_ != "end") throw std::runtime_error("expected {{ end }}");
    CloseAction();
  }

  Json TakeQuoted() {
    std::size_t size = 0;
    while (size < rest_.size() && rest_[size] != '"') size += rest_[size] == '\\' ? 2 : 1;
    const std::string quoted = fmt::format("\"{}", rest_.substr(0, size + 1));
    rest_.remove_prefix(quoted.size() - 1);
    return Json::parse(quoted);
  }

  std::string TakeWord() {
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    std::string word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    rest_.remove_prefix(word.size());
    return word;
  }

  bool TakeKeyword(std::string_view keyword) {
    SkipSpace();
    const std::string_view start = rest_;
    if (TakeWord() == keyword) return true;
    rest_ = start;
    return false;
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) throw std::runtime_error(fmt::format("expected {}", token));
  }

  void SkipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size())); }

  const std::string_view name_;
  const std::string_view text_;
  std::string_view rest_;
  std::string closer_;
  Definitions definitions_;
};

}  // namespace

File Parse(std::string_view name, std::string_view text) {
  Parser parser(name, text);
  try {
    return parser.ParseFile();
  } catch (const std::exception& error) {
    throw PlacedError(fmt::format("{}: {}", parser.Position(), error.what()));
  }
}

}  // namespace allot::install::syntax
