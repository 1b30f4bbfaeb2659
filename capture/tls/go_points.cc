// Go's own table of functions, which even a stripped program has, says where they are. Each probe goes on a
// branch or a call, which the kernel imitates and need not single-step.
#include "capture/tls/go_points.h"

#include <gelf.h>

#include <array>
#include <map>

#include "bpf/tls.h"
#include "capture/tls/file_window.h"

namespace keyheat {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kMaxTableBytes = 256 << 20;
constexpr uint64_t kMaxCodeBeforeGo = 1 << 20;

enum Name : uint8_t { kRead, kWrite, kMemmove, kClose, kClientHandshake, kServerHandshake, kNameCount };
constexpr std::array<std::string_view, kNameCount> kNames{"\0crypto/tls.(*Conn).Read\0"sv,
                                                          "\0crypto/tls.(*Conn).Write\0"sv,
                                                          "\0runtime.memmove\0"sv,
                                                          "\0crypto/tls.(*Conn).Close\0"sv,
                                                          "\0crypto/tls.(*Conn).clientHandshake\0"sv,
                                                          "\0crypto/tls.(*Conn).serverHandshake\0"sv};

struct Range {
  uint64_t start = 0;
  uint64_t bytes = 0;
};
// From the start of Go's code. Those that the program lacks have no bytes.
using Functions = std::array<Range, kNameCount>;

// The start of the table of Go 1.20 and later, and that of 1.18 and 1.19.
std::optional<uint64_t> find_table(FileWindow& file, const Range& section) {
  const uint64_t end = section.start + std::min(section.bytes, kMaxTableBytes);
  for (const std::string_view header : {"\xf1\xff\xff\xff\0\0\x01\x08"sv, "\xf0\xff\xff\xff\0\0\x01\x08"sv}) {
    if (file.at(section.start, header.size()) == header) return section.start;
  }
  const std::optional<uint64_t> newer = file.find("\xf1\xff\xff\xff\0\0\x01\x08"sv, section.start, end);
  return newer ? newer : file.find("\xf0\xff\xff\xff\0\0\x01\x08"sv, section.start, end);
}

Functions read_table(int descriptor, uint64_t table) {
  FileWindow file(descriptor);
  const auto field = [&](size_t index) {
    return std::min(file.number_at<uint64_t>(table + 8 * index), kMaxTableBytes);
  };
  const uint64_t count = std::min(field(1), kMaxTableBytes / 64);
  const uint64_t names = table + field(4);
  const uint64_t names_end = table + field(5);
  const uint64_t entries = table + field(8);
  std::map<uint64_t, size_t> wanted;
  for (size_t name = 0; name < kNameCount; ++name) {
    const std::optional<uint64_t> found = file.find(kNames[name], names, names_end);
    if (!found && name <= kMemmove) return {};
    if (found) wanted[*found + 1 - names] = name;
  }
  // An entry is the offsets of a function's code and of its description, whose second word is its name's.
  Functions functions{};
  FileWindow descriptions(descriptor);
  for (uint64_t entry = entries; entry < entries + 8 * count && !wanted.empty(); entry += 8) {
    const auto found =
        wanted.find(descriptions.number_at<uint32_t>(entries + file.number_at<uint32_t>(entry + 4) + 4));
    if (found == wanted.end()) continue;
    const auto start = file.number_at<uint32_t>(entry);
    functions[found->second] = {start, file.number_at<uint32_t>(entry + 8) - start};
    wanted.erase(found);
  }
  return functions;
}

// Steps through code that must be exactly as Go's compiler writes it.
struct Code {
  // Takes an instruction that starts with `bytes` and has an operand of `operand_bytes`.
  bool take(std::string_view bytes, size_t operand_bytes = 0) {
    if (!text.substr(at).starts_with(bytes) || at + bytes.size() + operand_bytes > text.size()) return false;
    const char* operand = text.data() + at + bytes.size();
    if (operand_bytes > 0) value = operand_bytes == 1 ? load<int8_t>(operand) : load<int32_t>(operand);
    at += bytes.size() + operand_bytes;
    return true;
  }

  // Returns where the stack check's `jbe` is, and leaves `at` after it.
  std::optional<size_t> take_stack_check() {
    const bool is_large = take("\x4c\x8d\x64\x24", 1) || take("\x4c\x8d\xa4\x24", 4);    // lea r12, [rsp - N]
    if (!take(is_large ? "\x4d\x3b\x66\x10" : "\x49\x3b\x66\x10")) return std::nullopt;  // cmp with the guard
    const size_t branch = at;
    return take("\x0f\x86", 4) || take("\x76", 1) ? std::optional(branch) : std::nullopt;
  }

