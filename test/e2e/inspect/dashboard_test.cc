#include "test/e2e/inspect/running_dashboard.h"

namespace allot::test {
namespace {

int Occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(DashboardTest, DrawsNodesQueuesAndWaitingPods) {
  const RunningDashboard dashboard("-f", SavedSnapshot("mixed.yaml"));
  const std::string page = dashboard.Dom("why=ml/trainer");
  EXPECT_EQ(Occurrences(page, R"(class="gpu")"), 8);
  EXPECT_THAT(page, AllOf(HasSubstr(">notebook<"), HasSubstr("0.4%"), HasSubstr("0.854 used"),
                          HasSubstr(">Fragmentation<"), HasSubstr("<li>ask for 0.396 of a GPU")));
  EXPECT_EQ(Occurrences(dashboard.Dom("q=research+a100"), R"(class="gpu")"), 1);
}

TEST(DashboardTest, ShowsMarkupAsText) {
  const RunningDashboard dashboard(
      "-f", NodeDoc(R"("<hr>")", 1) + PodDoc("p", "0.5").Spec("schedulingGates", R"([{name: "<hr>"}])"));
  EXPECT_THAT(dashboard.Dom("why=default/p"),
              AllOf(HasSubstr(">&lt;hr&gt;</b>"), HasSubstr("gates: &lt;hr&gt;"), Not(HasSubstr("<hr>"))));
}

TEST(DashboardTest, DrawsAThousandNodesAsTilesUntilOneIsChosen) {
  std::string snapshot;
  for (int i = 0; i < 1000; ++i) snapshot += NodeDoc(fmt::format("node-{}", i), 8);
  const RunningDashboard dashboard("-f", snapshot);
  EXPECT_EQ(Occurrences(dashboard.Dom(), "card tile"), 1000);
  EXPECT_EQ(Occurrences(dashboard.Dom("q==node-1"), R"(class="gpu")"), 8);
}

TEST(DashboardTest, AnswersOnlyReadsAddressedToLoopback) {
  const RunningDashboard dashboard("-f", NodeDoc("n1", 1));
  const auto status = [&dashboard](std::string_view method, std::string_view host) {
    const std::unique_ptr<Socket> socket = Socket::Dial(dashboard.server().port);
    if (!socket || !socket->Write(fmt::format("{} /api/overview HTTP/1.1\r\nHost: {}\r\n\r\n", method, host)))
      return 0;
    return ReadHead(*socket).value_or(HttpHead()).status;
  };
  EXPECT_EQ(status("GET", "localhost:9000"), 200);
  EXPECT_EQ(status("GET", "127.0.0.1"), 200);
  EXPECT_EQ(status("GET", "example.test"), 403);
  EXPECT_EQ(status("GET", "localhost.example.test:80"), 403);
  EXPECT_EQ(status("POST", "localhost"), 405);
}

}  // namespace
}  // namespace allot::test
