// Notices when the rules file has new content. Reading it each time also sees a swapped symbolic link, which
// is how Kubernetes updates a ConfigMap.
#pragma once

#include <atomic>
#include <future>

#include "agent/files.h"
#include "agent/reading_thread.h"
#include "core/failure.h"
#include "core/key_name.h"
#include "core/log.h"
#include "detect/rules.h"

namespace keyheat {

class RulesWatcher {
 public:
  RulesWatcher(std::string path, NamePolicy secret) : path_(std::move(path)), secret_(std::move(secret)) {}

  // Throws a Failure if the file is bad.
  Rules load() {
    if (path_.empty()) return {};
    applied_ = latest_ = read();
    return parse(applied_);
  }

  // Call before the capabilities are dropped. Without them even root cannot enter another user's home.
  void keep_access() {
    const auto is_shut_out = [this] {
      drop_capabilities();
      return !read().error.empty();
    };
    if (!path_.empty() && std::async(std::launch::async, is_shut_out).get()) reader_.emplace();
  }

  // New rules, if there are any and they are good. Unless `forced`, content must be the same twice in a row,
  // so that a file in the middle of being saved is not taken.
  std::optional<Rules> poll(bool forced) {
    if (path_.empty()) return std::nullopt;
    Content content;
    const auto look = [&] { content = read(); };
    reader_ ? reader_->run(look) : look();
    const bool is_stable = content == latest_;
    latest_ = std::move(content);
    if (!forced && (!is_stable || latest_ == applied_)) return std::nullopt;
    applied_ = latest_;
    try {
      Rules fresh = parse(applied_);
      log("reloaded the rules from {}", escape(path_));
      is_ok_ = true;
      return fresh;
    } catch (const Failure& failure) {
      log("{}; the running rules stay", failure.what());
      is_ok_ = false;
      ++failures_;
      return std::nullopt;
    }
  }

  // Of the file that the latest rules came from, until the next poll.
  std::optional<std::string> content() const {
    return path_.empty() ? std::nullopt : std::optional(applied_.text);
  }
  uint64_t failures() const { return failures_; }
  // Whether an agent would start with the file as it is.
  bool is_ok() const { return is_ok_; }

 private:
  struct Content {
    std::string text;
    std::string error;
    bool operator==(const Content&) const = default;
  };

  Content read() const {
    try {
      return {read_file(path_, "rules file", Rules::kMaxFileBytes), ""};
    } catch (const Failure& failure) {
      return {"", failure.what()};
    }
  }

  Rules parse(const Content& content) const {
    if (!content.error.empty()) throw Failure("{}", content.error);
    return parse_rules(content.text, escape(path_), secret_);
  }

  std::string path_;
  NamePolicy secret_;
  Content latest_;
  Content applied_;
  std::atomic<uint64_t> failures_ = 0;
  std::atomic<bool> is_ok_ = true;
  std::optional<ReadingThread> reader_;
};

}  // namespace keyheat
