// What a one-off command writes: its result, and a progress bar on a terminal.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "core/failure.h"
#include "core/time.h"

namespace keyheat {

// Returns the exit status of success.
inline int print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Failure("cannot write to standard output: {}", error_text(errno));
  }
  return 0;
}

class ProgressBar {
 public:
  explicit ProgressBar(std::string (*amount_text)(double)) : amount_text_(amount_text) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (drawn_at_ != 0) draw("");
  }

  // `total` is 0 if it is not known.
  void update(uint64_t done, uint64_t total) {
    constexpr size_t kWidth = 30;
    const Nanos now = monotonic_now();
    if (!on_terminal_ || now - drawn_at_ < kTick) return;
    drawn_at_ = now;
    const std::string amount = amount_text_(static_cast<double>(done));
    if (total == 0) return draw(amount);
    const uint64_t percent = std::min(done, total) * 100 / total;
    draw(fmt::format("[{:<{}}] {:3}%  {} of {}", std::string(percent * kWidth / 100, '#'), kWidth, percent,
                     amount, amount_text_(static_cast<double>(total))));
  }

 private:
  static void draw(const std::string& line) { (void)std::fputs(("\r\033[K" + line).c_str(), stderr); }

  std::string (*amount_text_)(double);
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Nanos drawn_at_ = 0;
};

}  // namespace keyheat
