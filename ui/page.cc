// The policy names the one script and the one style by their hashes, so nothing else can run.
#include "ui/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

// From ui/embed.S.
extern "C" const char keyheat_page_markup[];
extern "C" const char keyheat_page_style[];
extern "C" const char keyheat_page_script[];

namespace keyheat::ui {
namespace {

std::string hash_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return absl::Base64Escape({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string policy(std::string_view may_connect_to) {
  return fmt::format(
      "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; connect-src {}; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
      hash_of(keyheat_page_script), hash_of(keyheat_page_style), may_connect_to);
}

std::string page(const std::string& content_policy, const std::string& view_model) {
  return absl::StrReplaceAll(keyheat_page_markup,
                             {{"@POLICY@", content_policy},
                              {"@STYLE@", keyheat_page_style},
                              {"@SCRIPT@", keyheat_page_script},
                              {"@BOARD@", absl::StrReplaceAll(view_model, {{"<", "\\u003c"}})}});
}

}  // namespace

std::string live_page() { return page(policy("'self'"), "null"); }
std::string live_page_policy() { return policy("'self'") + "; frame-ancestors 'none'"; }
std::string saved_page(const std::string& view_model) { return page(policy("'none'"), view_model); }

}  // namespace keyheat::ui
