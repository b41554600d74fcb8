#include "operator/codec/cordon_codec.h"

#include <algorithm>
#include <iterator>

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {

std::vector<std::string> ReadDrainedGpus(JsonView annotations) {
  return SplitList(annotations[kDrainAnnotation].View());
}

std::vector<std::string> ReadCordonedGpus(JsonView annotations) {
  std::vector<std::string> names = ReadDrainedGpus(annotations);
  for (const keys::Key key : {keys::kCordon, keys::Key("hami.io/device-cordon")})
    std::ranges::move(SplitList(annotations[key].View()), std::back_inserter(names));
  return names;
}

}  // namespace allot
