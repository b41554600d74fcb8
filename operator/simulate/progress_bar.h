#pragma once

namespace allot {

// A bar on standard error, if that is a terminal. It leaves no trace.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar();

  // From 0 to 1. Cheap when the picture stays the same.
  void Show(double done);

 private:
  const bool visible_;
  int percent_ = -1;
};

}  // namespace allot
