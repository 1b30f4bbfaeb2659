// A name is fields between separators, and a field is tokens (runs of ASCII letters and digits) between other
// characters. Each rule adds parts, and the name shows only what none of them has added.
#include "core/masking.h"

#include <span>

#include "core/address.h"
#include "core/ascii.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

using namespace std::string_view_literals;
using Parts = std::vector<Part>;

constexpr std::string_view kSeparators = ":/|{}#=,;&? ";
constexpr size_t kMaxNumberDigits = 9;
constexpr size_t kMaxDigitsInWord = 5;
constexpr size_t kMinGroupedDigits = 7;

// What follows one of these words is a secret.
constexpr auto kSecretWords = std::to_array<std::string_view>(
    {"apikey",     "auth",       "authorization", "bearer",   "captcha", "code", "cookie",
     "credential", "csrf",       "hotp",          "jwt",      "nonce",   "otp",  "pass",
     "passcode",   "passphrase", "passwd",        "password", "pin",     "pwd",  "secret",
     "sess",       "session",    "sessionid",     "sid",      "token",   "totp"});
// Unless it is one of these, in the same field, as in session_id.
constexpr auto kQualifiers =
    std::to_array<std::string_view>({"api", "bucket", "cache", "count", "data", "hash", "id", "key", "reset",
                                     "server", "service", "store", "worker"});

bool is_vowel(char c) { return "aeiouy"sv.find(to_lower(c)) != std::string_view::npos; }

template <typename Test>
Parts runs_of(std::string_view text, Test test) {
  Parts runs;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!test(text[at])) continue;
    !runs.empty() && runs.back().end == at ? void(++runs.back().end) : runs.push_back({at, at + 1});
  }
  return runs;
}
Parts fields_of(std::string_view name) {
  return runs_of(name, [](char c) { return kSeparators.find(c) == std::string_view::npos; });
}

// Runs of letters, split where camelCase starts a word.
Parts words_of(std::string_view text) {
  Parts words;
  for (const Part& run : runs_of(text, is_letter)) {
    words.push_back(run);
    for (size_t at = run.begin + 1; at < run.end; ++at) {
      const bool ends_capitals = is_upper(text[at - 1]) && at + 1 < run.end && is_lower(text[at + 1]);
      if (!is_upper(text[at]) || !(is_lower(text[at - 1]) || ends_capitals)) continue;
      words.back().end = at;
      words.push_back({at, run.end});
    }
  }
  return words;
}

bool is_among(std::string_view word, std::span<const std::string_view> known) {
  const std::string_view singular = to_lower(word.back()) == 's' ? word.substr(0, word.size() - 1) : word;
  return std::ranges::any_of(
      known, [&](std::string_view each) { return is_word(word, each) || is_word(singular, each); });
}

// Whether these digits start with YYYYMMDD.
bool starts_with_date(std::string_view digits) {
  const auto within = [&](size_t at, std::string_view least, std::string_view most) {
    return digits.substr(at, 2) >= least && digits.substr(at, 2) <= most;
  };
  return digits.size() >= 8 && within(0, "19", "20") && within(4, "01", "12") && within(6, "01", "31");
}

// Words that each have a vowel, as in getUserById. Random letters change case more often than that allows.
bool is_camel_case(std::string_view token) {
  const Parts words = words_of(token);
  const auto is_plausible = [&](const Part& word) {
    return word.size() >= 2 && !is_noise(word.of(token)) && std::ranges::any_of(word.of(token), is_vowel);
  };
  return words.size() > 1 && std::ranges::all_of(token, is_letter) &&
         std::ranges::all_of(words, is_plausible) &&
         std::ranges::any_of(words, [](const Part& word) { return word.size() >= 4; });
}

