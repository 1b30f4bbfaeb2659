// Lines that are split, or are not a plain number.
#include "parser/line_reader.h"

#include <utility>

namespace keyheat {

Read LineReader::read_any(const char*& at, const char* end, Line& line) {
  const std::string_view rest(at, end);
  const size_t newline = rest.find('\n');
  const std::string_view piece = rest.substr(0, newline);
  if (bytes_ + piece.size() > kMaxLineBytes) return Read::kError;
  std::string_view start = piece;
  if (bytes_ > 0 || newline == std::string_view::npos) {
    if (bytes_ < start_.size()) piece.copy(&start_[bytes_], start_.size() - bytes_);
    start = {start_.data(), start_.size()};
  }
  bytes_ += static_cast<uint32_t>(piece.size());
  if (!piece.empty()) last_ = piece.back();
  at += piece.size();
  if (newline == std::string_view::npos) return Read::kMore;

  ++at;
  const uint32_t bytes = std::exchange(bytes_, 0);
  if (bytes < 2 || last_ != '\r') return Read::kError;
  line.type = start.front();
  line.text = start.substr(0, std::min<size_t>(bytes - 1, start_.size())).substr(1);
  line.bytes = bytes + 1;
  const std::optional<int64_t> number = line.type == '+' ? std::nullopt : parse_number<int64_t>(line.text);
  line.numeric = number.has_value();
  line.number = number.value_or(0);
  return Read::kDone;
}

}  // namespace keyheat
