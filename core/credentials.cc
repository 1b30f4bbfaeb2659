// One finder for each kind of credential.
#include "core/credentials.h"

#include <algorithm>
#include <array>
#include <bitset>

#include "core/ascii.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

using Parts = std::vector<Part>;
constexpr size_t kNone = std::string_view::npos;
constexpr size_t kRandomRunBytes = 16;
constexpr size_t kMinSessionIdBytes = 22;

bool one_of(char c, std::string_view set) { return set.find(c) != kNone; }
bool is_wide(char c) { return static_cast<uint8_t>(c) >= 0x80; }

template <typename Test>
size_t skip(std::string_view text, size_t at, Test test) {
  while (at < text.size() && test(text[at])) ++at;
  return at;
}

size_t distinct_bytes(std::string_view text) {
  std::bitset<256> seen;
  for (const char c : text) seen.set(static_cast<uint8_t>(c));
  return seen.count();
}

void find_emails(std::string_view name, Parts& parts) {
  const auto in_mailbox = [](char c) { return is_alnum(c) || is_wide(c) || one_of(c, "._%+-'"); };
  const auto in_domain = [](char c) { return is_alnum(c) || is_wide(c) || one_of(c, ".-"); };
  for (const std::string_view sign : {"@", "%40"}) {
    for (size_t at = name.find(sign); at != kNone; at = name.find(sign, at + 1)) {
      size_t begin = at;
      while (begin > 0 && in_mailbox(name[begin - 1])) --begin;
      const size_t end = skip(name, at + sign.size(), in_domain);
      if (begin < at && name.substr(at, end - at).find('.') != kNone) parts.push_back({begin, end});
    }
  }
}

void find_jwts(std::string_view name, Parts& parts) {
  for (size_t at = name.find("eyJ"); at != kNone; at = name.find("eyJ", at + 1)) {
    const size_t end = skip(name, at, [](char c) { return is_alnum(c) || one_of(c, "._-="); });
    if (end - at >= kRandomRunBytes) parts.push_back({at, end});
  }
}

void find_uuids(std::string_view name, Parts& parts) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  const auto fits = [](char shape, char c) { return shape == '-' ? c == '-' : is_hex(c); };
  for (size_t at = 0; at + kShape.size() <= name.size(); ++at) {
    if (std::equal(kShape.begin(), kShape.end(), name.begin() + at, fits)) {
      parts.push_back({at, at + kShape.size()});
    }
  }
}

// A bare number is told from an identifier by its length alone, once padding and Unix times are ruled out.
bool is_long_number(std::string_view digits) {
  const size_t zeros = std::min(digits.find_first_not_of('0'), digits.size());
  const bool unix_time = (digits.size() == 10 || digits.size() == 13) && digits[0] == '1' && digits[1] >= '5';
  return !unix_time && digits.size() - zeros >= (zeros == 1 ? 9 : 10);
}

void find_phones(std::string_view name, Parts& parts) {
  for (size_t at = 0; at < name.size(); ++at) {
    if (!is_digit(name[at])) continue;
    // Groups of digits, joined as people write numbers.
    std::vector<size_t> groups;
    size_t digits = 0;
    size_t end = at;
    for (size_t next = at; next < name.size() && is_digit(name[next]) && next - end <= 2;) {
      end = skip(name, next, is_digit);
      if (is_long_number(name.substr(next, end - next))) parts.push_back({next, end});
      groups.push_back(end - next);
      digits += end - next;
      next = skip(name, end, [](char c) { return one_of(c, " -.()"); });
    }
    const size_t begin = at > 0 && one_of(name[at - 1], "+(") ? at - 1 : at;
    const bool international = name[begin] == '+' && digits >= 7;
    const bool date = groups.size() >= 2 && (groups[0] == 8 || (groups[0] == 4 && groups[1] == 2));
    const bool grouped = groups.size() >= 2 && digits >= 9 && digits <= 19 && !date &&
                         (name[at] == '0' || (groups.size() >= 3 && groups.back() == 4)) &&
                         !name.substr(at).starts_with("000");
    if (international || grouped) parts.push_back({begin, end});
    at = end;
  }
}

// A code too short to look random is known by the word before it. With no digit it passes for a word, as in
// token:bucket. It runs last, and leaves alone what another finder has cut more exactly.
void find_labelled_codes(std::string_view name, Parts& parts) {
  constexpr std::array<std::string_view, 7> kLabels{"token", "secret", "password", "passwd",
                                                    "otp",   "apikey", "api_key"};
  constexpr size_t kMinCodeBytes = 6;
  const auto is_separator = [](char c) { return one_of(c, ":=/|"); };
  const auto is_same = [](char lower, char c) { return lower == to_lower(c); };
  for (size_t at = 0; at < name.size(); ++at) {
    if (!is_separator(name[at])) continue;
    const auto ends_here = [&](std::string_view label) {
      if (label.size() > at || (label.size() < at && is_alnum(name[at - label.size() - 1]))) return false;
      return std::equal(label.begin(), label.end(), name.begin() + at - label.size(), is_same);
    };
    if (std::ranges::none_of(kLabels, ends_here)) continue;
    const size_t end = skip(name, at + 1, [&](char c) { return !is_separator(c); });
    const std::string_view code = name.substr(at + 1, end - at - 1);
    const auto overlaps = [&](const Part& part) { return part.begin < end && part.end > at; };
    if (code.size() >= kMinCodeBytes && std::ranges::any_of(code, is_digit) &&
        std::ranges::none_of(parts, overlaps))
      parts.push_back({at + 1, end});
  }
}

