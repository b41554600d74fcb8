#include "operator/backends/dra/cel_syntax.h"

#include <algorithm>
#include <cctype>

#include "operator/base/text.h"

namespace allot::cel {
namespace {

using Kind = Expression::Kind;

constexpr int kMostDepth = 64;

bool InWord(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

Expression Call(std::string_view name, Expression first) {
  Expression call{Kind::kCall, std::string(name)};
  call.operands.push_back(std::move(first));
  return call;
}

// After an error nothing is left to read, so every rule returns.
class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Result<Expression> Run() && {
    Expression whole = Choice(0);
    if (SkipSpace(); !rest_.empty()) Stop("an operator");
    if (!error_.empty()) return Fail("{}", error_);
    return whole;
  }

 private:
  Expression Choice(int depth) {
    Expression condition = Chain("||", depth + 1);
    if (!Take("?")) return condition;
    Expression choice = Call("?", std::move(condition));
    choice.operands.push_back(Choice(depth + 1));
    Expect(":");
    choice.operands.push_back(Choice(depth + 1));
    return choice;
  }

  Expression Chain(std::string_view joiner, int depth) {
    Expression chain{Kind::kCall, std::string(joiner)};
    do {
      chain.operands.push_back(joiner == "||" ? Chain("&&", depth) : Relation(depth));
    } while (Take(joiner));
    return chain.operands.size() > 1 ? std::move(chain) : std::move(chain.operands.front());
  }

  Expression Relation(int depth) {
    Expression left = Unary(depth);
    for (const std::string_view name : {"==", "!=", "<=", ">=", "<", ">", "in"}) {
      if (!Take(name)) continue;
      Expression relation = Call(name, std::move(left));
      relation.operands.push_back(Unary(depth));
      return relation;
    }
    return left;
  }

  Expression Unary(int depth) {
    if (depth > kMostDepth) return Stop("less nesting");
    if (Take("!")) return Call("!", Unary(depth + 1));
    Expression value = Primary(depth);
    for (; depth <= kMostDepth; ++depth) {
      if (Take("[")) {
        value = Arguments(Call("[]", std::move(value)), "]", depth);
      } else if (Take(".")) {
        value = Call(Word(), std::move(value));
        Take("(") ? void(value = Arguments(std::move(value), ")", depth)) : void(value.kind = Kind::kField);
      } else {
        return value;
      }
    }
    return Stop("less nesting");
  }

  Expression Primary(int depth) {
    if (Take("(")) {
      Expression inner = Choice(depth);
      Expect(")");
      return inner;
    }
    if (Take("[")) return Arguments({Kind::kCall, "["}, "]", depth);
    for (const std::string_view opening : {"'", "\"", "r'", "r\""}) {
      if (Take(opening)) return Text(opening.back(), /*raw=*/opening.size() > 1);
    }
    const bool negative = Take("-");
    const std::string word = (negative ? "-" : "") + std::string(Word());
    if (ParseInt(word)) return {Kind::kNumber, word};
    return Take("(") ? Arguments({Kind::kCall, word}, ")", depth) : Expression{Kind::kName, word};
  }

  Expression Arguments(Expression call, std::string_view closing, int depth) {
    while (!Take(closing)) {
      call.operands.push_back(Choice(depth));
      if (Take(",")) continue;
      Expect(closing);
      break;
    }
    return call;
  }

  Expression Text(char quote, bool raw) {
    Expression text{Kind::kText};
    for (; !rest_.empty() && rest_.front() != quote; rest_.remove_prefix(1)) {
      if (rest_.front() == '\\' && !raw) {
        rest_.remove_prefix(1);
        if (rest_.substr(0, 1).find_first_of("\\'\"") != 0) return Stop("a quote or a backslash");
      }
      text.text += rest_.front();
    }
    Expect({&quote, 1});
    return text;
  }

  std::string_view Word() {
    SkipSpace();
    const std::string_view word = rest_.substr(0, std::ranges::find_if_not(rest_, InWord) - rest_.begin());
    rest_.remove_prefix(word.size());
    if (word.empty()) Stop("a name or a value");
    return word;
  }

  void SkipSpace() {
    while (!rest_.empty() &&
           (std::isspace(static_cast<unsigned char>(rest_.front())) != 0 || rest_.starts_with("//")))
      rest_.remove_prefix(rest_.front() == '/' ? std::min(rest_.find('\n'), rest_.size()) : 1);
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Take(token)) Stop(token);
  }

  Expression Stop(std::string_view expected) {
    if (error_.empty())
      error_ = fmt::format("expected {} at {}", expected, rest_.empty() ? "the end" : Quote(rest_));
    rest_ = {};
    return {};
  }

  std::string_view rest_;
  std::string error_;
};

}  // namespace

Result<Expression> Parse(std::string_view source) { return Parser(source).Run(); }

}  // namespace allot::cel
