// Turns names from the wire into text that may be shown. Every output must go through it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keyheat {

enum class KeyNames : uint8_t { kMasked, kFull, kHashed };

// Whether the text has the form of a name that is masked or hashed.
bool looks_masked(std::string_view text);
// The bytes that the real name behind such a text must start with.
std::string plain_start(std::string_view masked);

class NamePolicy {
 public:
  NamePolicy() = default;  // Full names.
  NamePolicy(KeyNames mode, std::string secret) : mode_(mode), secret_(std::move(secret)) {}

  // Each of these returns escaped text: valid UTF-8 with no control characters.
  // A key, from its stored name (see key_name.h).
  std::string show(std::string_view stored) const;
  // A key pattern, in which `*` stands for an identifier.
  std::string show_pattern(std::string_view pattern) const;
  // A name from CLIENT SETNAME. It is masked, not hashed, under `hashed`, and a pod's name stays readable.
  std::string show_client(std::string_view name) const;
  // A library from CLIENT SETINFO. It is masked like a client's name, and its version stays readable.
  std::string show_library(std::string_view library) const;
  // The hash tag of this key. It is hashed if the policy hides any of it there.
  std::string show_tag(std::string_view stored) const;
  // Any other name that the application chose, such as a function's. It is treated as a key.
  std::string show_text(std::string_view text) const;
  // A script's SHA-1, which stays readable in every mode, or else a function's name.
  std::string show_script(std::string_view sha1_or_function) const;

  // Whether a key's whole, uncut name must stay out of the fleet's store: always under `hashed`, never under
  // `full`, and under `masked` only if it looks like a credential. That is far narrower than what is masked.
  bool withholds_from_fleet(std::string_view whole_name) const;
  // Whether show() hides any part of the key. If so, nothing else computed from its name may be shown.
  bool hides(std::string_view stored) const { return show(stored) != NamePolicy().show(stored); }
  // Whether the key is shown as `text` when it is masked or hashed with this secret.
  bool is_shown_as(std::string_view stored, std::string_view text) const;
  // With the same secret.
  NamePolicy in_mode(KeyNames mode) const { return {mode, secret_}; }
  bool has_secret() const { return !secret_.empty(); }
  KeyNames mode() const { return mode_; }
  std::string_view mode_name() const;
  // Returns CHALLENGE:PROOF. It proves knowledge of the secret, and reveals neither it nor any masked name.
  std::string answer_to(std::string_view challenge) const;
  // The key that encrypts the reply to that answer.
  std::string key_for(std::string_view challenge) const;
  // Two agents have the same fingerprint if they show every key under the same name.
  std::string fingerprint() const;

 private:
  // Derives a key for each purpose, so that whoever chooses `bytes` cannot learn the hash of a name.
  std::string hash_for(std::string_view purpose, std::string_view bytes, size_t digest_bytes) const;
  std::string keyed_hash(std::string_view bytes, size_t digest_bytes) const;
  std::string mask(std::string_view name, bool (*is_exempt)(std::string_view part) = nullptr) const;

  KeyNames mode_ = KeyNames::kFull;
  std::string secret_;
};

}  // namespace keyheat
