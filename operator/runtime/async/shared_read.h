#pragma once

#include <functional>

#include "operator/runtime/async/async.h"

namespace allot {

// Lets one read serve every caller that asked before it began. Those who ask while it is under way share the
// next one, so nobody gets an answer older than the question.
template <typename T>
class SharedRead {
 public:
  SharedRead(Loop& loop, std::function<Task<T>()> read) : read_(std::move(read)), scope_(loop) {}

  Future<T> Read() {
    Future<T> answer;
    waiting_.push_back(answer.Resolver());
    if (!std::exchange(running_, true)) scope_.Spawn(Serve());
    return answer;
  }

 private:
  Task<> Serve() {
    while (!waiting_.empty()) {
      const auto batch = std::exchange(waiting_, {});
      const T answer = co_await read_();
      for (const auto& resolve : batch) scope_.Post([resolve, answer] { resolve(answer); });
    }
    running_ = false;
  }

  const std::function<Task<T>()> read_;
  std::vector<std::function<void(T)>> waiting_;
  bool running_ = false;
  Scope scope_;
};

}  // namespace allot
