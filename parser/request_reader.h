// Frames requests: arrays of bulk strings, and inline lines. Arguments that nobody wants are skipped by
// length.
#pragma once

#include <utility>

#include "core/key_name.h"
#include "parser/inline_words.h"
#include "parser/line_reader.h"

namespace keyheat {

// A Visitor has:
//   void begin(uint32_t arguments, bool is_inline)
//   bool wants(uint32_t index, uint32_t length, uint32_t wire_bytes)  for every argument
//   void argument(uint32_t index, std::string_view stored)            for each that it wanted
//   void long_argument(uint32_t index, std::string_view stored, std::string_view whole)  before, if it is cut
//   void lose_argument(uint32_t index)                                in its place, if a hole cut it
//   void pass(uint32_t index, std::string_view piece)                 for each that it did not want
class RequestReader {
 public:
  static constexpr int64_t kMaxArguments = INT32_MAX;
  static constexpr int64_t kMaxArgumentBytes = INT32_MAX;
  static constexpr size_t kMaxInlineBytes = 64 << 10;

  enum class Result : uint8_t { kRequest, kMore, kBlank, kError, kHttp };

  // Reads up to the end of one request.
  template <typename Visitor>
  Result read(const char*& at, const char* end, Visitor& visitor) {
    const char* start = at;
    const Result result = advance(at, end, visitor);
    bytes_ += static_cast<uint64_t>(at - start);
    return result;
  }

  // Whether the hole lies inside an argument, so that the framing holds. It may end the request.
  template <typename Visitor>
  Result skip(uint32_t bytes, Visitor& visitor) {
    if (state_ != State::kBody || bytes > body_left_ || (wanted_ && index_ == 0)) return Result::kError;
    if (wanted_ && body_left_ > 2) {
      visitor.lose_argument(index_);
      wanted_ = false;
    }
    bytes_ += bytes;
    body_left_ -= bytes;
    return body_left_ == 0 && finish_body(visitor) ? Result::kRequest : Result::kMore;
  }

  // The wire bytes of the request so far. Taking them readies the reader for the next.
  uint64_t take_bytes() { return std::exchange(bytes_, 0); }
  bool is_idle() const { return state_ == State::kStart; }
  size_t memory_bytes() const { return inline_.capacity() + text_.memory_bytes(); }

  void clear() {
    state_ = State::kStart;
    bytes_ = 0;
    line_.clear();
    inline_ = std::string();
  }

 private:
  enum class State : uint8_t { kStart, kCount, kLength, kBody, kInline };

  template <typename Visitor>
  Result advance(const char*& at, const char* end, Visitor& visitor) {
    if (state_ == State::kStart) state_ = *at == '*' ? State::kCount : State::kInline;
    if (state_ == State::kInline) [[unlikely]] {
      return read_inline(at, end, visitor);
    }
    Line line;
    if (state_ == State::kCount) {
      const Read read = line_.read(at, end, line);
      if (read == Read::kMore) return Result::kMore;
      if (read == Read::kError || !line.numeric || line.number > kMaxArguments) return Result::kError;
      state_ = line.number > 0 ? State::kLength : State::kStart;
      if (line.number <= 0) return Result::kBlank;
      arguments_ = static_cast<uint32_t>(line.number);
      index_ = 0;
      visitor.begin(arguments_, false);
    }
    while (at < end) {
      if (state_ == State::kLength) [[likely]] {
        const Read read = line_.read(at, end, line);
        if (read == Read::kMore) return Result::kMore;
        if (read == Read::kError || line.type != '$' || !line.numeric || line.number < 0 ||
            line.number > kMaxArgumentBytes) {
          return Result::kError;
        }
        const auto length = static_cast<uint32_t>(line.number);
        wanted_ = visitor.wants(index_, length, line.bytes + length + 2);
        if (end - at >= line.number + 2 && (!wanted_ || length <= kWholeNameBytes)) [[likely]] {
          if (at[length] != '\r' || at[length + 1] != '\n') return Result::kError;
          wanted_ ? visitor.argument(index_, {at, length}) : visitor.pass(index_, {at, length});
          at += length + 2;
          if (++index_ < arguments_) continue;
          state_ = State::kStart;
          return Result::kRequest;
        }
        state_ = State::kBody;
        body_left_ = length + 2;
        text_.clear();
      }
      if (!read_body(at, end, visitor)) return Result::kError;
      if (body_left_ == 0 && finish_body(visitor)) return Result::kRequest;
    }
    return Result::kMore;
  }

  template <typename Visitor>
  bool read_body(const char*& at, const char* end, Visitor& visitor) {
    if (body_left_ > 2) {
      const auto count = static_cast<uint32_t>(std::min<int64_t>(body_left_ - 2, end - at));
      wanted_ ? text_.append({at, count}) : visitor.pass(index_, {at, count});
      at += count;
      body_left_ -= count;
    }
    for (; at < end && body_left_ > 0; ++at, --body_left_) {
      if (*at != (body_left_ == 2 ? '\r' : '\n')) return false;
    }
    return true;
  }

  template <typename Visitor>
  void give_text(uint32_t index, Visitor& visitor) {
    const std::string_view stored = text_.finish();
    if (const std::optional<std::string_view> whole = text_.whole(); whole && is_cut(stored))
      visitor.long_argument(index, stored, *whole);
    visitor.argument(index, stored);
  }

  // Returns whether that was the last argument.
  template <typename Visitor>
  bool finish_body(Visitor& visitor) {
    if (wanted_) give_text(index_, visitor);
    state_ = ++index_ < arguments_ ? State::kLength : State::kStart;
    return is_idle();
  }

  template <typename Visitor>
  [[gnu::noinline]] Result read_inline(const char*& at, const char* end, Visitor& visitor) {
    const char* newline = std::find(at, end, '\n');
    if (inline_.size() + static_cast<size_t>(newline - at) > kMaxInlineBytes) return Result::kError;
    inline_.append(at, newline);
    at = newline;
    if (at == end) return Result::kMore;
    ++at;
    state_ = State::kStart;
    const auto words = inline_words(std::exchange(inline_, {}));
    if (!words) return Result::kError;
    if (words->empty()) return Result::kBlank;
    if (words->size() == 3 && words->back().size() == 8 && words->back().starts_with("HTTP/"))
      return Result::kHttp;
    visitor.begin(static_cast<uint32_t>(words->size()), true);
    for (uint32_t index = 0; const std::string& word : *words) {
      const auto length = static_cast<uint32_t>(word.size());
      if (visitor.wants(index, length, length)) {
        text_.clear();
        text_.append(word);
        give_text(index, visitor);
      } else {
        visitor.pass(index, word);
      }
      ++index;
    }
    return Result::kRequest;
  }

  LineReader line_;
  uint64_t bytes_ = 0;
  uint32_t arguments_ = 0;
  uint32_t index_ = 0;
  uint32_t body_left_ = 0;  // With the line end.
  State state_ = State::kStart;
  bool wanted_ = false;
  NameBuilder text_;
  std::string inline_;
};

}  // namespace keyheat
