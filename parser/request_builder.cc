// Options. A word is compared and forgotten; only the names of clients, users and channels are kept.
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
    {Role::kSet, "ifeq", Request::kIfEqual, 1},
    {Role::kSet, "ifne", Request::kIfEqual, 1},
    {Role::kSet, "ifdeq", Request::kIfEqual, 1},
    {Role::kSet, "ifdne", Request::kIfEqual, 1},
    {Role::kGetEx, "ex", Request::kExpires},
    {Role::kGetEx, "px", Request::kExpires},
    {Role::kGetEx, "exat", Request::kExpires},
    {Role::kGetEx, "pxat", Request::kExpires},
    {Role::kGetEx, "persist", Request::kPersists},
    {Role::kReadRange, "withscores", Request::kWithScores},
    {Role::kReadRange, "byscore", Request::kNotByRank},
    {Role::kReadRange, "bylex", Request::kNotByRank},
    {Role::kReadSome, "withscores", Request::kWithScores},
    {Role::kScan, "match", Request::kNotByRank, 1},
    {Role::kScan, "novalues", Request::kNoValues},
    {Role::kScan, "noscores", Request::kNoValues},
    {Role::kAdd, "ch", Request::kCountsChanges},
    {Role::kStreamAdd, "idmp", Request::kIfAbsent, 2},
    {Role::kStreamAdd, "idmpauto", Request::kIfAbsent, 1},
    {Role::kStreamAdd, "maxlen", Request::kCapped},
    {Role::kStreamAdd, "minid", Request::kCapped},
});

// Divides it by `unit`, rounding up.
int32_t number_of(std::string_view word, int64_t unit = 1) {
  const std::optional<int64_t> number = parse_number<int64_t>(word);
  return number ? static_cast<int32_t>(std::clamp<int64_t>(*number / unit + (*number % unit > 0 ? 1 : 0),
                                                           Request::kNoNumber + 1, INT32_MAX))
                : Request::kNoNumber;
}

}  // namespace

// A script with a hole in it never reaches its length, and so gets no name.
[[gnu::noinline]] void RequestBuilder::on_script_piece(std::string_view piece) {
  const Command::Script kind = request_->command->script;
  if (script_bytes_ >
      (kind == Command::Script::kText ? ScriptNames::kMaxTextBytes : ScriptNames::kMaxNameBytes))
    return;
  if (piece.size() < script_bytes_) piece = script_text_ += piece;
  if (piece.size() == script_bytes_) request_->script = scripts_.id_of(kind, piece);
}

void RequestBuilder::lose_argument(uint32_t index) {
  request_->options |= Request::kIncomplete;
  value_index_ = words_from_ = kNoIndex;
  if (!finder_.is_key(index)) return;
  finder_.take_key();
  ++health_[Stat::kLostKeys];
}

[[gnu::noinline]] void RequestBuilder::on_fast_word(Request& request, uint32_t index, std::string_view word) {
  if (index == request.command->words_from) expect_words(*request.command);
  request_ = &request;
  if (index >= words_from_ && word.size() <= kMaxWordBytes) on_word(index, word);
  clear();
}

void RequestBuilder::on_word(uint32_t index, std::string_view word) {
  const Role role = request_->command->role;
  if (index <= operands_until_) return;
  switch (role) {
    case Role::kReadRange:
    case Role::kTrim:
    case Role::kSelect:
      if (index <= words_from_ + 1)
        (index == words_from_ ? request_->start : request_->stop) = number_of(word);
      break;
    case Role::kExpire:
    case Role::kExpireAt:
      if (index == words_from_) request_->start = number_of(word, request_->command->time_units_per_second());
      break;
    case Role::kAdd:
      // ZADD's options come before its first score, and are no part of the payload.
      if (word.empty() || !is_letter(word.front()) || is_word(word, "inf")) words_from_ = kNoIndex;
      if (words_from_ != kNoIndex) request_->payload -= word.size();
      break;
    case Role::kStreamAdd:
      on_stream_add_word(word);
      break;
    case Role::kPublish:
      if (index == name_index_) queue_.add_key(*request_, word, Op::kNone);
      words_from_ = kNoIndex;
      return;
    case Role::kAuth:
      if (index == name_index_) add_user(word);
      words_from_ = kNoIndex;
      return;
    case Role::kHello:
    case Role::kClient:
      return on_client_word(index, word);
    case Role::kReplconf:
      return on_replication_word(index, word);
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

// A threshold follows MAXLEN or MINID, perhaps after `~` or `=`. Any other word that is no option is the ID.
void RequestBuilder::on_stream_add_word(std::string_view word) {
  if (is_word(word, "maxlen")) request_->options |= Request::kByLength;
  if (word.empty() || is_letter(word.front()) || word == "~" || word == "=") return;
  if (request_->has(Request::kByLength)) request_->stop = number_of(word);
  words_from_ = kNoIndex;
}

// REPLCONF, and CLUSTER SYNCSLOTS, with which one node moves whole slots to another.
void RequestBuilder::on_replication_word(uint32_t index, std::string_view word) {
  if (index == 1 && is_word(word, "syncslots")) return;
  words_from_ = kNoIndex;
  if (is_word(word, "ack") || is_word(word, "getack")) request_->action = Request::Action::kReplicaAck;
  if (index == 2 && (is_word(word, "establish") || is_word(word, "sync") || is_word(word, "rdbchannel")))
    request_->action = Request::Action::kMigrateSlots;
}

void RequestBuilder::add_user(std::string_view name) {
  if (request_->has(Request::kUserFirst | Request::kUserLast)) return;
  request_->options |= request_->keys == 0 ? Request::kUserFirst : Request::kUserLast;
  queue_.add_key(*request_, name.substr(0, ClientInfo::kMaxBytes), Op::kNone);
}

void RequestBuilder::on_client_word(uint32_t index, std::string_view word) {
  using enum Request::Action;
  const bool is_hello = request_->command->role == Role::kHello;
  const auto expect_name = [&](Request::Action action) {
    request_->action = action;
    name_index_ = index + 1;
    expects_user_ = false;
  };
  if (index == name_index_ && std::exchange(expects_user_, false)) {
    add_user(word);
    operands_until_ = index + 1;
  } else if (index == name_index_) {
    if (request_->keys == (request_->has(Request::kUserFirst) ? 1 : 0))
      queue_.add_key(*request_, word.substr(0, ClientInfo::kMaxBytes), Op::kNone);
  } else if ((is_hello || index == 1) && is_word(word, "setname")) {
    expect_name(kSetName);
  } else if (is_hello) {
    // Past a word that the server would refuse, a password could be anywhere.
    expects_user_ = is_word(word, "auth") && index + 2 < request_->arguments;
    (expects_user_ ? name_index_ : words_from_) = expects_user_ ? index + 1 : kNoIndex;
  } else if (index == 1) {
    is_client_reply_ = is_word(word, "reply");
    if (!is_client_reply_ && !is_word(word, "setinfo")) words_from_ = kNoIndex;
  } else if (index == 2 && !is_client_reply_ && is_word(word, "lib-name")) {
    expect_name(kSetLibrary);
  } else if (request_->arguments == 3 && is_client_reply_) {
    if (is_word(word, "on")) request_->action = kReplyOn;
    if (is_word(word, "off")) request_->action = kReplyOff;
    if (is_word(word, "skip")) request_->action = kReplySkip;
  }
}

}  // namespace keyheat
