#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace allot::test {

// Empty if the file cannot be read.
[[nodiscard]] std::string ReadFile(const std::filesystem::path& path);
// Makes the folders above it. Only the owner can read the file, and no reader sees half of it.
void WriteFile(const std::filesystem::path& path, std::string_view content);
[[nodiscard]] std::filesystem::path MakeTemporaryDirectory();

[[nodiscard]] std::filesystem::path SourceDirectory();
// $ALLOT_BUILD_DIR, else the folder of the running program.
[[nodiscard]] std::filesystem::path BuildDirectory();
// A program from $KUBEBUILDER_ASSETS, from what hack/setup chose, or from PATH; else the bare name.
[[nodiscard]] std::string FindTool(std::string_view name);

}  // namespace allot::test
