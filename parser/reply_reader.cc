// The token loop, for every reply but the simplest.
#include "parser/reply_reader.h"

#include <utility>

namespace keyheat {
namespace {

constexpr uint64_t kNothingIgnored = UINT64_MAX;
constexpr int64_t kMaxLength = INT32_MAX;

ErrorClass error_class(std::string_view text) { return error_class_of(text.substr(0, text.find(' '))); }

Reply::Word status_word(std::string_view text) {
  if (text.size() <= 2) return Reply::Word::kOther;
  if (text == "QUEUED") return Reply::Word::kQueued;
  if (text == "none") return Reply::Word::kTypeNone;
  return text.size() > 11 && is_digit(text[0]) && text[10] == '.' ? Reply::Word::kMonitorLine
                                                                  : Reply::Word::kOther;
}

Reply::Word element_word(std::string_view text) {
  if (text == "message" || text == "pmessage" || text == "smessage") return Reply::Word::kMessage;
  const bool confirms = text.ends_with("subscribe") && find_command(text).role == Role::kSubscription;
  return confirms ? Reply::Word::kConfirmation : Reply::Word::kOther;
}

bool is_streamed(const Line& line) { return !line.numeric && line.text == "?"; }

}  // namespace

Read ReplyReader::read_tokens(const char*& at, const char* end, ExpectedReply expected) {
  if (!started_) {
    // Some servers end a reply with a spare line feed.
    if (*at == '\n') ++at;
    if (at == end) return Read::kMore;
    reply_ = {};
    owed_ = 1;
    ignored_above_ = kNothingIgnored;
    body_left_ = levels_ = tokens_ = 0;
    in_pieces_ = streamed_ = false;
    started_ = true;
    const bool names_keys = expected.layout >= ReplyLayout::kNamesOneKey;
    name_state_ = names_keys ? Name::kNextString : Name::kUnwanted;
    top_elements_left_ = 0;
    parts_.assign(names_keys ? 1 : 0, {});
    if (std::string_view("+-:$*_,#(!=%~>|").find(*at) == std::string_view::npos) return Read::kError;
  }
  const char* start = at;
  Read result = Read::kMore;
  while (at < end && result == Read::kMore) {
    if (body_left_ == 0) {
      Line line;
      const Read read = line_.read(at, end, line);
      if (read == Read::kMore) break;
      if (read == Read::kError) return Read::kError;
      if (top_elements_left_ > 0 && owed_ == top_elements_left_)
        note_part(reply_.bytes + static_cast<uint64_t>(at - start) - line.bytes, expected);
      if (!on_line(line, expected)) return Read::kError;
    }
    if (body_left_ > 0 && !read_body(at, end)) return Read::kError;
    if (owed_ > 1) pass_elements(at, end);
    if (is_complete()) result = Read::kDone;
  }
  reply_.bytes += static_cast<uint64_t>(at - start);
  started_ = result != Read::kDone;
  return result;
}

// An element of the outermost aggregate starts at `offset`. In a map, only every other one is a name.
void ReplyReader::note_part(uint64_t offset, ExpectedReply expected) {
  const bool is_first = top_elements_left_ == reply_.elements;
  const bool is_value = is_map_ && top_elements_left_ % 2 == 1;
  --top_elements_left_;
  if (is_first || is_value || parts_.size() > expected.parts) return;
  parts_.push_back({.offset = offset});
  name_state_ = Name::kNextString;
}

// The bulk of a large collection: whole strings, past those that could be a keyword.
void ReplyReader::pass_elements(const char*& at, const char* end) {
  if (tokens_ < 3 || body_left_ > 0 || in_pieces_ || ignored_above_ != kNothingIgnored) return;
  if (name_state_ != Name::kUnwanted || top_elements_left_ > 0) return;
  const char* next = at;
  uint64_t owed = owed_;
  uint64_t payload = 0;
  uint32_t largest = reply_.largest;
  for (std::string_view body; owed > 0 && pass_whole_string(next, end, body); --owed) {
    payload += body.size();
    largest = std::max(largest, static_cast<uint32_t>(body.size()));
  }
  at = next;
  owed_ = owed;
  reply_.payload += payload;
  reply_.largest = largest;
}

// A token "counts" unless it is inside an attribute, which only describes the reply.
bool ReplyReader::on_line(const Line& line, ExpectedReply expected) {
  if (in_pieces_) return on_string_piece(line);
  if (line.type == '.') {
    if (levels_ == 0 || owed_ != 0) return false;
    owed_ = outer_owed_[--levels_];
    return true;
  }
  const bool counts = owed_ <= ignored_above_;
  if (counts) ignored_above_ = kNothingIgnored;
  if (owed_ > 0) {
    --owed_;
  } else if (streamed_ && levels_ == 1) {
    ++reply_.elements;
  }
  if (counts && line.type != '|' && tokens_ < 3) ++tokens_;
  switch (line.type) {
    case '$':
    case '=':
    case '!':
      return on_string(line, counts);
    case '*':
    case '%':
    case '~':
    case '>':
    case '|':
      return on_aggregate(line, counts, expected);
    default:
      return on_scalar(line, counts);
  }
}

bool ReplyReader::on_string(const Line& line, bool counts) {
  const bool nil = line.numeric && line.number == -1;
  const bool is_reply = counts && tokens_ == 1;
  if (is_reply) reply_.kind = nil ? kNilReply : kBulkReply;
  if (is_reply && line.type == '!') reply_.kind = kErrorReply;
  if (nil) return true;
  pieces_count_ = counts;
  in_pieces_ = is_streamed(line);
  if (in_pieces_) return true;
  if (!on_string_piece(line)) return false;
  const bool may_be_pubsub =
      tokens_ == 2 && reply_.elements >= 3 && reply_.elements <= 4 && line.number <= 12;
  keeps_word_ = counts && (may_be_pubsub || reply_.kind == kErrorReply);
  word_bytes_ = 0;
  if (counts && name_state_ == Name::kNextString) {
    name_state_ = Name::kReading;
    name_.clear();
  }
  if (counts && name_state_ == Name::kAfterPattern) name_state_ = Name::kNextString;
  return true;
}

bool ReplyReader::on_string_piece(const Line& line) {
  if (!line.numeric || line.number < 0 || line.number > kMaxLength || (in_pieces_ && line.type != ';'))
    return false;
  const auto length = static_cast<uint32_t>(line.number);
  if (in_pieces_ && length == 0) {
    in_pieces_ = false;
    return true;
  }
  body_left_ = uint64_t{length} + 2;
  keeps_word_ = false;
  if (pieces_count_) {
    reply_.payload += length;
    reply_.largest = std::max(reply_.largest, length);
  }
  return true;
}

bool ReplyReader::on_aggregate(const Line& line, bool counts, ExpectedReply expected) {
  const bool is_reply = counts && tokens_ == 1 && reply_.kind == 0 && line.type != '|';
  if (is_reply) reply_.kind = line.type == '>' ? kPushReply : kAggregateReply;
  if (is_streamed(line)) {
    if (levels_ == outer_owed_.size() || owed_ > UINT32_MAX || !counts || line.type == '|') return false;
    outer_owed_[levels_++] = static_cast<uint32_t>(std::exchange(owed_, 0));
    streamed_ = streamed_ || is_reply;
    return true;
  }
  if (!line.numeric || line.number < -1 || line.number > kMaxLength || owed_ > UINT32_MAX * uint64_t{16})
    return false;
  if (line.number == -1) {
    if (is_reply) reply_.kind = kNilReply;
    return true;
  }
  const auto elements = static_cast<uint32_t>(line.number) * (line.type == '%' || line.type == '|' ? 2 : 1);
  if (line.type == '|') {
    ++owed_;  // What it describes is still to come.
    ignored_above_ = std::min(ignored_above_, owed_);
  } else if (is_reply) {
    reply_.elements = elements;
    reply_.is_header = expected.layout == ReplyLayout::kElementPerKey && line.type == '*' &&
                       elements == expected.parts && elements > 0;
    if (expected.layout == ReplyLayout::kNamesEachKey) top_elements_left_ = elements;
    is_map_ = line.type == '%';
  } else if (counts) {
    if (reply_.inner_elements == 0) reply_.inner_elements = elements;
    if (reply_.payload > 0 && reply_.entries == 0) reply_.entries = elements;
  }
  if (!reply_.is_header) owed_ += elements;
  return true;
}

bool ReplyReader::on_scalar(const Line& line, bool counts) {
  uint8_t kind = kScalarReply;
  const bool is_reply = counts && tokens_ == 1;
  const std::string_view text = line.numeric ? std::string_view() : line.text;
  switch (line.type) {
    case '+':
      kind = kStatusReply;
      if (is_reply) reply_.word = status_word(text);
      break;
    case '-':
      kind = kErrorReply;
      if (is_reply) reply_.error = error_class(text);
      break;
    case ':':
      if (!line.numeric && !text.starts_with('+')) return false;
      kind = kIntegerReply;
      if (counts)
        reply_.number = line.numeric ? line.number : parse_number<int64_t>(text.substr(1)).value_or(0);
      break;
    case '_':
      if (line.bytes != 3) return false;
      kind = kNilReply;
      break;
    case ',':
      if (counts) reply_.payload += line.bytes - 3;
      break;
    case '#':
    case '(':
      break;
    default:
      return false;
  }
  if (is_reply) reply_.kind = kind;
  return true;
}

bool ReplyReader::read_body(const char*& at, const char* end) {
  if (body_left_ > 2) {
    const std::string_view piece(at, std::min(body_left_ - 2, static_cast<uint64_t>(end - at)));
    if (keeps_word_)
      word_bytes_ += static_cast<uint8_t>(piece.copy(word_.data() + word_bytes_, word_.size() - word_bytes_));
    if (name_state_ == Name::kReading) name_.append(piece);
    at += piece.size();
    body_left_ -= piece.size();
  }
  for (; at < end && body_left_ > 0; ++at, --body_left_) {
    if (*at != (body_left_ == 2 ? '\r' : '\n')) return false;
  }
  if (body_left_ == 0) finish_body();
  return true;
}

void ReplyReader::finish_body() {
  if (name_state_ == Name::kReading) {
    name_state_ = Name::kUnwanted;
    last_name_ = name_.finish();
    reply_.has_channel = parts_.empty();
    if (!parts_.empty()) parts_.back().name_hash = hash_bytes(last_name_);
  }
  if (!keeps_word_) return;
  const std::string_view text(word_.data(), word_bytes_);
  if (reply_.kind == kErrorReply) {
    reply_.error = error_class(text);
  } else {
    reply_.word = element_word(text);
    if (reply_.word == Reply::Word::kMessage && parts_.empty())
      name_state_ = text.starts_with('p') ? Name::kAfterPattern : Name::kNextString;
  }
}

Read ReplyReader::skip(uint32_t bytes) {
  if (!started_ || bytes > body_left_ || (keeps_word_ && body_left_ > 2)) return Read::kError;
  if (name_state_ == Name::kReading && body_left_ > 2) name_state_ = Name::kUnwanted;
  body_left_ -= bytes;
  reply_.bytes += bytes;
  if (body_left_ == 0) finish_body();
  started_ = !is_complete();
  return started_ ? Read::kMore : Read::kDone;
}

bool ReplyReader::truncate() {
  if (!started_ || in_pieces_ || (reply_.kind & (kBulkReply | kAggregateReply)) == 0) return false;
  reply_.is_truncated = true;
  clear();
  return true;
}

}  // namespace keyheat
