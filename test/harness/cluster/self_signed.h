#pragma once

#include <filesystem>

#include "test/harness/cluster/checked.h"

namespace allot::test {

// Writes tls.crt and tls.key for 127.0.0.1, where another project's webhook looks for them. Returns the
// first.
inline std::filesystem::path MakeSelfSigned(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  Checked(RunCommand({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                      "-nodes", "-subj", "/CN=webhook", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                      folder / "tls.key", "-out", folder / "tls.crt"}));
  return folder / "tls.crt";
}

}  // namespace allot::test
