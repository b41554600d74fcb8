// node_test: GoogleTest's flags, and --keep, which leaves the cluster running afterwards until Ctrl-C.

#include <unistd.h>

#include "test/e2e/node/fixture.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const bool keep = argc == 2 && std::string_view(argv[1]) == "--keep";
  if (argc > 1 && !keep) {
    fmt::print(stderr, "error: unknown argument {}; there are --keep and GoogleTest's flags\n", argv[1]);
    return 2;
  }
  const auto cluster = allot::test::NodeCluster::Up();
  if (!cluster) {
    fmt::print(stderr, "error: {}\n", cluster.error());
    return 1;
  }
  allot::test::NodeTest::RunOn(**cluster);
  const int result = RUN_ALL_TESTS();
  if (keep) {
    fmt::print(stderr, "export KUBECONFIG={}\n", (*cluster)->control_plane().kubeconfig());
    for (const auto* guest : {&(*cluster)->system_node(), &(*cluster)->gpu_node()})
      fmt::print(stderr, "{} runs a line of shell sent to 127.0.0.1:{}\n", guest->name(), guest->port());
    pause();
  }
  return result;
}
