// Gives each input to every parser of ours. Any text may be refused; none may crash, hang or yield broken
// JSON.
#include <cstdlib>

#include "crds/bind_request_codec.h"
#include "operator/backends/dra/cel.h"
#include "operator/backends/vgpu/dialect.h"
#include "operator/backends/vgpu/wire.h"
#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/codec/reads.h"
#include "operator/codec/settings_file.h"
#include "operator/ledger/audit.h"
#include "operator/placement/place.h"
#include "operator/runtime/http/http_wire.h"
#include "webhooks/admission/admission.h"

namespace allot {
namespace {

void RequireJson(std::string_view text) {
  if (!JsonDocument(text).error().empty()) std::abort();
}

void FuzzText(std::string_view text) {
  std::ignore = ParseQuantity(text, Scale::kMillionths);
  std::ignore = ParseTime(text);
  std::ignore = ParseDuration(text);
  std::ignore = ParseLock(text);
  if (const auto selector = cel::Parse(text)) std::ignore = cel::Selects(*selector, {.driver = "d"});
  std::ignore = ParseRegistration(text, kVolcanoBackend, {});
  if (const Result<std::string> decoded = DecodeText(text)) std::ignore = ParseSettings(*decoded, "", {});
  std::ignore = RequestReader({}).Feed(text);
}

// The same object as a node, a pod and the rest, so that what one codec lets through meets the ledger.
void FuzzObject(std::string_view text, JsonView object) {
  for (const Settings& settings :
       {Settings{}, Settings{.backend = kHamiBackend}, Settings{.backend = kDraBackend},
        Settings{.scheduler = Settings::Scheduler::kKai}}) {
    for (const std::string_view path :
         {"/mutate-pod", "/reapply", "/mutate-bindrequest", "/validate-queue", "/warn"}) {
      const HttpResponse response =
          Admission(settings)
              .Review(path, fmt::format(R"({{"request":{{"uid":"u","object":{}}}}})", text))
              .value_or(HttpResponse{.status = 503});
      if (response.status != 200) continue;
      RequireJson(response.body);
      if (const std::string patch = JsonDocument(response.body)["response"]["patch"].Str(); !patch.empty())
        RequireJson(*Base64Decode(patch));
    }
    Cluster cluster(settings);
    Packer packer(settings.policy);
    const auto pod = std::make_shared<const Pod>(ReadPod(object, settings));
    cluster.Observe(std::make_shared<const Node>(ReadNode(object, settings)));
    std::ignore = PlacePod(cluster, {pod, std::make_shared<NodeSet>(NodeSet::All(cluster.ledger))}, packer);
    cluster.Observe(pod);
    cluster.Observe(std::make_shared<const DeviceClass>(ReadDeviceClass(object)));
    cluster.Observe(std::make_shared<const ResourceSlice>(ReadResourceSlice(object)));
    cluster.Observe(std::make_shared<const ResourceClaim>(ReadResourceClaim(object, settings)));
    std::ignore = Audit(cluster);
  }
  std::ignore = ReadBindRequest(object);
}

}  // namespace
}  // namespace allot

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view text(data, size);
  allot::FuzzText(text);
  if (const allot::JsonDocument document(text); document.root().IsObject())
    allot::FuzzObject(text, document.root());
  return 0;
}
