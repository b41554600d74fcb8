#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <string>

#include "operator/runtime/pki/pki.h"

namespace allot::fixtures {

template <typename T>
std::string ErrorOf(const Result<T>& result) {
  return result ? "(no error)" : result.error();
}

class TempDir {
 public:
  TempDir() : path_(testing::TempDir() + "allot-XXXXXX") { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  TempDir(const TempDir&) = delete;
  ~TempDir() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view content) {
    const std::filesystem::path file = path_ + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << content;
    return file;
  }

 private:
  std::string path_;
};

class ScopedEnv {
 public:
  ScopedEnv(const char* name, const std::string& value) : name_(name) {
    if (const char* const old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedEnv(const ScopedEnv&) = delete;
  ~ScopedEnv() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

class TestCa {
 public:
  [[nodiscard]] const std::string& pem() const { return ca_.certificate; }

  // A server's identity if there are hosts, else a client's.
  [[nodiscard]] TlsIdentity Issue(std::string name, std::set<std::string> hosts = {}) const {
    const TlsIdentity leaf = pki::IssueLeaf(ca_, {std::move(name), std::move(hosts)}, validity_).value();
    return {leaf.certificate, leaf.key, pem()};
  }

 private:
  WallTime now_ = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  pki::Validity validity_{now_, now_ + 60min};
  TlsIdentity ca_ = pki::IssueCa({}, validity_).value();
};

}  // namespace allot::fixtures
