// Waits once for a reader that has stopped, and not again until it has read something.
#include "core/log.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace keyheat {

void write_log_line(std::string_view line) {
  constexpr int kPatienceMs = 2000;
  static std::atomic<bool> is_stuck = false;
  pollfd stream{STDERR_FILENO, POLLOUT, 0};
  is_stuck = poll(&stream, 1, is_stuck ? 0 : kPatienceMs) == 0;
  if (!is_stuck) (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace keyheat
