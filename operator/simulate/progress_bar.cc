#include "operator/simulate/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

namespace allot {

ProgressBar::ProgressBar() : visible_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (percent_ >= 0) fmt::print(stderr, "\r{:32}\r", "");
}

void ProgressBar::Show(double done) {
  const int percent = static_cast<int>(done * 100);
  if (!visible_ || std::exchange(percent_, percent) == percent) return;
  fmt::print(stderr, "\r[{:<25}] {:>3}%", std::string(percent / 4, '#'), percent);
}

}  // namespace allot
