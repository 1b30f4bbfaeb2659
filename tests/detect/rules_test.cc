// The rules file as people type it.
#include "detect/rules.h"

#include <gtest/gtest.h>

#include "core/failure.h"

namespace keyheat {
namespace {

Thresholds thresholds(const std::string& yaml) { return parse_rules(yaml, "r.yaml").base->thresholds; }

TEST(Rules, Quantities) {
  for (const std::string size :
       {"1.5MB", "1.5 mb", "1.5MiB", "1536K", "'1,536 KB'", "1572864", "1_572_864", "1.5\u00a0MB"}) {
    EXPECT_EQ(thresholds("big:\n  string_bytes: " + size).string_bytes, 1.5 * (1 << 20)) << size;
  }
  for (const std::string hold : {"90s", "90 seconds", "1m30s", "1.5m", "90000ms", "90S"}) {
    EXPECT_EQ(thresholds("hold: " + hold).hold, 90 * kSecond) << hold;
  }
  EXPECT_EQ(thresholds("hot: {share: 25%}").share, 0.25);
  EXPECT_EQ(thresholds("hot: {qps: 20k}").qps, 20'000);
  EXPECT_EQ(thresholds("hot: {bytes_per_second: 5MB/s}").bytes_per_second, 5 << 20);
  EXPECT_EQ(thresholds("hold: 0").hold, 0);
}

TEST(Rules, FilesAsEditorsSaveThem) {
  for (const std::string& yaml :
       {std::string("\ufeffhold: 5s\r\nhot:\r\n"), std::string("# note\rhold: 5s\r"),
        std::string("---\nhold: 5s # note\n...\n"),
        std::string("\xff\xfeh\0o\0l\0d\0:\0 \0"
                    "5\0s\0",
                    18)}) {
    EXPECT_EQ(thresholds(yaml).hold, 5 * kSecond);
  }
  EXPECT_EQ(thresholds("# nothing\n").qps, 3000);
}

TEST(Rules, EachMistakeGetsItsLineAndCause) {
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {"hold: 1s\nhto: {}", "line 2: `hto` is not a field of the file"},
           {"hot:\n  qps: 1\n  qps: 2", "line 3: `qps` is given twice"},
           {"hold: 60", "line 1: `hold` cannot be \"60\"; write it with a unit"},
           {"big: {total_bytes: '1,5MB'}", "cannot be \"1,5MB\""},
           {"big: {elements: -1}", "cannot be \"-1\""},
           {"hot: {qps: 0}", "write `off`"},
           {"hot: {share: 30}", "is a fraction"},
           {"hot: 5", "must hold `name: value` fields"},
           {"rules:\n - {prefix: a, count: 1}", "line 2: this entry of `rules` needs `window`"},
           {"rules: [{prefix: a, key: b, count: 1, window: 1s}]", "either `key` or `prefix`"},
           {"ignore: [{prefix: 'lock:*'}]", "is no glob"},
           {"ignore: [{prefix: “lock:”}]", "curly quotes"},
           {"rules:\n- {key: a, count: 1, window: 1s}\n- {key: a, count: 2, window: 1s}",
            "line 3: this entry of `rules` matches the same"},
           {"patterns: x", "must be a list"},
           {",hold: 1s", "a comma outside"},
           {"{hold: 1s},", "a comma outside"},
           {"hot:\n\tqps: [", "the file has tabs"},
           {"```yaml\nhold: 1s\n```", "remove the ```"},
           {"hold: 1s\n---\nhold: 2s", "second YAML document"}}) {
    try {
      parse_rules(yaml, "r.yaml");
      ADD_FAILURE() << "accepted " << yaml;
    } catch (const Failure& failure) {
      EXPECT_NE(std::string(failure.what()).find(message), std::string::npos) << failure.what();
    }
  }
}

}  // namespace
}  // namespace keyheat
