// Masking and hashing of names.
#include "core/name_policy.h"

#include <absl/strings/escaping.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>

#include "core/ascii.h"
#include "core/key_name.h"
#include "core/masking.h"

namespace keyheat {
namespace {

// A long part keeps its first few characters, which help to tell keys apart and give nothing away.
constexpr size_t kShownPrefixBytes = 3;
constexpr size_t kMinBytesForPrefix = 20;
constexpr size_t kMaskBytes = 5;  // Of the hash of a part,
constexpr size_t kHashBytes = 8;  // and of a whole name.

// The cut may have left half of a secret, which no longer looks like one.
std::string_view without_last_part(std::string_view cut) {
  const size_t separator = cut.find_last_of(":|{}# ");
  return separator != std::string_view::npos && cut.size() - separator < 64 ? cut.substr(0, separator + 1)
                                                                            : cut;
}

}  // namespace

bool looks_masked(std::string_view text) {
  const auto starts_with_hash = [](std::string_view rest, size_t bytes) {
    return rest.size() >= 2 * bytes && std::ranges::all_of(rest.substr(0, 2 * bytes), is_hex);
  };
  for (size_t at = text.find('~'); at != std::string_view::npos; at = text.find('~', at + 1)) {
    if (starts_with_hash(text.substr(at + 1), kMaskBytes)) return true;
  }
  return text.size() == 2 * kHashBytes && starts_with_hash(text, kHashBytes);
}

std::string plain_start(std::string_view masked) {
  const size_t tilde = masked.find('~');
  if (tilde == std::string_view::npos) return looks_masked(masked) ? "" : unescape(masked);
  // A name that is cut has an ellipsis before its hash.
  return unescape(masked.substr(0, masked.substr(0, tilde).ends_with("...") ? tilde - 3 : tilde));
}

bool NamePolicy::is_shown_as(std::string_view stored, std::string_view text) const {
  if (text.find('~') == std::string_view::npos) return in_mode(KeyNames::kHashed).show(stored) == text;
  return in_mode(KeyNames::kMasked).show(stored) == text ||
         (is_cut(stored) && NamePolicy().show(stored) == text);
}

std::string NamePolicy::keyed_hash(std::string_view bytes, size_t digest_bytes) const {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
       reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data(), nullptr);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest_bytes});
}

std::string NamePolicy::mask(std::string_view name, bool (*is_exempt)(std::string_view part)) const {
  std::string text;
  size_t at = 0;
  for (const Part part : masked_parts(name)) {
    const std::string_view secret = part.of(name);
    if (is_exempt != nullptr && is_exempt(secret)) continue;
    // A part with a colon may be a short password and its host.
    const bool is_long = secret.size() >= kMinBytesForPrefix && secret.find(':') == std::string_view::npos;
    const size_t shown = !is_long ? 0 : std::min(kShownPrefixBytes, secret.find('@') / 2);
    text += escape(name.substr(at, part.begin + shown - at)) + "~" + keyed_hash(secret, kMaskBytes);
    at = part.end;
  }
  return text + escape(name.substr(at));
}

std::string NamePolicy::show(std::string_view stored) const {
  if (mode_ == KeyNames::kHashed) return keyed_hash(stored, kHashBytes);
  if (!is_cut(stored)) return mode_ == KeyNames::kFull ? escape(stored) : mask(stored);
  if (mode_ == KeyNames::kMasked)
    return mask(without_last_part(known_part(stored))) + "...~" + keyed_hash(stored, kHashBytes);
  return escape(known_part(stored)) + "...~" +
         absl::BytesToHexString(std::string(stored.substr(kWholeNameBytes)));
}

std::string NamePolicy::show_pattern(std::string_view pattern) const { return show(pattern); }

std::string NamePolicy::show_client(std::string_view name) const {
  if (mode_ == KeyNames::kFull) return escape(name);
  // Libraries add a process or connection number to a host's name.
  const std::string_view host = name.substr(0, name.find_first_of(":/#"));
  const bool has_only_number =
      std::ranges::all_of(name.substr(std::min(host.size() + 1, name.size())), is_digit);
  return is_pod_name(host) && has_only_number && name.size() - host.size() <= 6 ? std::string(name)
                                                                                : mask(name);
}

std::string NamePolicy::show_library(std::string_view library) const {
  const auto is_version = [](std::string_view part) {
    return part.find('.') != std::string_view::npos &&
           part.find_first_not_of("0123456789.") == std::string_view::npos;
  };
  return mode_ == KeyNames::kFull ? escape(library) : mask(library, is_version);
}

std::string NamePolicy::show_tag(std::string_view stored) const {
  const std::string_view tag = hash_tag(stored);
  const auto begin = static_cast<size_t>(tag.data() - stored.data());
  const auto is_in_tag = [&](const Part& part) {
    return part.begin < begin + tag.size() && part.end > begin;
  };
  const bool is_hidden = mode_ == KeyNames::kHashed ||
                         (mode_ == KeyNames::kMasked && std::ranges::any_of(masked_parts(stored), is_in_tag));
  return is_hidden ? "~" + keyed_hash(tag, kMaskBytes) : escape(tag);
}

std::string NamePolicy::show_text(std::string_view text) const { return show(stored_name(text)); }

std::string NamePolicy::show_script(std::string_view sha1_or_function) const {
  const bool is_sha1 = sha1_or_function.size() == 40 && std::ranges::all_of(sha1_or_function, is_hex);
  return is_sha1 ? std::string(sha1_or_function) : show_text(sha1_or_function);
}

bool NamePolicy::withholds_from_fleet(std::string_view whole_name) const {
  return mode_ == KeyNames::kHashed || (mode_ == KeyNames::kMasked && !credential_parts(whole_name).empty());
}

std::string NamePolicy::hash_for(std::string_view purpose, std::string_view bytes,
                                 size_t digest_bytes) const {
  return NamePolicy(mode_, keyed_hash(purpose, 32)).keyed_hash(bytes, digest_bytes);
}

std::string NamePolicy::answer_to(std::string_view challenge) const {
  return std::string(challenge) + ":" + hash_for("keyheat proof", challenge, 32);
}

std::string NamePolicy::key_for(std::string_view challenge) const {
  return hash_for("keyheat seal", challenge, 32);
}

std::string NamePolicy::fingerprint() const {
  return (mode_ == KeyNames::kFull ? NamePolicy() : *this).hash_for("keyheat fingerprint", mode_name(), 4);
}

std::string_view NamePolicy::mode_name() const {
  constexpr std::array<std::string_view, 3> kNames{"masked", "full", "hashed"};
  return kNames[static_cast<size_t>(mode_)];
}

}  // namespace keyheat
