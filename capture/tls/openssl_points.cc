// Symbols through libelf, and the cheapest instruction that stands for each function.
#include "capture/tls/openssl_points.h"

#include <gelf.h>

#include <array>
#include <map>

#include "bpf/tls.h"
#include "capture/tls/file_window.h"

namespace keyheat {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxSymbolTable = 16 << 20;

struct Function {
  std::string_view name;
  uint8_t kind;
};
// The kinds differ, so they can stand for the functions.
constexpr std::array<Function, 7> kFunctions{{{"SSL_read", 0},
                                              {"SSL_write", TLS_WRITES},
                                              {"SSL_read_ex", TLS_COUNT_AT_4},
                                              {"SSL_write_ex", TLS_WRITES | TLS_COUNT_AT_4},
                                              {"SSL_set_fd", TLS_OPENS},
                                              {"SSL_set_bio", TLS_OPENS | TLS_WRITES},
                                              {"SSL_free", TLS_FREES}}};

// The kernel imitates a `push` or a `nop`, but has to single-step most other first instructions, at up to ten
// times the cost. SSL_read and SSL_write are usually thin wrappers that begin with one of those others,
// around a function with no symbol that begins with a `push`. These are the exact ways in which they call it.
ProbePoint cheaper(FileWindow& file, ProbePoint point) {
  struct Call {
    std::string_view code;
    uint8_t count_at;
  };
  constexpr std::array<Call, 4> kCalls{{{"\x48\x89\xe1\x48\x63\xd2\xe8"sv, TLS_COUNT_AT_4},
                                        {"\x48\x89\xe1\x48\x63\xd2\x67\xe8"sv, TLS_COUNT_AT_4},
                                        {"\x48\x63\xd2\x49\x89\xe0\xe8"sv, TLS_COUNT_AT_5},
                                        {"\x48\x63\xd2\x49\x89\xe0\x67\xe8"sv, TLS_COUNT_AT_5}}};
  constexpr std::string_view kBranchTarget = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kMakesFrame = "\x48\x83\xec\x18";
  constexpr std::string_view kTestsResult = "\x85\xc0";
  const auto past_branch_target = [&](uint64_t offset) {
    return offset + (file.at(offset, 4) == kBranchTarget ? 4 : 0);
  };
  point.offset = past_branch_target(point.offset);
  const std::string code(file.at(point.offset, 64));
  if (point.kind > TLS_WRITES || !code.starts_with(kMakesFrame)) return point;
  for (const Call& call : kCalls) {
    const size_t at = code.find(call.code);
    const size_t next = at + call.code.size() + 4;
    if (at == std::string::npos || next > code.size() || code.substr(next, 2) != kTestsResult) continue;
    const uint64_t inner = past_branch_target(point.offset + next + load<int32_t>(&code[next - 4]));
    const std::string_view first = file.at(inner, 2);
    if (first.size() == 2 && (first[first[0] == '\x41' ? 1 : 0] & 0xf8) == 0x50)
      return {inner, static_cast<uint8_t>(point.kind | call.count_at)};
  }
  return point;
}

void add_functions(Elf* elf, Elf_Scn* table, size_t names, std::map<uint8_t, uint64_t>& offsets) {
  Elf_Data* symbols = elf_getdata(table, nullptr);
  GElf_Sym symbol{};
  for (int index = 0; symbols != nullptr && gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const char* name = elf_strptr(elf, names, symbol.st_name);
    const auto* function = std::ranges::find(kFunctions, name != nullptr ? name : "", &Function::name);
    GElf_Shdr code{};
    if (function != kFunctions.end() && gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &code) != nullptr)
      offsets[function->kind] = symbol.st_value - code.sh_addr + code.sh_offset;
  }
}

}  // namespace

std::vector<ProbePoint> openssl_probe_points(Elf* elf, int file) {
  std::map<uint8_t, uint64_t> offsets;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr table{};
    GElf_Shdr names{};
    if (gelf_getshdr(section, &table) == nullptr ||
        (table.sh_type != SHT_DYNSYM && table.sh_type != SHT_SYMTAB) ||
        gelf_getshdr(elf_getscn(elf, table.sh_link), &names) == nullptr)
      continue;
    if (table.sh_size <= kMaxSymbolTable && names.sh_size <= 2 * kMaxSymbolTable)
      add_functions(elf, section, table.sh_link, offsets);
  }
  if (!offsets.contains(0) || !offsets.contains(TLS_WRITES)) return {};
  GElf_Ehdr header{};
  const bool is_x86 = gelf_getehdr(elf, &header) != nullptr && header.e_machine == EM_X86_64;
  FileWindow window(file);
  std::vector<ProbePoint> points;
  for (const auto& [kind, offset] : offsets) {
    // An _ex function needs no probe of its own if it is a wrapper too, around one that has.
    const auto is_wrapped = [&, offset = offset](const ProbePoint& inner) {
      return !window.calls_to(inner.offset, offset, 24).empty() ||
             !window.calls_to(inner.offset - 4, offset, 24).empty();
    };
    if (is_x86 && (kind & TLS_COUNT_AT_4) != 0 && std::ranges::any_of(points, is_wrapped)) continue;
    points.push_back(is_x86 ? cheaper(window, {offset, kind}) : ProbePoint{offset, kind});
  }
  return points;
}

}  // namespace keyheat
