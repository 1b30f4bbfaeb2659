// Mappings from /proc, and symbols through libelf.
#include "capture/tls/library.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>

#include "bpf/tls.h"
#include "core/failure.h"
#include "core/hash.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxKnownFiles = 512;
constexpr size_t kMaxSymbolTable = 16 << 20;

struct Function {
  std::string_view name;
  uint8_t kind;
};
constexpr std::array<Function, 6> kFunctions{{{"SSL_read", 0},
                                              {"SSL_write", TLS_WRITES},
                                              {"SSL_read_ex", TLS_COUNT_AT_4},
                                              {"SSL_write_ex", TLS_WRITES | TLS_COUNT_AT_4},
                                              {"SSL_set_fd", TLS_OPENS},
                                              {"SSL_free", TLS_FREES}}};

std::string read_at(int file, uint64_t offset, size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(
      static_cast<size_t>(std::max<ssize_t>(pread(file, text.data(), bytes, static_cast<off_t>(offset)), 0)));
  return text;
}

// The kernel imitates a `push` or a `nop`, but has to single-step most other first instructions, at up to ten
// times the cost. SSL_read and SSL_write are usually thin wrappers that begin with one of those others,
// around a function with no symbol that begins with a `push`. These are the exact ways in which they call it.
ProbePoint cheaper(int file, ProbePoint point) {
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
    return offset + (read_at(file, offset, 4) == kBranchTarget ? 4 : 0);
  };
  point.offset = past_branch_target(point.offset);
  const std::string code = read_at(file, point.offset, 64);
  if (point.kind > TLS_WRITES || !code.starts_with(kMakesFrame)) return point;
  for (const Call& call : kCalls) {
    const size_t at = code.find(call.code);
    const size_t next = at + call.code.size() + 4;
    if (at == std::string::npos || next > code.size() || code.substr(next, 2) != kTestsResult) continue;
    const uint64_t inner = past_branch_target(point.offset + next + load<int32_t>(&code[next - 4]));
    const std::string first = read_at(file, inner, 2);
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

std::vector<Mapping> code_mappings(pid_t pid) {
  std::vector<Mapping> mappings;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  if (!maps && (errno == EACCES || errno == EPERM)) throw Failure("{}", error_text(errno));
  for (std::string line; std::getline(maps, line);) {
    const size_t path = line.find('/');
    const std::vector<std::string> fields = absl::StrSplit(line.substr(0, path), absl::ByAnyChar(" "));
    if (path == std::string::npos || fields.size() < 3 || fields[1].find('x') == std::string::npos) continue;
    const auto hex = [](const std::string& text) { return std::stoull(text, nullptr, 16); };
    mappings.push_back(
        {hex(fields[0]), hex(fields[0].substr(fields[0].find('-') + 1)), hex(fields[2]), line.substr(path)});
  }
  return mappings;
}

std::vector<ProbePoint> probe_points(int file) {
  elf_version(EV_CURRENT);
  // Not mapped, so a file that shrinks meanwhile is an error and no signal.
  const Handle<Elf, elf_end> elf(elf_begin(file, ELF_C_READ, nullptr));
  GElf_Ehdr header{};
  if (!elf || gelf_getclass(elf.get()) != ELFCLASS64 || gelf_getehdr(elf.get(), &header) == nullptr)
    return {};
  std::map<uint8_t, uint64_t> offsets;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr table{};
    GElf_Shdr names{};
    if (gelf_getshdr(section, &table) == nullptr ||
        (table.sh_type != SHT_DYNSYM && table.sh_type != SHT_SYMTAB) ||
        gelf_getshdr(elf_getscn(elf.get(), table.sh_link), &names) == nullptr)
      continue;
    if (table.sh_size <= kMaxSymbolTable && names.sh_size <= 2 * kMaxSymbolTable)
      add_functions(elf.get(), section, table.sh_link, offsets);
  }
  if (!offsets.contains(0) || !offsets.contains(TLS_WRITES)) return {};
  std::vector<ProbePoint> points;
  for (const auto& [kind, offset] : offsets)
    points.push_back(header.e_machine == EM_X86_64 ? cheaper(file, {offset, kind})
                                                   : ProbePoint{offset, kind});
  return points;
}

std::shared_ptr<const ProbedFile> TlsLibraries::of_process(pid_t pid) {
  const std::vector<Mapping> mappings = code_mappings(pid);
  for (const Mapping& mapping : mappings) {
    if (!mapping.path.substr(mapping.path.rfind('/')).starts_with("/libssl.so")) continue;
    // An upgrade leaves the old library with no path.
    if (mapping.path.ends_with(" (deleted)"))
      return open(pid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end));
    // Under chroot, the path includes the process's root.
    std::error_code gone;
    const std::filesystem::path root = std::filesystem::read_symlink(fmt::format("/proc/{}/root", pid), gone);
    return open(pid, "root" / std::filesystem::path(mapping.path).lexically_relative(root));
  }
  return mappings.empty() ? nullptr : open(pid, "exe");
}

std::shared_ptr<const ProbedFile> TlsLibraries::open(pid_t pid, const std::string& path) {
  // The process may have put a pipe or a device at that path, which opening would set off.
  const Descriptor place(::open(fmt::format("/proc/{}/{}", pid, path).c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!place && (errno == EACCES || errno == EPERM)) throw Failure("{}", error_text(errno));
  if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const FileId id{status.st_dev, status.st_ino, status.st_ctime};
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  Descriptor file(::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Failure("{}", error_text(errno));
  // An open file would keep the image of a container that is gone from being freed.
  std::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
  if (known_.size() >= kMaxKnownFiles) known_.clear();
  std::vector<ProbePoint> points = probe_points(file.get());
  return known_[id] = points.empty()
                          ? nullptr
                          : std::make_shared<ProbedFile>(ProbedFile{std::move(file), std::move(points)});
}

}  // namespace keyheat
