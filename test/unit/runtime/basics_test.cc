// The event loop, logs, metrics and digests.

#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "operator/base/digest.h"
#include "operator/base/log.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/http/metrics.h"

namespace allot {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

TEST(EventLoopTest, KeepsTheOrderOfWorkFromAnotherThread) {
  EventLoop loop;
  std::string order;
  const std::jthread other([&] {
    for (const char step : {'a', 'b', 'c'}) loop.Post([&order, step] { order += step; });
    loop.Post([&] { loop.Stop(); }, 1ms);
  });
  loop.Post([&] { order += "never"; }, Duration::max());
  loop.Run();
  EXPECT_EQ(order, "abc");
}

TEST(EventLoopTest, HearsEachTerminationSignal) {
  EventLoop loop;
  int heard = 0;
  loop.OnTermination([&] {
    ++heard;
    loop.Stop();
  });
  for (const int signal : {SIGTERM, SIGINT}) {
    std::raise(signal);
    loop.Run();
  }
  EXPECT_EQ(heard, 2);
}

TEST(EventLoopTest, IsSeededAfresh) { EXPECT_NE(EventLoop().Random(), EventLoop().Random()); }

std::string Logged(log::Format format, std::string_view value) {
  log::Configure(log::Level::kInfo, format);
  testing::internal::CaptureStderr();
  log::Info("it happened", {{"pod", value}});
  log::Debug("too quiet");
  log::Configure(log::Level::kInfo, log::Format::kText);
  return testing::internal::GetCapturedStderr();
}

TEST(LogTest, AValueCannotForgeALineOrDriveATerminal) {
  const std::string hostile = "a\n\"b\\\x1b\xC2\x9B\xFF é";
  const std::string escaped = R"("a\n\"b\\\u001b\u009b)"
                              "\uFFFD é\"";
  EXPECT_THAT(Logged(log::Format::kJson, hostile),
              EndsWith(R"(Z","level":"info","message":"it happened","pod":)" + escaped + "}\n"));
  EXPECT_THAT(Logged(log::Format::kText, hostile), EndsWith("Z info    it happened pod=" + escaped + "\n"));
  EXPECT_THAT(Logged(log::Format::kText, "ns/{name}"), EndsWith(" pod=ns/{name}\n"));
}

TEST(MetricsTest, RendersEachKind) {
  Metrics metrics;
  for (const char* result : {"ok", "ok", "say \"no\""})
    metrics.Count({"binds_total", "Binds."}, {{"result", result}});
  metrics.Set({"gpus", "GPUs."}, {}, 8);
  metrics.ObserveSeconds({"bind_seconds", "Time."}, {}, 0.75);
  EXPECT_THAT(
      metrics.Render(),
      AllOf(HasSubstr("# HELP binds_total Binds."), HasSubstr(R"(binds_total{result="ok"} 2)"),
            HasSubstr(R"({result="say \"no\""} 1)"), HasSubstr("\ngpus 8"),
            HasSubstr(R"(bind_seconds_bucket{le="0.5"} 0)"), HasSubstr(R"(bind_seconds_bucket{le="1"} 1)")));
}

TEST(DigestTest, MatchesPublishedVectors) {
  EXPECT_EQ(Sha256Hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  const std::pair<std::string, std::string> cases[] = {
      {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}};
  for (const auto& [bytes, text] : cases) {
    EXPECT_EQ(Base64Encode(bytes), text);
    EXPECT_EQ(Base64Decode(text), bytes);
  }
  EXPECT_EQ(Base64Decode("-_\n8"), "\xFB\xFF");
  for (const char* bad : {"Z", "Zg=Zg", "Zg=Z", "Z g", "Zm9v    ", "Zm9!"})
    EXPECT_EQ(Base64Decode(bad), std::nullopt) << bad;
}

}  // namespace
}  // namespace allot
