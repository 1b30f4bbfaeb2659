// Whole, and up to a bound.
#include "agent/files.h"

#include <array>

#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {

std::string read_file(const std::string& path, std::string_view what, size_t max_bytes) {
  const Handle<FILE, fclose> file(fopen(path.c_str(), "rbe"));
  std::string text;
  std::array<char, 16 << 10> block{};
  while (file && text.size() <= max_bytes && feof(file.get()) == 0 && ferror(file.get()) == 0) {
    text.append(block.data(), fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || ferror(file.get()) != 0)
    throw Failure("cannot read the {} {}: {}", what, escape(path), error_text(errno));
  if (text.size() > max_bytes)
    throw Failure("{} is larger than a {} may be ({} bytes)", escape(path), what, max_bytes);
  return text;
}

std::string read_credential(const std::string& path, std::string_view what) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  std::string text = read_file(path, what, 4096);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

}  // namespace keyheat
