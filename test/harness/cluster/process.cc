#include "test/harness/cluster/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

// The child gets the three streams, default signal handling, and nothing else of ours.
Result<pid_t> SpawnProcess(Command command, const std::array<int, 3>& streams, short flags) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGDEF));

  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Fail("cannot run {}: {}", command[0], std::strerror(error));
  return pid;
}

// Unlike a pipe, it never fills.
class MemoryFile {
 public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  ~MemoryFile() { close(fd_); }

  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] std::string Content() const { return ReadFile(fmt::format("/proc/self/fd/{}", fd_)); }

 private:
  int fd_ = memfd_create("stream", MFD_CLOEXEC);
};

}  // namespace

Output RunCommand(const Command& command, std::string_view input) {
  const MemoryFile in, out, err;
  if (pwrite(in.fd(), input.data(), input.size(), 0) < 0)
    return {.exit_code = 127, .err = std::strerror(errno)};
  const auto pid = SpawnProcess(command, {in.fd(), out.fd(), err.fd()}, 0);
  if (!pid) return {.exit_code = 127, .err = pid.error()};
  int status = 0;
  while (waitpid(*pid, &status, 0) < 0 && errno == EINTR) {
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out.Content(), err.Content()};
}

std::optional<std::string> ProcessStartTime(pid_t pid) {
  // The fields of proc_pid_stat(5), counted from the one after the program's name.
  constexpr std::size_t kState = 0, kThreads = 17, kStartTime = 19;
  const std::string stat = ReadFile(fmt::format("/proc/{}/stat", pid));
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = Split(std::string_view(stat).substr(name_end + 2), ' ');
  // A zombie keeps its ports until its last thread is gone.
  if (fields.size() <= kStartTime || (fields[kState] == "Z" && ParseInt(fields[kThreads]) <= 1))
    return std::nullopt;
  return std::string(fields[kStartTime]);
}

bool Eventually(const std::function<bool()>& condition, Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (Duration pause = 5ms; !condition(); pause = std::min(pause * 2, 100ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::vector<Daemon> Daemon::AllIn(const std::filesystem::path& dir) {
  std::vector<Daemon> daemons;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(dir / "state", missing)) {
    if (entry.path().extension() == ".command") daemons.emplace_back(dir, entry.path().stem());
  }
  return daemons;
}

Result<> Daemon::Start(const Command& command) const {
  if (pid()) return Fail("{} is already running", name_);
  WriteFile(StateFile("command"), Join(command, std::string_view("\0", 1)));
  const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int output = open(log().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  const auto child = SpawnProcess(command, {null, output, output}, POSIX_SPAWN_SETSID);
  close(null);
  close(output);
  if (!child)
    return Fail("{}; hack/setup installs the tools, and hack/cluster builds the rest", child.error());
  WriteFile(StateFile("started"), ProcessStartTime(*child).value_or(""));
  WriteFile(PidFile(), fmt::format("{}\n", *child));
  return {};
}

Result<> Daemon::StartAgain() const {
  const std::string recorded = ReadFile(StateFile("command"));
  if (recorded.empty()) return Fail("{} was never started in {}", name_, dir_.string());
  const auto words = Split(recorded, '\0');
  return Start(Command(words.begin(), words.end()));
}

void Daemon::Signal(int signal) const {
  if (const auto running = pid()) kill(*running, signal);
}

void Daemon::Stop(Duration grace) const {
  if (const auto running = pid()) {
    const auto gone = [this] { return !pid(); };
    if (grace > 0ms) Signal(SIGTERM);
    if (!Eventually(gone, grace)) kill(-*running, SIGKILL);
    Eventually(gone);
    waitpid(*running, nullptr, WNOHANG);
  }
  std::filesystem::remove(PidFile());
}

std::optional<pid_t> Daemon::pid() const {
  const auto recorded = static_cast<pid_t>(ParseInt(Trim(ReadFile(PidFile()))).value_or(0));
  if (recorded <= 1 || ProcessStartTime(recorded) != ReadFile(StateFile("started"))) return std::nullopt;
  return recorded;
}

std::string Daemon::LogTail() const {
  constexpr std::size_t kBytes = 3000;
  const std::string text = ReadFile(log());
  const std::size_t start = text.size() > kBytes ? text.rfind('\n', text.size() - kBytes) + 1 : 0;
  return fmt::format("The end of {}:\n{}", log().string(), text.substr(start));
}

std::filesystem::path Daemon::StateFile(std::string_view extension) const {
  return dir_ / "state" / fmt::format("{}.{}", name_, extension);
}

}  // namespace allot::test
