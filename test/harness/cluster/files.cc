#include "test/harness/cluster/files.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace allot::test {

namespace fs = std::filesystem;

std::string ReadFile(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

void WriteFile(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  const fs::path draft = path.string() + ".new";
  std::ofstream file(draft);
  fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
  file << content;
  file.close();
  fs::rename(draft, path);
}

fs::path MakeTemporaryDirectory() {
  std::string name = fs::temp_directory_path() / "allot-XXXXXX";
  if (!mkdtemp(name.data())) throw fs::filesystem_error("mkdtemp", name, {errno, std::generic_category()});
  return name;
}

fs::path SourceDirectory() { return ALLOT_SOURCE_DIR; }

fs::path BuildDirectory() {
  const char* given = std::getenv("ALLOT_BUILD_DIR");
  return given && *given ? fs::absolute(given) : fs::read_symlink("/proc/self/exe").parent_path();
}

std::string FindTool(std::string_view name) {
  const char* assets = std::getenv("KUBEBUILDER_ASSETS");
  for (const fs::path& folder : {fs::path(assets ? assets : ""), SourceDirectory() / ".tools/bin"}) {
    if (!folder.empty() && access((folder / name).c_str(), X_OK) == 0) return fs::absolute(folder / name);
  }
  return std::string(name);
}

}  // namespace allot::test
