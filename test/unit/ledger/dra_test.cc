// Slices as drivers publish them, and the selectors of classes.
#include <gmock/gmock.h>

#include "operator/backends/dra/cel.h"
#include "operator/backends/dra/claims.h"
#include "operator/ledger/dra_book.h"
#include "test/harness/support/slices.h"

namespace allot::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

ResourceSlice SliceOf(const NodeSpec& node) {
  return ReadResourceSlice(JsonDocument(SliceJson(node)).root());
}

std::vector<std::int64_t> SizesOfCards(const std::vector<ResourceSlice>& slices) {
  DraBook book({slices.front().driver});
  for (const ResourceSlice& slice : slices) book.Observe(std::make_shared<const ResourceSlice>(slice));
  std::vector<std::int64_t> sizes;
  for (const DraGpu& gpu : book.GpusOf(KeyOf(slices.front().driver, "n"))) sizes.push_back(gpu.device.mib);
  return sizes;
}

TEST(DraSliceTest, OneCardIsOneGpuOfItsTrueSize) {
  for (const char* mode : {"", "shared", "static-mig", "dynamic-mig", "amd-qpx", "amd-auto", "intel"})
    EXPECT_THAT(SizesOfCards({SliceOf(A100Node("n", 2, "dra", mode))}), ElementsAre(40960, 40960)) << mode;
  for (const char* mode : {"amd-qpx", "amd-auto", "intel"})
    EXPECT_THAT(SizesOfCards({SliceOf({.name = "n", .gpus = 2, .gpu_mib = 0, .mode = mode})}),
                ElementsAre(0, 0))
        << mode;
}

TEST(DraSliceTest, ACardInMigModeHasTheSizeOfItsCounterInAnotherSlice) {
  ResourceSlice devices = SliceOf(A100Node("n", 1, "dra", "dynamic-mig"));
  devices.devices.erase(devices.devices.begin());
  ResourceSlice counters{
      .meta = {.name = "counters"}, .driver = devices.driver, .pool = "n", .node = "n", .generation = 1};
  std::swap(counters.counters, devices.counters);
  EXPECT_THAT(SizesOfCards({devices, counters}), ElementsAre(40192));
}

TEST(DraSliceTest, PassthroughDevicesAndVirtualFunctionsAreTheirCard) {
  const JsonDocument slice(R"({"spec": {"driver": "d", "pool": {"name": "n"}, "devices": [
    {"name": "gpu-0", "capacity": {"memory": {"value": "16Gi"}}, "attributes": {"uuid": {"string": "GPU-a"}, "resource.kubernetes.io/pciBusID": {"string": "0000:04:00.0"}}},
    {"name": "a-vfio", "attributes": {"type": {"string": "vfio"}, "uuid": {"string": "b"}, "resource.kubernetes.io/pciBusID": {"string": "0000:04:00.0"}}},
    {"name": "a-vf", "capacity": {"memory": {"value": "8Gi"}}, "attributes": {"type": {"string": "vf"}, "pciAddress": {"string": "0000:04:00.1"}}}]}})");
  EXPECT_THAT(SizesOfCards({ReadResourceSlice(slice.root())}), ElementsAre(16384));
}

TEST(DraSliceTest, ARequestPolicyRoundsUpFromItsMinimum) {
  const RequestPolicy range{.least = 3, .step = 4, .most = 11};
  EXPECT_THAT((std::vector{range.RoundUp(0), range.RoundUp(3), range.RoundUp(4), range.RoundUp(11),
                           range.RoundUp(12)}),
              ElementsAre(3, 3, 7, 11, std::nullopt));
}

// "true", "false", or the error.
std::string Verdict(std::string_view selector) {
  static const ResourceSlice kSlice =
      ReadResourceSlice(JsonDocument(R"({"spec": {"driver": "gpu.nvidia.com", "devices": [{
    "attributes": {"productName": {"string": "NVIDIA H100"}, "gpu.nvidia.com/index": {"int": 3}, "healthy": {"bool": true},
                   "driverVersion": {"version": "580.65.6"}, "resource.kubernetes.io/pcieRoot": {"string": "pci0000:00"}},
    "capacity": {"memory": {"value": "80Gi"}}}]}})")
                            .root());
  const auto parsed =
      cel::Parse(fmt::format("cel.bind(gpu, device.attributes['gpu.nvidia.com'], {})", selector));
  const Result<bool> selected =
      parsed.and_then([](const auto& whole) { return cel::Selects(whole, kSlice.devices.front()); });
  return selected ? fmt::format("{}", *selected) : selected.error();
}

TEST(SelectorTest, EvaluatesWhatClassesUse) {
  for (const char* selector : {
           R"(device.driver == "gpu.nvidia.com" && gpu.healthy && !device.allowMultipleAllocations)",
           "gpu.index in [1, 3,] && gpu.index > -1 && gpu.index <= 3 && gpu['index'] != 2",
           "gpu.productName.lowerAscii().matches('^.*h100.*$') && gpu.productName.matches(r'(?i)h\\d+')",
           "gpu.productName.startsWith('NVIDIA') ? gpu.productName.contains('H1') : false",
           "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0",
           "gpu.driverVersion.isGreaterThan(semver('580.9.0')) && gpu.driverVersion.major() == 580",
           "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0000:00' // A comment.\n",
           "has(gpu.index) && !has(gpu.absent) && 'index' in gpu",
           "!('index' in device.attributes['other.com'])",
           "gpu.absent == 1 || true",
       }) {
    EXPECT_EQ(Verdict(selector), "true") << selector;
    EXPECT_EQ(Verdict(fmt::format("!({})", selector)), "false") << selector;
  }
}

TEST(SelectorTest, NamesWhatItCannotEvaluate) {
  EXPECT_THAT(Verdict("gpu.absent == 1 && true"), HasSubstr("\"absent\""));
  EXPECT_THAT(Verdict("gpu.productName.upperAscii() == 'X'"), HasSubstr("upperAscii"));
  EXPECT_THAT(Verdict("gpu.index + 1 == 4"), HasSubstr("+ 1"));
  EXPECT_THAT(Verdict("gpu.productName.matches('(')"), HasSubstr("pattern"));
  EXPECT_THAT(Verdict("gpu.index"), HasSubstr("neither true nor false"));
  std::string fields = "gpu";
  for (int i = 0; i < 5000; ++i) fields += ".a";
  EXPECT_THAT(
      (std::vector{Verdict(std::string(5000, '(')), Verdict(std::string(5000, '!')), Verdict(fields)}),
      Each(HasSubstr("less nesting")));
}

}  // namespace
}  // namespace allot::test