  // Returns how far above the stack pointer the first argument has its slot.
  std::optional<int32_t> take_frame() {
    const bool pushes = take("\x55\x48\x89\xe5");  // Since Go 1.21.
    if (take("\x48\x83\xc4", 1)) {                 // add rsp, -128
      value = -value;
    } else if (!take("\x48\x83\xec", 1) && !take("\x48\x81\xec", 4)) {
      return std::nullopt;
    }
    return value + (pushes ? 16 : 8);
  }

  std::string_view text;
  size_t at = 0;
  int32_t value = 0;
};

std::optional<ProbePoint> entry_point(FileWindow& file, uint64_t base, const Range& function, uint8_t kind) {
  Code code{file.at(base + function.start, std::min<uint64_t>(function.bytes, 32))};
  const std::optional<size_t> branch = code.take_stack_check();
  if (!branch) return std::nullopt;
  return ProbePoint{base + function.start + *branch, static_cast<uint8_t>(kind | TLS_GO)};
}

// Read hands out its text with one call of memmove, and has stored its receiver in the argument's slot
// before.
std::optional<ProbePoint> read_point(FileWindow& file, uint64_t base, const Functions& functions) {
  const uint64_t start = base + functions[kRead].start;
  Code code{file.at(start, std::min<uint64_t>(functions[kRead].bytes, 256))};
  const std::optional<int32_t> slot = code.take_stack_check() ? code.take_frame() : std::nullopt;
  if (!slot || *slot <= 0 || *slot > UINT16_MAX) return std::nullopt;
  const auto byte = [&](int shift) { return static_cast<char>(*slot >> shift); };
  const std::string store = *slot < 128 ? std::string("\x48\x89\x44\x24") + byte(0)  // mov [rsp + slot], rax
                                        : std::string("\x48\x89\x84\x24") + byte(0) + byte(8) + '\0' + '\0';
  if (code.text.find(store, code.at) == std::string_view::npos) return std::nullopt;
  const std::vector<uint64_t> calls =
      file.calls_to(base + functions[kMemmove].start, start,
                    std::min<uint64_t>(functions[kRead].bytes, FileWindow::kBytes));
  if (calls.size() != 1) return std::nullopt;
  return ProbePoint{calls[0], TLS_GO, static_cast<uint16_t>(*slot)};
}

// With cgo, the C runtime's code comes before Go's, and only a relocation says how much. So each start is
// tried: at no other does Read begin as it must and call memmove.
std::vector<ProbePoint> points_in(FileWindow& file, const Range& text, const Functions& functions) {
  for (uint64_t base = text.start; base - text.start < std::min(text.bytes, kMaxCodeBeforeGo); base += 16) {
    const std::optional<ProbePoint> read = read_point(file, base, functions);
    const std::optional<ProbePoint> write =
        read ? entry_point(file, base, functions[kWrite], TLS_WRITES) : std::nullopt;
    if (!read || !write) continue;
    std::vector points{*read, *write};
    for (const Name name : {kClose, kClientHandshake, kServerHandshake}) {
      if (const auto point = entry_point(file, base, functions[name], name == kClose ? TLS_FREES : TLS_OPENS))
        points.push_back(*point);
    }
    return points;
  }
  return {};
}

}  // namespace

std::vector<ProbePoint> go_probe_points(Elf* elf, int file) {
  GElf_Ehdr header{};
  size_t names = 0;
  if (gelf_getehdr(elf, &header) == nullptr || header.e_machine != EM_X86_64 ||
      elf_getshdrstrndx(elf, &names) != 0)
    return {};
  std::map<std::string_view, Range> sections;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr place{};
    const char* name =
        gelf_getshdr(section, &place) != nullptr ? elf_strptr(elf, names, place.sh_name) : nullptr;
    if (name != nullptr) sections[name] = {place.sh_offset, place.sh_size};
  }
  if (!sections.contains(".go.buildinfo")) return {};
  FileWindow window(file);
  for (const std::string_view name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
    if (const std::optional<uint64_t> table =
            sections.contains(name) ? find_table(window, sections[name]) : std::nullopt) {
      const Functions functions = read_table(file, *table);
      return functions[kRead].bytes == 0 ? std::vector<ProbePoint>()
                                         : points_in(window, sections[".text"], functions);
    }
  }
  return {};
}

}  // namespace keyheat
