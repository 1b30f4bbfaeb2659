// Key names as text, masked and not.
#include <gtest/gtest.h>

#include <random>
#include <regex>

#include "core/crypto.h"
#include "core/glob.h"
#include "core/key_name.h"
#include "core/name_policy.h"

namespace keyheat {
namespace {

TEST(Names, EscapingKeepsOnlyPrintableText) {
  EXPECT_EQ(escape("ключ:商品 a"), "ключ:商品 a");
  EXPECT_EQ(escape("a\\b\n\x1b\xff\xc3"), R"(a\\b\x0a\x1b\xff\xc3)");
  EXPECT_EQ(escape(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_EQ(unescape(escape(bytes)), bytes);
  }
}

TEST(Names, LongOnesAreCutAndStayApart) {
  const std::string start(300, 'k');
  const std::string shown = NamePolicy().show(stored_name(start + "1"));
  EXPECT_LT(shown.size(), 290);
  EXPECT_NE(shown, NamePolicy().show(stored_name(start + "2")));
  EXPECT_EQ(NamePolicy().show(stored_name(start.substr(0, 256))), start.substr(0, 256));
}

TEST(Names, ClusterSlots) {
  EXPECT_EQ(cluster_slot("123456789"), 0x31c3);
  EXPECT_EQ(cluster_slot("{user1000}.following"), cluster_slot("user1000"));
  EXPECT_EQ(cluster_slot(stored_name(std::string(300, 'k'))), std::nullopt);
}

TEST(Names, MaskingHidesCredentialsAndPeople) {
  const NamePolicy policy(KeyNames::kMasked, "secret");
  for (const auto& [prefix, part] : std::vector<std::pair<std::string, std::string>>{
           {":1:django.contrib.sessions.cache", "k3j5h2g8f9d0s1a7q4w6e8r2t5y7u9i0"},
           {"PHPREDIS_SESSION:", "u8vd3kq0m2r5n7t1b9c4e6g8h0"},
           {"_session_id:2::", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"},
           {"spring:session:sessions:", "33fdd1b6-b496-4b33-9f7d-df96679d32fe"},
           {"sess:", "Xk_9-aQzR3vB7nLp2WmY-c5Td8HfJ0sE"},
           {"login:", "someone.else@example.com"},
           {"otp:", "482913"},
           {"reset:Token=", "hunter2"},
           {"otp:", "+14155550123"},
           {"token:", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVPmB92K27uhbUJU1p1r_wW1gFWFOEjXk"}}) {
    const std::string shown = policy.show(prefix + part);
    EXPECT_EQ(shown.find(part), std::string::npos) << shown;
    for (size_t at = 2; at + 6 <= part.size(); ++at)
      ASSERT_EQ(shown.find(part.substr(at, 6)), std::string::npos) << shown;
    EXPECT_TRUE(shown.starts_with(prefix.substr(0, 4))) << shown;
    EXPECT_NE(shown, NamePolicy(KeyNames::kMasked, "another").show(prefix + part));
  }
  for (const char* plain : {"product:42",
                            "user:1234567:profile",
                            "leaderboard:2027-01-04",
                            "feature_flags:checkout_experiment_v2",
                            "user:*:cart",
                            "order:1234567",
                            "rq:queue:default",
                            "user42:v2",
                            "商品:ключ:7",
                            "cache::42",
                            "stats:2027-01-04T10:30:00Z",
                            "day:20270104",
                            "04.01.2027",
                            "session:*",
                            "k8s:oauth2client:i18n:24h",
                            "getUserById:7",
                            "XMLHttpRequest",
                            "rate_limit:{tenant7}:per-minute",
                            "shard:3-12",
                            "csrf_token"}) {
    EXPECT_EQ(policy.show(plain), plain);
  }
  EXPECT_EQ(NamePolicy(KeyNames::kHashed, "secret").show("product:42").find("product"), std::string::npos);
}

TEST(Names, MaskingShowsOnlyWhatIsPlainlyHarmless) {
  const NamePolicy policy(KeyNames::kMasked, "secret");
  const std::regex hash("~[0-9a-f]{10}");
  for (const auto& [name, shown] : std::vector<std::pair<std::string, std::string>>{
           {"token::Zx81kq0PmW4", "token::~"},
           {"accessToken:Xy7k29Lm", "accessToken:~"},
           {"pool:redis://:S3cr3tpw@cache:6379", "pool:redis://~:6379"},
           {"pool:redis://app:hunter@cache", "pool:redis://~"},
           {"ratelimit:203.0.113.77", "ratelimit:~"},
           {"ip:1.2.3.4:count", "ip:~:count"},
           {"ip:2001:db8::1:hits", "ip:~:hits"},
           {"session:a8f3k2j9x1q7", "session:~"},
           {"session_id:plainword", "session_id:~"},
           {"password_hunter", "password_~"},
           {"password:password", "password:~"},
           {"otp:user42:493817", "otp:~:~"},
           {"x-api-key:42", "x-api-key:~"},
           {"password:correcthorse*", "password:~"},
           {"cart:a8f3k2", "cart:~"},
           {"order:1234567890", "order:~"},
           {"call:555-0123", "call:~"},
           {"card:4111 1111 1111 1111", "card:~"},
           {"user:bob@corp", "user:~"},
           {"id:\x01\x9f\xe2\x03zz\xff\xfe", "id:~"},
           {"spring:session:sessions:33fdd1b6-b496-4b33-9f7d-df96679d32fe",
            "spring:session:sessions:33f~"}}) {
    EXPECT_EQ(std::regex_replace(policy.show(name), hash, "~"), shown);
  }
}

TEST(Names, ClientsAreMaskedInEveryModeButPodsAndVersionsStay) {
  for (const KeyNames mode : {KeyNames::kMasked, KeyNames::kHashed}) {
    const NamePolicy policy(mode, "secret");
    for (const char* name : {"checkout-7d9f8b6c5d-x2k4p", "fluentd-x2k4p", "session-db-0", "web",
                             "auth-service", "api-5c9d7f4b8-q7w2z:12"})
      EXPECT_EQ(policy.show_client(name), name);
    for (const char* name : {"ann@example.com", "ip-10-0-1-7", "token-Zx81kq0PmW4", "10.0.1.7"})
      EXPECT_NE(policy.show_client(name).find('~'), std::string::npos) << name;
    for (const char* library : {"go-redis(,go1.21.13)", "SE.Redis-2.8.16.12844", "redis-py(django_v5.4.0)"})
      EXPECT_EQ(policy.show_library(library), library);
    EXPECT_EQ(policy.show_script(std::string(20, 'a') + "0123456789abcdef0123").size(), 40);
  }
}

TEST(Names, RandomSessionIdsAreAlwaysMasked) {
  const NamePolicy policy(KeyNames::kMasked, "secret");
  std::mt19937 random(2);
  for (const auto& [alphabet, length] : std::vector<std::pair<std::string, size_t>>{
           {"abcdefghijklmnopqrstuvwxyz0123456789", 32},
           {"abcdefghijklmnopqrstuv0123456789", 26},
           {"abcdef0123456789", 32},
           {"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 32}}) {
    for (int round = 0; round < 3000; ++round) {
      std::string id(length, ' ');
      for (char& c : id) c = alphabet[random() % alphabet.size()];
      const std::string shown = policy.show("cart:" + id);
      ASSERT_EQ(shown.find(id.substr(length / 2 - 6, 12)), std::string::npos) << shown;
    }
  }
}

TEST(Names, OnlyTheSecretAndChallengeOpenASeal) {
  const NamePolicy policy(KeyNames::kMasked, "secret");
  std::string sealed = seal(policy.key_for("1"), "a name");
  EXPECT_EQ(unseal(policy.key_for("1"), sealed), "a name");
  EXPECT_EQ(unseal(policy.key_for("2"), sealed), std::nullopt);
  EXPECT_EQ(unseal(policy.answer_to("1").substr(2), sealed), std::nullopt);
  sealed[0] = sealed[0] == 'A' ? 'B' : 'A';
  EXPECT_EQ(unseal(policy.key_for("1"), sealed), std::nullopt);
  EXPECT_NE(policy.fingerprint(), NamePolicy(KeyNames::kMasked, "another").fingerprint());
}

TEST(Names, Globs) {
  EXPECT_TRUE(matches_glob("user:*:cart", "user:1:2:cart"));
  EXPECT_TRUE(matches_glob("*a*a", "aa"));
  EXPECT_FALSE(matches_glob("a*a", "a"));
  EXPECT_FALSE(matches_glob("user:*:cart", "user:1:carts"));
}

}  // namespace
}  // namespace keyheat
