#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
#include "operator/base/time.h"

namespace allot::test {

// A program and its arguments. No shell reads them.
using Command = std::vector<std::string>;

struct Output {
  int exit_code = 0;  // 128 plus the signal, if one ended the program; 127 if it did not start.
  std::string out;
  std::string err;

  [[nodiscard]] bool ok() const { return exit_code == 0; }
};

[[nodiscard]] Output RunCommand(const Command& command, std::string_view input = {});

// Tells a process from a later one with the same id. Absent once it has ended.
[[nodiscard]] std::optional<std::string> ProcessStartTime(pid_t pid);

// Asks until the answer is yes. False if the time ran out first.
bool Eventually(const std::function<bool()>& condition, Duration timeout = 60s);

// A handle on a detached process. All that is known of it is in files, so that a later program can take over:
// DIR/NAME.pid, DIR/NAME.log, and its command and start time under DIR/state.
class Daemon {
 public:
  Daemon(std::filesystem::path dir, std::string name) : dir_(std::move(dir)), name_(std::move(name)) {}
  // Every daemon that was started in the folder.
  [[nodiscard]] static std::vector<Daemon> AllIn(const std::filesystem::path& dir);

  [[nodiscard]] Result<> Start(const Command& command) const;
  // With the command of the last Start.
  [[nodiscard]] Result<> StartAgain() const;
  // Does nothing unless the recorded process is still the one that was started.
  void Signal(int signal) const;
  // Allows `grace` after a SIGTERM, then kills the process and its children. Returns once it is gone.
  void Stop(Duration grace = {}) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  // Absent unless it is running.
  [[nodiscard]] std::optional<pid_t> pid() const;
  [[nodiscard]] std::filesystem::path log() const { return dir_ / (name_ + ".log"); }
  [[nodiscard]] std::string LogTail() const;

 private:
  [[nodiscard]] std::filesystem::path PidFile() const { return dir_ / (name_ + ".pid"); }
  [[nodiscard]] std::filesystem::path StateFile(std::string_view extension) const;

  std::filesystem::path dir_;
  std::string name_;
};

}  // namespace allot::test
