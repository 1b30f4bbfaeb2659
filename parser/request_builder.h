// Turns a request's arguments into a queued Request: its command, keys, sizes and options.
#pragma once

#include "core/health.h"
#include "core/key_name.h"
#include "parser/key_finder.h"
#include "parser/request_queue.h"
#include "parser/script_names.h"
#include "parser/whole_string.h"

namespace keyheat {

// The Visitor of a RequestReader.
class RequestBuilder {
 public:
  static constexpr uint32_t kMaxKeys = 1 << 18;

  RequestBuilder(RequestQueue& queue, EventSink& sink, Health& health, ScriptNames& scripts)
      : queue_(queue), sink_(sink), health_(health), scripts_(scripts) {}

  // The request being read, once its name has been seen.
  Request* request() { return request_ != nullptr && request_->command != nullptr ? request_ : nullptr; }
  void clear() {
    request_ = nullptr;
    if (!script_text_.empty()) [[unlikely]] {
      std::string().swap(script_text_);
    }
  }

  void begin(uint32_t arguments, bool is_inline) {
    request_ = &queue_.open();
    request_->arguments = arguments;
    request_->is_inline = is_inline;
    value_index_ = kNoIndex;
  }

  bool wants(uint32_t index, uint32_t length, uint32_t wire_bytes) {
    if (index == 0) {
      if (length > kMaxCommandNameBytes) argument(0, {});
      return length <= kMaxCommandNameBytes;
    }
    if (finder_.is_key(index)) {
      key_wire_bytes_ = wire_bytes;
      return true;
    }
    request_->payload += length;
    if (index == 1) script_bytes_ = length;
    if (index == value_index_) {
      RequestKey& key = queue_.last_key();
      key.value_bytes = length;
      if (keys_own_bytes_) own(key, wire_bytes);
    }
    return index >= words_from_ && (length <= kMaxWordBytes || index == name_index_);
  }

  void argument(uint32_t index, std::string_view text) {
    if (index == 0) {
      set_command(find_command(text));
    } else if (finder_.is_key(index)) {
      add_key(index, text);
    } else {
      finder_.on_word(index, text);
      on_word(index, text);
    }
  }

  void pass(uint32_t index, std::string_view piece) {
    if (index == 1 && request_->command->script != Command::Script::kNone) [[unlikely]] {
      on_script_piece(piece);
    }
  }
  size_t memory_bytes() const { return script_text_.capacity(); }

  void long_argument(uint32_t index, std::string_view stored, std::string_view whole) {
    if (finder_.is_key(index)) sink_.on_long_name(stored, whole);
  }
  void lose_argument(uint32_t index);

  // The fast path, in place of a RequestReader, for the arguments of a command of one key. Null unless all
  // are at hand. `queue` is this builder's. The caller passes it since it has it in a register, and has
  // called reclaim().
  Request* read_fast(RequestQueue& queue, const Command& command, uint32_t arguments, const char*& at,
                     const char* end) {
    std::string_view text;
    if (!pass_whole_string(at, end, text) || text.size() > kWholeNameBytes) [[unlikely]] {
      return nullptr;
    }
    Request& request = queue.open_next();
    request.command = &command;
    request.arguments = arguments;
    RequestKey& key = queue.add_key(request, text, command.specs[0].op);
    for (uint32_t index = 2; index < arguments; ++index) {
      if (!pass_whole_string(at, end, text)) [[unlikely]] {
        return nullptr;
      }
      request.payload += text.size();
      if (index == 1 + value_offset(command)) key.value_bytes = static_cast<uint32_t>(text.size());
      if (index >= command.words_from) [[unlikely]] {
        on_fast_word(request, index, text);
      }
    }
    return &request;
  }

 private:
  static constexpr uint32_t kNoIndex = UINT32_MAX;
  static constexpr uint32_t kMaxWordBytes = 20;

  static uint32_t value_offset(const Command& command) { return command.role == Role::kSetEx ? 2 : 1; }

  void expect_words(const Command& command) {
    words_from_ = command.words_from == Command::kNoWords ? kNoIndex : command.words_from;
    name_index_ = kNoIndex;
    operands_until_ = 0;
  }

  void set_command(const Command& command) {
    request_->command = &command;
    finder_.begin(command, request_->arguments);
    expect_words(command);
    if (command.role == Role::kPublish || (command.role == Role::kAuth && request_->arguments == 3))
      name_index_ = 1;
    keys_own_bytes_ =
        command.role == Role::kMget || command.role == Role::kMset || command.role == Role::kMsetNx;
  }

  void add_key(uint32_t index, std::string_view name) {
    const Role role = request_->command->role;
    if (request_->keys == kMaxKeys) [[unlikely]] {
      return lose_argument(index);
    }
    const Op op = finder_.take_key();
    if (role == Role::kMigrate && index == 3 && name.empty()) return;  // Stands for the KEYS option.
    RequestKey& key = queue_.add_key(*request_, name, op);
    if (keys_own_bytes_) own(key, key_wire_bytes_);
    value_index_ = index + value_offset(*request_->command);
  }

  // Until the request ends, `shared_bytes` holds the negative of what the keys own.
  void own(RequestKey& key, uint32_t bytes) {
    key.own_bytes += bytes;
    request_->shared_bytes -= bytes;
  }

  void on_script_piece(std::string_view piece);
  void on_fast_word(Request& request, uint32_t index, std::string_view word);
  void on_word(uint32_t index, std::string_view word);
  void on_stream_add_word(std::string_view word);
  void on_replication_word(uint32_t index, std::string_view word);
  void add_user(std::string_view name);
  void on_client_word(uint32_t index, std::string_view word);

  RequestQueue& queue_;
  EventSink& sink_;
  Health& health_;
  ScriptNames& scripts_;
  Request* request_ = nullptr;
  KeyFinder finder_;
  uint32_t words_from_ = kNoIndex;
  uint32_t value_index_ = kNoIndex;
  uint32_t name_index_ = kNoIndex;  // Where a name that is no key's is.
  uint32_t operands_until_ = 0;     // Arguments up to this one belong to an option.
  uint32_t key_wire_bytes_ = 0;
  bool is_client_reply_ = false;  // The subcommand of CLIENT is REPLY, and not SETINFO.
  bool expects_user_ = false;     // At `name_index_`, in HELLO.
  bool keys_own_bytes_ = false;   // Each key has bytes of its own.
  uint32_t script_bytes_ = 0;
  std::string script_text_;  // Only while a script that spans chunks is being read.
};

}  // namespace keyheat
