#pragma once

#include <map>
#include <string>

#include "operator/runtime/kube/api.h"
#include "test/harness/support/object.h"

namespace allot::test {

using Environment = std::map<std::string, std::string>;

// Allocate, as the two plugins do it. The kubelet tells them how many devices and nothing else, so each
// guesses the pod in its own way, and a scheduler that breaks their protocol gives a container another pod's
// limits.
Task<Result<Environment>> AllocateAsHami(Api& api, std::string node, std::size_t devices);
Task<Result<Environment>> AllocateAsVolcano(Api& api, std::string node, std::size_t devices);

}  // namespace allot::test