bool is_pronounceable(std::string_view letters) {
  size_t consonants = 0;
  for (const char c : letters) {
    consonants = one_of(to_lower(c), "aeiouy") ? 0 : consonants + 1;
    if (consonants > 5) return false;
  }
  return letters.size() <= 21;
}

bool is_plain_word(std::string_view token) {
  return token.size() >= 4 && !is_noise(token) &&
         (std::ranges::all_of(token, is_lower) || std::ranges::all_of(token, is_upper));
}

// Separators can cut a base64 token into pieces that each pass for a word. Together they change case too
// often.
bool is_base64(std::string_view run, size_t noise) {
  size_t breaks = 0;
  for (size_t at = 1; at < run.size(); ++at) {
    const char a = run[at - 1];
    const char b = run[at];
    const bool ends_capitals = at > 1 && is_upper(run[at - 2]) && is_upper(a) && is_lower(b);
    if (is_alnum(a) && is_alnum(b) &&
        (is_digit(a) != is_digit(b) || (is_lower(a) && is_upper(b)) || ends_capitals))
      ++breaks;
  }
  const auto capitals = static_cast<size_t>(std::ranges::count_if(run, is_upper));
  const bool mixed = capitals * 6 >= run.size() && std::ranges::any_of(run, is_lower);
  return run.size() >= kMinSessionIdBytes && mixed && breaks * (noise > 0 ? 8 : 4) >= run.size();
}

// `run` holds the characters of the base64 family. The random part reaches from its first noise to its last,
// and on to the nearest plain word on each side, since a separator may be part of the secret.
void find_random_part(std::string_view name, Part run, Parts& parts) {
  Part part = run;
  size_t noise = 0;
  bool closed = false;
  for (size_t at = run.begin; at < run.end; ++at) {
    const size_t end = skip(name, at, is_alnum);
    const std::string_view token = name.substr(at, end - at);
    if (is_noise(token)) {
      noise += token.size();
      part.end = run.end;
      closed = false;
    } else if (is_plain_word(token) && noise == 0) {
      part.begin = end + 1;
    } else if (is_plain_word(token) && !closed) {
      part.end = at - 1;
      closed = true;
    }
    at = end;
  }
  if (is_base64(name.substr(run.begin, run.end - run.begin), noise)) {
    parts.push_back(part.end - part.begin >= kMinSessionIdBytes ? part : run);
  } else if (noise >= 10 && part.end - part.begin >= kRandomRunBytes) {
    parts.push_back(part);
  }
}

void find_random_text(std::string_view name, Parts& parts) {
  for (size_t at = 0; at < name.size(); ++at) {
    const size_t end = skip(name, at, [](char c) { return is_alnum(c) || one_of(c, "_-+/,"); });
    if (end - at >= kRandomRunBytes) find_random_part(name, {at, end}, parts);
    at = end;
  }
}

// Raw tokens and binary UUIDs. A serializer's few header bytes stay.
void find_random_bytes(std::string_view name, Parts& parts) {
  Part part{kNone, 0};
  std::bitset<256> seen;
  for (size_t at = 0; at < name.size();) {
    const size_t length = printable_prefix(name.substr(at));
    if (length == 0) {
      part = {std::min(part.begin, at), at + 1};
      seen.set(static_cast<uint8_t>(name[at]));
    }
    at += std::max<size_t>(length, 1);
  }
  if (seen.count() >= 6 && part.end - part.begin >= 12) parts.push_back(part);
}

}  // namespace

bool is_noise(std::string_view token) {
  if (token.size() <= 4 || std::ranges::all_of(token, is_digit) || distinct_bytes(token) < 4) return false;
  if (token.size() >= 8 && std::ranges::all_of(token, is_hex)) return true;
  size_t words = 0;
  size_t letters = 0;
  size_t numbers = 0;
  for (size_t at = 0; at < token.size();) {
    size_t end = skip(token, at, is_digit);
    if (end > at) {
      ++numbers;
    } else {
      end = skip(token, at, is_upper);
      if (end <= at + 1) end = skip(token, end, is_lower);
      if (!is_pronounceable(token.substr(at, end - at))) return true;
      ++words;
      letters += end - at;
    }
    at = end;
  }
  return numbers > 1 || (words > 1 && letters * 2 < words * 7) || (numbers == 1 && token.size() >= 26);
}

std::vector<Part> credential_parts(std::string_view name) {
  Parts parts;
  for (const auto find :
       {find_emails, find_jwts, find_uuids, find_phones, find_random_text, find_random_bytes}) {
    find(name, parts);
  }
  find_labelled_codes(name, parts);
  return merged_parts(std::move(parts));
}

std::vector<Part> merged_parts(std::vector<Part> parts) {
  std::ranges::sort(parts, {}, &Part::begin);
  Parts merged;
  for (const Part& part : parts) {
    if (!merged.empty() && part.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, part.end);
    } else {
      merged.push_back(part);
    }
  }
  return merged;
}

}  // namespace keyheat
