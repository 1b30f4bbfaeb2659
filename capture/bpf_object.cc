// libbpf hands the verifier's log only to its print function.
#include "capture/bpf_object.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <cstdio>
#include <utility>
#include <vector>

#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kShownLines = 4;

thread_local std::string latest_log;

int keep_log(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN || std::string_view(format).find("PROG LOAD LOG") == std::string_view::npos)
    return 0;
  char* text = nullptr;
  if (vasprintf(&text, format, arguments) < 0) return 0;
  const Handle<char, free> owned(text);
  std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::erase_if(lines, [](std::string_view line) {
    return line.find("PROG LOAD LOG") != std::string_view::npos || line.starts_with("processed ");
  });
  std::vector<std::string> shown;
  for (size_t index = lines.size() - std::min(lines.size(), kShownLines); index < lines.size(); ++index)
    shown.push_back(escape(lines[index]));
  latest_log = fmt::format("{}", fmt::join(shown, " | "));
  return 0;
}

}  // namespace

BpfObject open_bpf_object(const char* bytes, size_t size) {
  libbpf_set_print(keep_log);
  return BpfObject(bpf_object__open_mem(bytes, size, nullptr));
}

LoadResult load_bpf_object(bpf_object& object) {
  latest_log.clear();
  const int error = -bpf_object__load(&object);
  return {error, std::exchange(latest_log, {})};
}

}  // namespace keyheat
