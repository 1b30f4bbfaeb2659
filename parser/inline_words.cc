// Double quotes take C escapes, single quotes only \', and a closing quote must end its word.
#include "parser/inline_words.h"

#include "core/ascii.h"

namespace keyheat {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

char take(std::string_view& text) {
  const char c = text.front();
  text.remove_prefix(1);
  return c;
}

// `text` follows a backslash, and is not empty.
char take_escape(std::string_view& text) {
  if (text.size() >= 3 && text[0] == 'x' && is_hex(text[1]) && is_hex(text[2])) {
    uint8_t byte = 0;
    std::from_chars(text.begin() + 1, text.begin() + 3, byte, 16);
    text.remove_prefix(3);
    return static_cast<char>(byte);
  }
  const char c = take(text);
  const size_t known = std::string_view("nrtba").find(c);
  return known == std::string_view::npos ? c : "\n\r\t\b\a"[known];
}

bool take_quoted(std::string_view& text, char quote, std::string& word) {
  while (!text.empty()) {
    const char c = take(text);
    if (c == quote) return text.empty() || is_space(text.front());
    const bool escapes = c == '\\' && !text.empty() && (quote == '"' || text.front() == '\'');
    word += escapes ? take_escape(text) : c;
  }
  return false;
}

bool take_word(std::string_view& text, std::string& word) {
  while (!text.empty()) {
    const char c = take(text);
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') break;
    if (c == '"' || c == '\'') return take_quoted(text, c, word);
    word += c;
  }
  return true;
}

}  // namespace

std::optional<std::vector<std::string>> inline_words(std::string_view line) {
  line = line.substr(0, line.find('\0'));
  std::vector<std::string> words;
  while (!line.empty()) {
    if (is_space(line.front())) {
      line.remove_prefix(1);
    } else if (!take_word(line, words.emplace_back())) {
      return std::nullopt;
    }
  }
  return words;
}

}  // namespace keyheat