// A number of a few digits, or pronounceable words with at most one small number.
bool is_harmless(std::string_view token) {
  if (std::ranges::all_of(token, is_digit))
    return token.size() <= kMaxNumberDigits ||
           ((token.size() == 12 || token.size() == 14) && starts_with_date(token));
  const Parts numbers = runs_of(token, is_digit);
  if (numbers.size() > 1 || (!numbers.empty() && numbers[0].size() > kMaxDigitsInWord)) return false;
  if (is_noise(token) && !is_camel_case(token)) return false;
  const auto letters = static_cast<size_t>(std::ranges::count_if(token, is_letter));
  const bool is_repeated = token.find_first_not_of(token.front()) == std::string_view::npos;
  if (letters >= 9 && !is_repeated &&
      static_cast<size_t>(std::ranges::count_if(token, is_vowel)) * 5 < letters)
    return false;
  // A number inside a token joins two words, as in oauth2client, or abbreviates one, as in k8s.
  if (numbers.empty() || numbers[0].begin == 0 || numbers[0].end == token.size()) return true;
  return letters == 2 || (numbers[0].begin >= 3 && token.size() - numbers[0].end >= 3);
}

// Digit groups joined by dots, dashes or spaces: IPv4 addresses, and phone or card numbers. Returns the
// dates.
Parts find_digit_groups(std::string_view name, Parts& parts) {
  Parts dates;
  const Parts numbers = runs_of(name, is_digit);
  for (size_t first = 0, end = 0; first < numbers.size(); first = end) {
    std::string digits;
    std::string shape;  // The length of each group.
    do {
      digits += numbers[end].of(name);
      shape += static_cast<char>('0' + std::min<size_t>(numbers[end].size(), 9));
      ++end;
    } while (end < numbers.size() && numbers[end].begin == numbers[end - 1].end + 1 &&
             (".- "sv.find(name[numbers[end - 1].end]) != std::string_view::npos ||
              (name[numbers[end - 1].end] == 'T' && (shape == "422" || shape == "8"))));
    const Part whole{numbers[first].begin, numbers[end - 1].end};
    const auto is_date_with_year_last = [&](size_t month_at, size_t day_at) {
      return shape == "224" &&
             starts_with_date(digits.substr(4) + digits.substr(month_at, 2) + digits.substr(day_at, 2));
    };
    const bool has_year_first = shape.starts_with("422") || (shape.starts_with('8') && shape.size() > 1);
    if ((has_year_first && digits.size() <= 14 && starts_with_date(digits)) || is_date_with_year_last(0, 2) ||
        is_date_with_year_last(2, 0)) {
      dates.push_back(whole);
    } else if (shape.size() >= 4 || (shape.size() > 1 && digits.size() >= kMinGroupedDigits)) {
      parts.push_back(whole);
    }
  }
  return dates;
}

// An address that clients use starts with 2, 3 or f and three more digits, or with "::". That tells it from
// the double colon in cache::42.
void find_ipv6(std::string_view name, Parts& parts) {
  if (std::ranges::count(name, ':') < 2) return;
  for (const Part& run : runs_of(name, [](char c) { return is_hex(c) || c == ':' || c == '.'; })) {
    for (size_t begin = run.begin; begin + 3 <= run.end; ++begin) {
      const std::string_view rest = name.substr(begin, std::min<size_t>(run.end - begin, 45));
      const bool has_prefix = rest.find(':') == 4 && "23fF"sv.find(rest[0]) != std::string_view::npos &&
                              std::ranges::any_of(rest.substr(0, 4), is_digit);
      if ((begin > 0 && is_alnum(name[begin - 1])) || (!has_prefix && !rest.starts_with("::"))) continue;
      size_t length = rest.size();
      while (length > 2 && !Address::parse(rest.substr(0, length))) --length;
      if (length > 4 || (length > 2 && !has_prefix)) parts.push_back({begin, begin + length});
    }
  }
}

// The user and password in a URL, and a field with a mailbox or a login in it.
void find_logins(std::string_view name, Parts& parts) {
  const size_t scheme = name.find("://");
  const size_t sign = name.rfind('@');
  if (sign == std::string_view::npos) return;
  if (scheme != std::string_view::npos && sign > scheme + 3) parts.push_back({scheme + 3, sign});
  for (const Part& field : fields_of(name)) {
    const size_t at = field.of(name).find('@', 1);
    if (at != std::string_view::npos && at + 1 < field.size() && is_alnum(field.of(name)[at - 1]))
      parts.push_back(field);
  }
}

