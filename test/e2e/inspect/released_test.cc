// What each release stored and offered still reads and works. `released` has a folder for each.
#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

// Later releases may add fields.
void ExpectWithin(JsonView then, JsonView now, const std::string& path) {
  if (then.IsObject()) {
    for (const auto& [key, value] : then.Fields())
      ExpectWithin(value, now[key], fmt::format("{}.{}", path, key));
  } else if (then.IsArray()) {
    ASSERT_EQ(now.Size(), then.Size()) << path;
    auto item = now.Items().begin();
    for (const JsonView earlier : then.Items()) {
      ExpectWithin(earlier, *item, path + "[]");
      ++item;
    }
  } else {
    EXPECT_EQ(now.Dump(), then.Dump()) << path;
  }
}

class ReleasedTest : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string Saved(const std::string& file) {
    return ReadFile(SourceDirectory() / "test/e2e/inspect/released" / GetParam() / file);
  }
};

TEST_P(ReleasedTest, ItsObjectsGiveItsAnswers) {
  for (const std::string command : {"gpus", "queues"}) {
    const JsonDocument then(Saved(command + ".json"));
    ASSERT_GT(then[command].Size(), 0);
    ExpectWithin(then.root(), InspectJson({command}, Saved("cluster.json")).root(), command);
  }
}

TEST_P(ReleasedTest, ItsFlagsAreOffered) {
  const JsonDocument offered(Saved("interface.json"));
  ASSERT_GT(offered["flags"].Size(), 0);
  for (const auto& [command, flags] : offered["flags"].Fields()) {
    const std::string help = RunCommand({AllotProgram(), std::string(command), "--help"}).out;
    for (const std::string& flag : flags.Strings())
      EXPECT_THAT(help, ::testing::ContainsRegex("[ ,]" + flag + "[ ,]")) << command;
  }
}

TEST_P(ReleasedTest, ItsSettingsAreAccepted) {
  const JsonDocument offered(Saved("interface.json"));
  Command command{"gpus"};
  for (const auto& [key, value] : offered["settings"].Fields())
    command.push_back(fmt::format("--set={}={}", key, value.View()));
  ASSERT_GT(command.size(), 1);
  const Output output = Inspect(command, Saved("cluster.json"));
  EXPECT_TRUE(output.ok()) << output.err;
}

INSTANTIATE_TEST_SUITE_P(, ReleasedTest, ::testing::Values("9886710"),
                         [](const auto& release) { return release.param; });

}  // namespace
}  // namespace allot::test
