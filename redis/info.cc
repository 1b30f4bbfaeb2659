// Splits INFO's lines, and the lists inside them.
#include "redis/info.h"

#include <absl/strings/str_split.h>

namespace keyheat {
namespace {

Fields split(const std::string& text, const std::string& separators, char equals) {
  Fields fields;
  for (const auto entry : absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty()))
    fields.insert(std::pair<std::string, std::string>(absl::StrSplit(entry, absl::MaxSplits(equals, 1))));
  return fields;
}

}  // namespace

Fields ask_info(RedisLink& link, std::string_view section) {
  const RedisReply reply = link.ask({"INFO", section});
  if (text_of(*reply).starts_with("NOAUTH")) link.check("INFO", *reply);
  return is_error(*reply) ? Fields() : split(std::string(text_of(*reply)), "\r\n", ':');
}

Fields fields_of(const std::string& list, char separator) { return split(list, {separator, '\n'}, '='); }

}  // namespace keyheat
