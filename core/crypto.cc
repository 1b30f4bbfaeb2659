// Through OpenSSL. Since no key is used twice, the nonce is fixed.
#include "core/crypto.h"

#include <absl/strings/escaping.h>
#include <openssl/evp.h>
#include <sys/random.h>

#include <array>

#include "core/failure.h"
#include "core/handle.h"

namespace keyheat {
namespace {

constexpr int kTagBytes = 16;

// In place. The tag is written when sealing, and checked otherwise.
bool run_cipher(bool seals, const std::string& key, std::string& text, std::string& tag) {
  constexpr std::array<unsigned char, 12> kNonce{};
  const std::string key_bytes = absl::HexStringToBytes(key);
  const Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(EVP_CIPHER_CTX_new());
  auto* bytes = reinterpret_cast<unsigned char*>(text.data());
  int done = 0;
  return EVP_CipherInit(cipher.get(), EVP_aes_256_gcm(),
                        reinterpret_cast<const unsigned char*>(key_bytes.data()), kNonce.data(),
                        seals ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher.get(), bytes, &done, bytes, static_cast<int>(text.size())) == 1 &&
         (seals || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()) == 1) &&
         EVP_CipherFinal(cipher.get(), bytes, &done) == 1 &&
         (!seals || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) == 1);
}

}  // namespace

std::string sha1_text(std::string_view bytes) {
  std::string digest(20, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_sha1(),
             nullptr);
  return absl::BytesToHexString(digest);
}

std::string random_text() {
  std::string bytes(32, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw Failure("cannot get random bytes: {}", error_text(errno));
  return absl::BytesToHexString(bytes);
}

std::string seal(const std::string& key, std::string_view message) {
  std::string text(message);
  std::string tag(kTagBytes, '\0');
  return run_cipher(true, key, text, tag) ? absl::Base64Escape(text + tag) : "";
}

std::optional<std::string> unseal(const std::string& key, const std::string& sealed) {
  std::string text;
  if (!absl::Base64Unescape(sealed, &text) || text.size() < kTagBytes) return std::nullopt;
  std::string tag = text.substr(text.size() - kTagBytes);
  text.resize(text.size() - kTagBytes);
  return run_cipher(false, key, text, tag) ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace keyheat
