// Tells which arguments of a request are keys, as they go by.
#pragma once

#include "core/ascii.h"
#include "parser/commands.h"

namespace keyheat {

class KeyFinder {
 public:
  void begin(const Command& command, uint32_t arguments) {
    command_ = &command;
    arguments_ = arguments;
    operands_until_ = 0;
    next_spec_ = 0;
    take_fixed_spec();
  }

  bool is_key(uint32_t index) const { return index == next_; }

  // Moves past the key at hand.
  Op take_key() {
    const Op op = op_;
    next_ += step_;
    if (next_ > last_) take_fixed_spec();
    return op;
  }

  // Any short argument from Command::words_from on that is no key.
  void on_word(uint32_t index, std::string_view word) {
    if (index <= operands_until_) return;
    for (const KeySpec& spec : command_->specs) {
      const uint32_t anchor = spec.anchor;
      if (spec.kind == KeySpec::Kind::kNone) return;
      if (spec.kind == KeySpec::Kind::kCounted && index == anchor) {
        const int64_t keys = parse_number<uint32_t>(word).value_or(0);
        // The server refuses a count past the arguments, and what follows may then be values.
        if (index + keys * spec.step < arguments_) start(spec, index + 1, index + keys * spec.step);
      } else if (spec.kind == KeySpec::Kind::kUnder ? index == anchor
                                                    : spec.kind == KeySpec::Kind::kAfter && index >= anchor) {
        if (is_word(word, spec.word)) return start_after(spec, index);
        if (spec.kind == KeySpec::Kind::kAfter) operands_until_ = index + operands_of(word);
      }
    }
  }

 private:
  static constexpr int64_t kNoKey = -1;

  // An option's operand may spell a keyword, and MIGRATE's is a password.
  static uint32_t operands_of(std::string_view option) {
    if (is_word(option, "auth2") || is_word(option, "limit")) return 2;
    return is_word(option, "auth") || is_word(option, "by") || is_word(option, "get") ? 1 : 0;
  }

  void take_fixed_spec() {
    next_ = kNoKey;
    const KeySpec& spec = command_->specs[next_spec_];
    if (spec.kind != KeySpec::Kind::kFixed) return;
    ++next_spec_;
    start_after(spec, 0);
  }

  void start_after(const KeySpec& spec, int64_t index) {
    const int64_t last = spec.last < 0 ? int64_t{arguments_} + spec.last : index + spec.last;
    start(spec, index + spec.first, spec.first_half ? index + (last - index) / 2 : last);
  }

  void start(const KeySpec& spec, int64_t first, int64_t last) {
    next_ = first <= last ? first : kNoKey;
    last_ = last;
    step_ = spec.step;
    op_ = spec.op;
  }

  const Command* command_ = nullptr;
  int64_t next_ = kNoKey;
  int64_t last_ = 0;
  uint32_t arguments_ = 0;
  uint32_t operands_until_ = 0;
  uint8_t next_spec_ = 0;
  uint8_t step_ = 1;
  Op op_ = Op::kNone;
};

}  // namespace keyheat
