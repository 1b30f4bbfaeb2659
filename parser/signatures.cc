// Each test looks at a bounded number of bytes.
#include "parser/signatures.h"

#include "parser/commands.h"
#include "parser/line_reader.h"

namespace keyheat {
namespace {

constexpr size_t kMaxStartBytes = 24 + kMaxCommandNameBytes;

Read read_request_start(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxStartBytes);
  const char* at = bytes.begin();
  Line line;
  for (const char type : {'*', '$'}) {
    if (at == bytes.end()) return Read::kMore;
    if (*at != type || (at + 1 < bytes.end() && !is_digit(at[1]))) return Read::kError;
    const Read read = LineReader().read(at, bytes.end(), line);
    if (read != Read::kDone) return bytes.size() < kMaxStartBytes ? read : Read::kError;
    if (!line.numeric || line.number == 0) return Read::kError;
  }
  const auto length = static_cast<size_t>(line.number);
  const std::string_view rest(at, bytes.end());
  if (length > kMaxCommandNameBytes) return Read::kError;
  if (rest.size() <= length) return Read::kMore;
  return rest[length] == '\r' && find_command(rest.substr(0, length)).is_known() ? Read::kDone : Read::kError;
}

}  // namespace

bool starts_array_request(std::string_view bytes) { return read_request_start(bytes) == Read::kDone; }

bool may_start_array_request(std::string_view bytes) { return read_request_start(bytes) != Read::kError; }

size_t find_array_request(std::string_view bytes) {
  size_t at = bytes.find('*');
  while (at != std::string_view::npos && !may_start_array_request(bytes.substr(at)))
    at = bytes.find('*', at + 1);
  return at;
}

bool starts_inline_request(std::string_view bytes) {
  const size_t end = bytes.substr(0, kMaxCommandNameBytes).find_first_of(" \r\n");
  return end != std::string_view::npos && find_command(bytes.substr(0, end)).is_known();
}

bool starts_tls_record(std::string_view bytes) {
  constexpr char kHandshake = 22;
  constexpr char kData = 23;
  return bytes.size() >= 5 && (bytes[0] == kHandshake || bytes[0] == kData) && bytes[1] == 3 &&
         bytes[2] >= 1 && bytes[2] <= 4;
}

bool starts_replica_ack(std::string_view bytes) {
  constexpr std::string_view kRest = "\r\n$8\r\nreplconf\r\n$3\r\nack\r\n";
  return bytes.size() > kRest.size() + 2 && bytes[0] == '*' && is_word(bytes.substr(2, kRest.size()), kRest);
}

}  // namespace keyheat
