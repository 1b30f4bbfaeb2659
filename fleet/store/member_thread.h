// Starts a thread with all signals blocked, so that a closed store connection cannot raise SIGPIPE in the
// application.
#pragma once

#include <csignal>
#include <thread>

namespace keyheat {

template <typename Run>
std::jthread member_thread(Run run) {
  return std::jthread([run = std::move(run)](const std::stop_token& stop) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    run(stop);
  });
}

}  // namespace keyheat
