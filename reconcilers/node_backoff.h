#pragma once

#include <map>
#include <string>

#include "reconcilers/context.h"

namespace allot {

// Keeps one kind of work off a node for a while after it failed there, and for longer each time.
class NodeBackoff {
 public:
  // `refusal` is the flag in the ledger that keeps it off.
  NodeBackoff(Context& context, bool NodeBook::* refusal, Duration longest)
      : context_(context), refusal_(refusal), longest_(longest), scope_(context.loop) {}

  void Fail(const std::string& node);
  // For this long, whatever the node's record.
  void Refuse(const std::string& node, Duration time);
  // The next failure counts as the first.
  void Succeed(const std::string& node) { failures_.erase(node); }

 private:
  Context& context_;
  bool NodeBook::* const refusal_;
  const Duration longest_;
  std::map<std::string, int> failures_;
  std::map<std::string, int> running_;  // Refusals that have yet to end.
  Scope scope_;
};

}  // namespace allot
