// The server. For the page, see test/e2e/dashboard.
#include "test/e2e/inspect/running_dashboard.h"

namespace allot::test {
namespace {

TEST(DashboardTest, RefusesWhatItCannotAnswer) {
  const RunningDashboard dashboard("-f", NodeDoc("n1", 1));
  for (const char* path : {"/api/usage/30", "/api/why/default/nobody", "/api/other", "/other.js"})
    EXPECT_EQ(dashboard.server().Call({.path = path}).status, 404) << path;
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
