#include "operator/base/process.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/search_path.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

namespace allot {

std::string GetEnv(const std::string& name, const std::string& fallback) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr || *value == '\0' ? fallback : value;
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
  namespace bp = boost::process;
  constexpr std::size_t kLongestOutput = 1 << 20;
  const auto deadline = std::chrono::steady_clock::now() + program.timeout;
  // Not bp::environment: its look-ups read past the end of shorter entries.
  std::vector<char*> environment;
  environment.reserve(program.environment.size() + 1);
  for (auto& [name, value] : program.environment) environment.push_back(value.insert(0, name + "=").data());
  environment.push_back(nullptr);
  const std::string& name = program.argv.front();
  const std::unique_ptr<FILE, int (*)(FILE*)> input(
      program.shares_input ? fdopen(dup(STDIN_FILENO), "r") : std::fopen("/dev/null", "re"), std::fclose);
  if (!input) return Fail("cannot be started: there is no input to give it");
  bp::pipe pipe;
  std::error_code error;
  bp::child child(
      bp::exe = name.find('/') == std::string::npos ? bp::search_path(name).string() : name,
      bp::args = std::vector(program.argv.begin() + 1, program.argv.end()),
      bp::extend::on_setup = [&](auto& launch) { launch.env = environment.data(); },
      (bp::std_in < input.get()), (bp::std_out > pipe), error,
      // Asio's sockets would survive exec.
      bp::extend::on_exec_setup = [](auto&) { close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC); });
  if (error) return Fail("cannot be started: {}", error.message());
  const auto end = [&](tl::unexpected<std::string> why) {
    if (child.running(error)) kill(child.id(), SIGKILL);
    child.wait(error);
    return why;
  };
  std::string output;
  // The program's end counts, not the pipe's: a browser that it opened may keep the pipe.
  for (std::array<char, 4096> chunk{};;) {
    const bool running = child.running(error);
    pollfd readable{.fd = pipe.native_source(), .events = POLLIN};
    const ssize_t count =
        poll(&readable, 1, running ? 10 : 0) > 0 ? read(readable.fd, chunk.data(), chunk.size()) : -1;
    if (count == 0) pipe.close();
    if (count > 0) output.append(chunk.data(), count);
    if (count <= 0 && !running) break;
    if (stop.stop_requested()) return end(Fail("was cancelled"));
    if (output.size() > kLongestOutput) return end(Fail("wrote more than {} bytes", kLongestOutput));
    if (std::chrono::steady_clock::now() > deadline)
      return end(Fail("did not finish in {} ms", program.timeout.count()));
  }
  if (WIFSIGNALED(child.native_exit_code())) return Fail("was ended by signal {}", child.exit_code());
  if (child.exit_code() != 0) return Fail("exited with status {}", child.exit_code());
  return output;
}

}  // namespace allot
