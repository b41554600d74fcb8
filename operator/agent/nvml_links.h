#pragma once

#include "operator/agent/nvml.h"

namespace allot {

// Fills in each GPU's links to all of them. One that NVML cannot tell is empty.
void FindLinks(const Nvml& nvml, std::vector<Nvml::Gpu>& gpus);

}  // namespace allot
