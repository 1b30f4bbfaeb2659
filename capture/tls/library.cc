// Mappings from /proc, and the files behind them.
#include "capture/tls/library.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "bpf/tls.h"
#include "capture/tls/go_points.h"
#include "capture/tls/openssl_points.h"
#include "core/failure.h"

namespace keyheat {
namespace {

constexpr size_t kMaxKnownFiles = 512;

}  // namespace

std::vector<ProbePoint> probe_points(int file) {
  elf_version(EV_CURRENT);
  // Not mapped, so a file that shrinks meanwhile is an error and no signal.
  const Handle<Elf, elf_end> elf(elf_begin(file, ELF_C_READ, nullptr));
  if (!elf || gelf_getclass(elf.get()) != ELFCLASS64) return {};
  std::vector<ProbePoint> points = go_probe_points(elf.get(), file);
  return points.empty() ? openssl_probe_points(elf.get(), file) : points;
}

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

bool ProbedFile::is_go() const { return (points.front().kind & TLS_GO) != 0; }

std::shared_ptr<const ProbedFile> TlsLibraries::of_process(pid_t pid) {
  const std::vector<Mapping> mappings = code_mappings(pid);
  if (mappings.empty()) return nullptr;
  // Node.js and Go use their own, whatever an add-on has loaded.
  if (std::shared_ptr<const ProbedFile> own = open(pid, "exe")) return own;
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
  return nullptr;
}

std::shared_ptr<const ProbedFile> TlsLibraries::open(pid_t pid, const std::string& path) {
  // The process may have put a pipe or a device at that path, which opening would set off.
  const Descriptor place(::open(fmt::format("/proc/{}/{}", pid, path).c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!place && (errno == EACCES || errno == EPERM)) throw Failure("{}", error_text(errno));
  if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const FileId id{status.st_dev, status.st_ino, status.st_ctime};
  const auto found = known_.find(id);
  if (found != known_.end() && found->second.points.empty()) return nullptr;
  if (auto shared = found != known_.end() ? found->second.opened.lock() : nullptr) return shared;
  Descriptor file(::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Failure("{}", error_text(errno));
  if (found == known_.end()) {
    if (known_.size() >= kMaxKnownFiles) known_.clear();
    known_[id].points = probe_points(file.get());
  }
  Known& known = known_[id];
  if (known.points.empty()) return nullptr;
  auto shared = std::make_shared<const ProbedFile>(ProbedFile{std::move(file), known.points});
  known.opened = shared;
  return shared;
}

}  // namespace keyheat
