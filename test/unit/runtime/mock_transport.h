#pragma once

#include <gmock/gmock.h>

#include "test/unit/runtime/scripted_api.h"

namespace allot::fixtures {

// GoogleMock answers each request, a millisecond later. A test feeds the stream that is open by hand.
class MockTransport : public ScriptedTransport {
 public:
  explicit MockTransport(Loop& loop)
      : ScriptedTransport(loop,
                          [this](const ApiRequest& it) { return Answer(it.method, it.path, it.body); }) {}

  MOCK_METHOD(ApiResponse, Answer,
              (const std::string& method, const std::string& path, const std::string& body));
  MOCK_METHOD(void, Watching, (const std::string& path));

  std::unique_ptr<Stream> Open(ApiRequest request, std::function<void(std::string_view)> line,
                               std::function<void(ApiResponse)> done) override {
    Watching(request.path);
    auto stream = std::make_unique<OpenStream>();
    stream->ends = std::make_shared<Ends>(Ends{std::move(line), std::move(done)});
    open_ = stream->ends;
    return stream;
  }

  void Emit(std::string_view line) { Opened()->line(line); }
  void End(ApiResponse how) { Opened()->done(std::move(how)); }

 private:
  struct Ends {
    std::function<void(std::string_view)> line;
    std::function<void(ApiResponse)> done;
  };
  struct OpenStream final : Stream {
    std::shared_ptr<Ends> ends;
  };

  // Throws, which fails the test, if no stream is open.
  [[nodiscard]] std::shared_ptr<Ends> Opened() const { return std::shared_ptr<Ends>(open_); }

  std::weak_ptr<Ends> open_;
};

class MockedApiTest : public ::testing::Test {
 protected:
  // Runs the task in the background. Its result appears once it has one.
  template <typename Awaitable, typename T>
  void Begin(Awaitable task, std::optional<T>& result) {
    scope.Spawn(Into(std::move(task), result));
    loop.RunFor(10ms);
  }

  ManualLoop loop;
  ::testing::NiceMock<MockTransport> server{loop};
  Api api{loop, server};
  Scope scope{loop};

 private:
  template <typename Awaitable, typename T>
  static Task<> Into(Awaitable task, std::optional<T>& result) {
    result.emplace(co_await task);
  }
};

}  // namespace allot::fixtures
