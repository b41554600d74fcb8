#pragma once

#include "test/harness/node/vgpu_plugins.h"

namespace allot::test {

// What a container would find when it starts, as the JSON of its entry in the node's record. `env` is what
// device plugins gave it, which its own variables override. Fails while a ConfigMap or claim that it needs is
// not ready.
Task<Result<std::string>> StartContainer(Api& api, Object pod, JsonView container, Environment env,
                                         std::string injection);

}  // namespace allot::test
