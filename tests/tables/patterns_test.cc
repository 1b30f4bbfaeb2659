// Patterns, found and given.
#include "tables/patterns.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

namespace keyheat {
namespace {

using Totals = std::map<std::string, uint64_t>;

void add(Patterns& patterns, std::string_view name) {
  patterns.add(patterns.memo_of(name, 0, Patterns::kMaxPatterns), {.accesses = 1, .bytes_in = 1}, 0);
}

Totals totals(const Patterns& patterns) {
  Totals all;
  for (const auto& [pattern, counts] : patterns.leaders(0, 10'000)) all[pattern] = counts.accesses;
  return all;
}

std::string word(size_t number) {
  std::string letters = "w";
  for (; number > 0; number /= 26) letters += static_cast<char>('a' + number % 26);
  return letters;
}

TEST(Patterns, Shapes) {
  for (const auto& [name, pattern] :
       std::map<std::string, std::string>{{"user:42:name", "user:*:name"},
                                          {"user_42_name", "user_*_name"},
                                          {"order123", "order*"},
                                          {"sess:XkQzRavB_9-nLpWmYc", "sess:*"},
                                          {"{tenant7}:config", "{tenant*}:config"},
                                          {"s:deadbeef-abcd-4b33-9f7d-dfabcabcabca", "s:*"},
                                          {"mail:someone@example.com:seen", "mail:*:seen"},
                                          {"bin:\x01:\xfe/", "bin:*"},
                                          {"config:flags", "config:flags"}}) {
    EXPECT_EQ(Patterns().pattern_of(name), pattern);
  }
}

TEST(Patterns, APlaceWithManyWordsBecomesWildAndLosesNoCount) {
  Patterns patterns;
  for (size_t number = 0; number < 5000; ++number) {
    add(patterns, fmt::format("user:{}:name", word(number)));
    add(patterns, fmt::format("user:{}:cart", word(number)));
    add(patterns, word(number));
    add(patterns, "user:count");
  }
  EXPECT_EQ(totals(patterns),
            (Totals{{"user:*:name", 5000}, {"user:*:cart", 5000}, {"*", 5000}, {"user:count", 5000}}));
}

TEST(Patterns, BoundedWithTheRestInOne) {
  Patterns patterns;
  for (size_t number = 0; number < 2500; ++number)
    add(patterns, fmt::format("{}:{}:1", word(number / 50), word(number % 50)));
  const Totals all = totals(patterns);
  EXPECT_EQ(all.size(), Patterns::kMaxPatterns + 1);
  EXPECT_EQ(all.at("(other)"), 1500);
}

TEST(Patterns, TheUsersOwnComeFirst) {
  Patterns patterns;
  patterns.set_globs({"user:1*"});
  for (const char* name : {"user:10:a", "user:20:a", "user:11:b"}) add(patterns, name);
  EXPECT_EQ(totals(patterns), (Totals{{"user:1*", 2}, {"user:*:a", 1}}));
}

}  // namespace
}  // namespace keyheat
