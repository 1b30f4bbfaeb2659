// Options. A word is compared and forgotten; only a client's name and library are kept.
#include "parser/request_builder.h"

namespace keyheat {
namespace {

struct OptionWord {
  Role role;
  std::string_view word;
  Request::Option option;
  uint8_t operands = 0;
};

constexpr auto kOptionWords = std::to_array<OptionWord>({
    {Role::kSet, "ex", Request::kExpires, 1},
    {Role::kSet, "px", Request::kExpires, 1},
    {Role::kSet, "nx", Request::kIfAbsent},
    {Role::kSet, "xx", Request::kIfPresent},
    {Role::kSet, "get", Request::kGets},
    {Role::kSet, "exat", Request::kExpires, 1},
    {Role::kSet, "pxat", Request::kExpires, 1},
    {Role::kSet, "keepttl", Request::kKeepsExpiry},
    {Role::kSet, "ifeq", Request::kFiltered, 1},
    {Role::kSet, "ifne", Request::kFiltered, 1},
    {Role::kSet, "ifdeq", Request::kFiltered, 1},
    {Role::kSet, "ifdne", Request::kFiltered, 1},
    {Role::kGetEx, "ex", Request::kExpires},
    {Role::kGetEx, "px", Request::kExpires},
    {Role::kGetEx, "exat", Request::kExpires},
    {Role::kGetEx, "pxat", Request::kExpires},
    {Role::kGetEx, "persist", Request::kPersists},
    {Role::kRange, "withscores", Request::kWithScores},
    {Role::kRange, "byscore", Request::kFiltered},
    {Role::kRange, "bylex", Request::kFiltered},
    {Role::kPart, "withscores", Request::kWithScores},
    {Role::kScan, "match", Request::kFiltered, 1},
    {Role::kScan, "novalues", Request::kNoValues},
    {Role::kScan, "noscores", Request::kNoValues},
    {Role::kAdd, "ch", Request::kCountsChanges},
    {Role::kAdd, "xx", Request::kIfPresent},
    {Role::kAddOne, "maxlen", Request::kCapped},
    {Role::kAddOne, "minid", Request::kCapped},
});

enum Subcommand : uint8_t { kSetInfo, kReply };

int32_t number_of(std::string_view word) {
  const std::optional<int64_t> number = parse_number<int64_t>(word);
  return number ? static_cast<int32_t>(std::clamp<int64_t>(*number, Request::kNoNumber + 1, INT32_MAX))
                : Request::kNoNumber;
}

}  // namespace

void RequestBuilder::lose_argument(uint32_t index) {
  request_->options |= Request::kIncomplete;
  value_index_ = words_from_ = kNoIndex;
  if (!finder_.is_key(index)) return;
  finder_.take_key();
  ++health_[Stat::kLostKeys];
}

[[gnu::noinline]] void RequestBuilder::on_usual_word(Request& request, uint32_t index,
                                                     std::string_view word) {
  if (index == request.command->words_from) expect_words(*request.command);
  request_ = &request;
  if (index >= words_from_ && word.size() <= kLongestWord) on_word(index, word);
  clear();
}

void RequestBuilder::on_word(uint32_t index, std::string_view word) {
  const Role role = request_->command->role;
  if (index <= operands_until_) return;
  switch (role) {
    case Role::kRange:
    case Role::kTrim:
    case Role::kExpire:
    case Role::kSelect:
      if (index <= words_from_ + 1)
        (index == words_from_ ? request_->start : request_->stop) = number_of(word);
      break;
    case Role::kAdd:
    case Role::kAddOne:
      if (!word.empty() && !is_letter(word.front())) words_from_ = kNoIndex;  // The options have ended.
      break;
    case Role::kHello:
    case Role::kClient:
      return on_client_word(index, word);
    case Role::kReplconf:
      // SYNCSLOTS opens the link over which Valkey moves whole slots, as commands.
      if (index == 1 && (is_word(word, "ack") || is_word(word, "syncslots")))
        request_->act = Request::Act::kAcknowledge;
      break;
    default:
      break;
  }
  for (const OptionWord& known : kOptionWords) {
    if (known.role != role || !is_word(word, known.word)) continue;
    request_->options |= known.option;
    operands_until_ = index + known.operands;
    return;
  }
}

void RequestBuilder::on_client_word(uint32_t index, std::string_view word) {
  using enum Request::Act;
  const bool is_hello = request_->command->role == Role::kHello;
  const auto expect_name = [&](Request::Act act) {
    request_->act = act;
    name_index_ = index + 1;
  };
  if (index == name_index_) {
    if (request_->keys == 0) queue_.add_key(*request_, word.substr(0, ClientInfo::kMaxBytes), Op::kNone);
  } else if ((is_hello || index == 1) && is_word(word, "setname")) {
    expect_name(kSetName);
  } else if (is_hello) {
    // Past a word that the server would refuse, a password could be anywhere.
    if (!is_word(word, "auth")) words_from_ = kNoIndex;
    operands_until_ = index + 2;
  } else if (index == 1) {
    subcommand_ = is_word(word, "reply") ? kReply : kSetInfo;
    if (subcommand_ == kSetInfo && !is_word(word, "setinfo")) words_from_ = kNoIndex;
  } else if (index == 2 && subcommand_ == kSetInfo && is_word(word, "lib-name")) {
    expect_name(kSetLibrary);
  } else if (request_->arguments == 3 && subcommand_ == kReply) {
    if (is_word(word, "on")) request_->act = kReplyOn;
    if (is_word(word, "off")) request_->act = kReplyOff;
    if (is_word(word, "skip")) request_->act = kReplySkip;
  }
}

}  // namespace keyheat
