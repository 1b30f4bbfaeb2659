// Turns a request's arguments into a queued Request: its command, keys, sizes and options.
#pragma once

#include "core/health.h"
#include "parser/key_finder.h"
#include "parser/request_queue.h"

namespace keyheat {

// The Visitor of a RequestReader.
class RequestBuilder {
 public:
  static constexpr uint32_t kMostKeys = 1 << 18;

  RequestBuilder(RequestQueue& queue, Health& health) : queue_(queue), health_(health) {}

  // The request being read, once its name has been seen.
  Request* request() { return request_ != nullptr && request_->command != nullptr ? request_ : nullptr; }
  void clear() { request_ = nullptr; }

  void begin(uint32_t arguments, bool is_inline) {
    request_ = &queue_.open();
    request_->arguments = arguments;
    request_->is_inline = is_inline;
    value_index_ = kNoIndex;
  }

  bool wants(uint32_t index, uint32_t length, uint32_t wire_bytes) {
    if (index == 0) {
      if (length > kLongestCommandName) argument(0, {});
      return length <= kLongestCommandName;
    }
    if (finder_.is_key(index)) {
      key_wire_bytes_ = wire_bytes;
      return true;
    }
    request_->payload += length;
    request_->largest = std::max(request_->largest, length);
    if (index == value_index_) {
      RequestKey& key = queue_.last_key();
      key.value_bytes = length;
      if (splits_) own(key, wire_bytes);
    }
    return index >= words_from_ && (length <= kLongestWord || index == name_index_);
  }

  void argument(uint32_t index, std::string_view text) {
    if (index == 0) {
      set_command(find_command(text));
    } else if (finder_.is_key(index)) {
      add_key(index, text);
    } else {
      on_word(index, text);
    }
  }

  void lose_argument(uint32_t index);

 private:
  static constexpr uint32_t kNoIndex = UINT32_MAX;
  static constexpr uint32_t kLongestWord = 20;

  void set_command(const Command& command) {
    request_->command = &command;
    finder_.begin(command, request_->arguments);
    words_from_ = command.words_from == Command::kNoWords ? kNoIndex : command.words_from;
    name_index_ = kNoIndex;
    operands_until_ = 0;
    splits_ = command.role == Role::kMget || command.role == Role::kMset || command.role == Role::kMsetNx;
  }

  void add_key(uint32_t index, std::string_view name) {
    const Role role = request_->command->role;
    if (request_->keys == kMostKeys) [[unlikely]] {
      return lose_argument(index);
    }
    const Op op = finder_.take_key();
    if (role == Role::kMigrate && index == 3 && name.empty()) return;  // Stands for the KEYS option.
    RequestKey& key = queue_.add_key(name, op);
    if (splits_) own(key, key_wire_bytes_);
    value_index_ = index + (role == Role::kSetEx ? 2 : 1);
  }

  // Until the request ends, `shared_bytes` holds the negative of what the keys own.
  void own(RequestKey& key, uint32_t bytes) {
    key.own_bytes += bytes;
    request_->shared_bytes -= bytes;
  }

  void on_word(uint32_t index, std::string_view word);
  void on_client_word(uint32_t index, std::string_view word);

  RequestQueue& queue_;
  Health& health_;
  Request* request_ = nullptr;
  KeyFinder finder_;
  uint32_t words_from_ = kNoIndex;
  uint32_t value_index_ = kNoIndex;
  uint32_t name_index_ = kNoIndex;  // Where the client's name or library is.
  uint32_t operands_until_ = 0;
  uint32_t key_wire_bytes_ = 0;
  uint8_t subcommand_ = 0;
  bool splits_ = false;  // Each key has bytes of its own.
};

}  // namespace keyheat