// A binary identifier. A few stray bytes, the control characters of text, or the header of a string that Java
// serialized, is none.
void find_binary(std::string_view name, Parts& parts) {
  std::vector<size_t> places;
  for (size_t at = name.starts_with(kJavaString) ? kJavaString.size() + 2 : 0; at < name.size();) {
    const size_t length = printable_prefix(name.substr(at));
    if (length == 0 && "\t\r\n\a\x1b"sv.find(name[at]) == std::string_view::npos) places.push_back(at);
    at += std::max<size_t>(length, 1);
  }
  if (places.size() < 4) return;
  const size_t separator = name.find_last_of(kSeparators, places.front());
  parts.push_back({separator == std::string_view::npos ? 0 : separator + 1,
                   std::min(name.find_first_of(kSeparators, places.back()), name.size())});
}

void find_secrets(std::string_view name, Parts& parts) {
  bool follows_secret_word = false;
  for (const Part& field : fields_of(name)) {
    const std::string_view text = field.of(name);
    bool has_secret_word = false;
    size_t label_end = 0;  // Of the secret words and their qualifiers.
    std::string_view previous;
    for (const Part& place : words_of(text)) {
      const std::string_view word = place.of(text);
      const bool is_secret =
          is_among(word, kSecretWords) ||
          (is_word(word, "key") && (is_word(previous, "api") || is_word(previous, "access")));
      // In a secret itself, only a label at the very start is one.
      const bool continues_label = place.begin <= label_end + 1;
      if ((has_secret_word || follows_secret_word) &&
          !(continues_label && (is_secret || (has_secret_word && is_among(word, kQualifiers)))))
        break;
      has_secret_word = has_secret_word || is_secret;
      if (has_secret_word) label_end = place.end;
      previous = word;
    }
    // A secret may itself be such a word, so only the plural that names a folder is shown, as in
    // session:sessions.
    if (follows_secret_word && !is_word(text, "sessions") && !is_word(text, "tokens")) label_end = 0;
    if (label_end > 0 && label_end < text.size() && "_-."sv.find(text[label_end]) != std::string_view::npos)
      ++label_end;
    const std::string_view rest = text.substr(label_end);
    if ((has_secret_word || follows_secret_word) && !rest.empty() && rest != "*")
      parts.push_back({field.begin + label_end, field.end});
    follows_secret_word = follows_secret_word || has_secret_word;
  }
}

void find_odd_tokens(std::string_view name, Parts& parts) {
  const Parts dates = find_digit_groups(name, parts);
  for (const Part& token : runs_of(name, is_alnum)) {
    const auto has_token = [&](const Part& date) {
      return date.begin <= token.begin && token.end <= date.end + 1;
    };
    if (!is_harmless(token.of(name)) && std::ranges::none_of(dates, has_token)) parts.push_back(token);
  }
}

}  // namespace

std::vector<Part> masked_parts(std::string_view name) {
  Parts parts = credential_parts(name);
  for (const auto find : {find_odd_tokens, find_ipv6, find_logins, find_binary, find_secrets})
    find(name, parts);
  return merged_parts(std::move(parts));
}

// A Deployment adds a hash of up to ten characters and five more, a DaemonSet or Job five that have no vowel,
// and a StatefulSet a number.
bool is_pod_name(std::string_view name) {
  if (!std::ranges::all_of(name, [](char c) { return is_lower(c) || is_digit(c) || c == '-'; })) return false;
  Parts tokens = runs_of(name, is_alnum);
  if (tokens.size() < 2 || !is_letter(name.front())) return false;
  const std::string_view last = tokens.back().of(name);
  tokens.pop_back();
  const bool has_hash =
      last.size() == 5 && tokens.size() > 1 && tokens.back().size() >= 6 && tokens.back().size() <= 10;
  if (has_hash) tokens.pop_back();
  const bool is_ordinal = last.size() <= 3 && std::ranges::all_of(last, is_digit);
  const bool is_random = last.size() == 5 && last.find_first_of("aeiouy013") == std::string_view::npos;
  Parts addresses;
  find_digit_groups(name.substr(0, tokens.back().end + (is_ordinal ? 4 : 0)), addresses);
  return (has_hash || is_ordinal || is_random) && addresses.empty() &&
         std::ranges::all_of(tokens, [&](const Part& token) { return is_harmless(token.of(name)); });
}

}  // namespace keyheat
