#include "operator/runtime/async/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <random>

namespace allot {

namespace asio = boost::asio;

struct EventLoop::Impl {
  Impl() {
    std::random_device system("/dev/urandom");
    std::seed_seq seed{system(), system(), system(), system()};
    random.seed(seed);
  }

  void AwaitSignal() {
    signals->async_wait([this](boost::system::error_code error, int) {
      if (error) return;
      AwaitSignal();
      on_termination();
    });
  }

  void Nap() {
    std::unique_lock lock(mutex);
    roused.wait_for(lock, nap, [this] { return posted; });
    posted = false;
  }

  void Rouse() {
    const std::scoped_lock lock(mutex);
    posted = true;
    roused.notify_one();
  }

  asio::io_context io;
  std::chrono::microseconds nap{};
  std::mutex mutex;
  std::condition_variable roused;
  bool posted = false;  // By another thread, since the last nap.
  std::mt19937_64 random;
  std::optional<asio::signal_set> signals;
  std::function<void()> on_termination;
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}
EventLoop::~EventLoop() = default;

Instant EventLoop::Now() const { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }
WallTime EventLoop::WallNow() const { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
std::uint64_t EventLoop::Random() { return impl_->random(); }

void EventLoop::Post(std::function<void()> work, Duration delay) {
  if (delay <= Duration::zero()) {
    asio::post(impl_->io, std::move(work));
    if (!impl_->io.get_executor().running_in_this_thread()) impl_->Rouse();
    return;
  }
  constexpr Duration kNever = std::chrono::years(100);  // Nanoseconds overflow not far beyond.
  const auto timer = std::make_shared<asio::steady_timer>(impl_->io, std::min(delay, kNever));
  timer->async_wait([timer, work = std::move(work)](boost::system::error_code) { work(); });
}

asio::io_context& EventLoop::io() { return impl_->io; }

void EventLoop::SetNap(std::chrono::microseconds nap) { impl_->nap = nap; }

void EventLoop::Run() {
  const auto keep_running = asio::make_work_guard(impl_->io);
  while (impl_->io.run_one() > 0) {
    if (impl_->nap.count() > 0) impl_->io.poll();
    if (impl_->nap.count() > 0 && !impl_->io.stopped()) impl_->Nap();
  }
  impl_->io.restart();
}

void EventLoop::Stop() { impl_->io.stop(); }

void EventLoop::OnTermination(std::function<void()> handler) {
  impl_->on_termination = std::move(handler);
  if (impl_->signals) return;
  impl_->signals.emplace(impl_->io, SIGTERM, SIGINT);
  impl_->AwaitSignal();
}

}  // namespace allot
