#include "operator/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>

namespace allot {
namespace {

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A running program and the pipe from its standard output. Destroying it kills the program.
class ChildProcess {
 public:
  ChildProcess() = default;
  ChildProcess(const ChildProcess&) = delete;

  ~ChildProcess() {
    if (pipe_ >= 0) close(pipe_);
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Returns an errno value.
  int Start(Subprocess& program) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    pipe_ = ends[0];
    std::vector<std::string> variables;
    for (const auto& [name, value] : program.environment) variables.push_back(name + "=" + value);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);  // Asio's sockets survive exec.
    const int error = posix_spawnp(&pid_, program.argv.front().c_str(), &files, nullptr,
                                   NullTerminated(program.argv).data(), NullTerminated(variables).data());
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    return error;
  }

  // The wait status, once the program has ended.
  std::optional<int> Reap() {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
    pid_ = 0;
    return status;
  }

  // Appends what arrives within `patience`. False if nothing did.
  bool Read(std::string& output, Duration patience) {
    pollfd readable{.fd = pipe_, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(patience.count())) <= 0) return false;
    std::array<char, 4096> chunk{};
    const ssize_t count = read(pipe_, chunk.data(), chunk.size());
    if (count == 0) close(std::exchange(pipe_, -1));
    if (count > 0) output.append(chunk.data(), count);
    return count > 0;
  }

 private:
  pid_t pid_ = 0;
  int pipe_ = -1;
};

}  // namespace

std::string GetEnv(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

const Environment& StartupEnvironment() {
  static const Environment snapshot = [] {
    Environment variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const std::size_t equals = text.find('=');
      if (equals != std::string_view::npos)
        variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return variables;
  }();
  return snapshot;
}

Result<std::string> CaptureOutput(Subprocess program, std::stop_token stop) {
  constexpr std::size_t kLongestOutput = 1 << 20;
  const auto deadline = std::chrono::steady_clock::now() + program.timeout;
  ChildProcess child;
  if (const int error = child.Start(program); error != 0) {
    return Fail("cannot be started: {}", std::generic_category().message(error));
  }
  std::string output;
  std::optional<int> status;
  // The program's end counts, not the pipe's: a browser that it opened may keep the pipe.
  while (child.Read(output, status ? 0ms : 10ms) || !status) {
    if (stop.stop_requested()) return Fail("was cancelled");
    if (output.size() > kLongestOutput) return Fail("wrote more than {} bytes", kLongestOutput);
    if (std::chrono::steady_clock::now() > deadline)
      return Fail("did not finish in {} ms", program.timeout.count());
    if (!status) status = child.Reap();
  }
  if (WIFSIGNALED(*status)) return Fail("was ended by signal {}", WTERMSIG(*status));
  if (WEXITSTATUS(*status) != 0) return Fail("exited with status {}", WEXITSTATUS(*status));
  return output;
}

}  // namespace allot
