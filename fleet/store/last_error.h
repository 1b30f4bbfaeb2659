// The latest error message of one thread, which any thread may read. Empty if there is no error.
#pragma once

#include <mutex>
#include <string>

namespace keyheat {

class LastError {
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
