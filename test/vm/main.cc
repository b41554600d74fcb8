#include "test/vm/node_cluster.h"
#include <unistd.h>
int main() {
  auto c = allot::test::NodeCluster::Up();
  if (!c) { fmt::print("{}\n", c.error()); return 1; }
  fmt::print("up {} {} {}\n", (*c)->control_plane().kubeconfig(), (*c)->system_node().port(), (*c)->gpu_node().port()); fflush(stdout);
  pause();
}
