#pragma once

#include <functional>
#include <string>

#include "operator/runtime/http/http_server.h"
#include "reconcilers/replica.h"

namespace allot {

// Speaks kube-scheduler's extender protocol. A standby passes calls on to the leader, and a call that a
// change of leader cuts short is put to the next one.
class Extender {
 public:
  using Forward = std::function<Task<ApiResponse>(std::string address, std::string verb, std::string body)>;

  Extender(Replica& replica, Metrics& metrics, Forward forward);

  // `verb` is filter, prioritize or bind. A call that has been forwarded once is not forwarded again.
  Task<HttpResponse> Call(std::string verb, std::string body, bool forwarded);

 private:
  Task<std::optional<std::string>> CallLeader(const std::string& verb, JsonView arguments);

  Replica& replica_;
  Metrics& metrics_;
  const Forward forward_;
};

struct FilterAnswer {
  enum class Kind { kPass, kRefusal, kRepeatedRefusal };
  std::string json;
  Kind kind = Kind::kRefusal;
};

// The two verbs that need no I/O.
[[nodiscard]] FilterAnswer AnswerFilter(Leader& leader, JsonView arguments);
[[nodiscard]] std::string AnswerPrioritize(Leader& leader, JsonView arguments);

}  // namespace allot
