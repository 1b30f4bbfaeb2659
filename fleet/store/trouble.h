// What one thread has last found wrong, for any thread to read. Empty while all is well.
#pragma once

#include <mutex>
#include <string>

namespace keyheat {

class Trouble {
 public:
  std::string get() const {
    const std::scoped_lock lock(mutex_);
    return text_;
  }
  void set(std::string text) {
    const std::scoped_lock lock(mutex_);
    text_ = std::move(text);
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

}  // namespace keyheat
