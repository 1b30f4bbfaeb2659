// The latest lines of a stream, for readers that each go at their own pace. The writer never waits.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <utility>

namespace keyheat {

class EventLog {
 public:
  static constexpr size_t kMaxBytes = 4 << 20;

  enum class Next : uint8_t { kLine, kQuiet, kClosed };

  struct Reader {
    uint64_t position = 0;
    uint64_t lost = 0;  // Lines that were gone before it came to them.
  };

  void append(std::string line) {
    const std::scoped_lock lock(mutex_);
    bytes_ += line.size();
    lines_.push_back(std::move(line));
    for (; bytes_ > kMaxBytes; ++first_) {
      bytes_ -= lines_.front().size();
      lines_.pop_front();
    }
    changed_.notify_all();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  Reader reader() {
    const std::scoped_lock lock(mutex_);
    return {first_ + lines_.size()};
  }

  Next next(Reader& reader, std::string& line, std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    const auto has_line = [&] { return reader.position < first_ + lines_.size(); };
    changed_.wait_for(lock, patience, [&] { return closed_ || has_line(); });
    if (!has_line()) return closed_ ? Next::kClosed : Next::kQuiet;
    if (reader.position < first_) reader.lost += first_ - std::exchange(reader.position, first_);
    line = lines_[reader.position++ - first_];
    return Next::kLine;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> lines_;
  uint64_t first_ = 0;
  size_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace keyheat
