#pragma once

#include <unistd.h>

#include "operator/base/text.h"
#include "test/e2e/inspect/fixtures.h"
#include "test/harness/cluster/http.h"

namespace allot::test {

// `allot dashboard` on a free port, for as long as this lives.
class RunningDashboard {
 public:
  // The flag is -f or --kubeconfig, and the content that file's.
  RunningDashboard(const char* flag, std::string_view content) {
    WriteFile(dir_ / "input", content);
    EXPECT_TRUE(daemon_.Start({AllotProgram(), "dashboard", "--port", "0", flag, dir_ / "input"}));
    EXPECT_TRUE(Eventually([this] { return ReadPort() || !daemon_.pid(); }));
    EXPECT_GT(server_.port, 0) << daemon_.LogTail();
  }
  RunningDashboard(const RunningDashboard&) = delete;
  ~RunningDashboard() {
    daemon_.Stop(5s);
    std::error_code ignored;
    std::filesystem::remove_all(dir_, ignored);
  }

  [[nodiscard]] const LoopbackServer& server() const { return server_; }

  // The page in headless Chromium, once its script has run.
  [[nodiscard]] std::string Dom(std::string_view fragment = "") const {
    Command command{FindTool("chromium"),
                    "--headless",
                    "--disable-gpu",
                    "--disable-quic",
                    "--no-first-run",
                    "--disable-sync",
                    "--disable-background-networking",
                    "--disable-component-update",
                    "--no-proxy-server",
                    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                    "--user-data-dir=" + (dir_ / "profile").string(),
                    "--virtual-time-budget=1000",
                    "--dump-dom",
                    fmt::format("{}/#{}", server_.Url(), fragment)};
    if (geteuid() == 0) command.emplace_back("--no-sandbox");  // It will not start as root otherwise.
    const Output output = RunCommand(command);
    EXPECT_TRUE(output.ok()) << output.err;
    return output.out;
  }

 private:
  bool ReadPort() {
    constexpr std::string_view kBefore = "http://127.0.0.1:";
    const std::string log = ReadFile(daemon_.log());
    const std::size_t at = log.find(kBefore);
    if (at != std::string::npos)
      server_.port =
          static_cast<int>(ParseInt(Split(log.substr(at + kBefore.size()), '/').front()).value_or(0));
    return server_.port > 0;
  }

  const std::filesystem::path dir_ = MakeTemporaryDirectory();
  const Daemon daemon_{dir_, "dashboard"};
  LoopbackServer server_;
};

}  // namespace allot::test
