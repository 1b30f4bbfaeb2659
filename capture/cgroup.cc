// The cgroup v2 mount, and the check that it is the host's.
#include "capture/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <array>
#include <vector>

#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr ino_t kHostCgroupNamespace = 0xeffffffb;  // The kernel's PROC_CGROUP_INIT_INO.

std::string host_root() {
  struct stat own{};
  if (stat("/proc/self/ns/cgroup", &own) == 0 && own.st_ino != kHostCgroupNamespace) {
    throw ScopeFailure(Fix{"mount the host's /sys/fs/cgroup and name it with --cgroup=PATH"},
                       "this process is inside a cgroup namespace, whose root holds no Redis");
  }
  const Handle<FILE, endmntent> mounts(setmntent("/proc/mounts", "r"));
  mntent entry{};
  std::array<char, 8192> text{};
  while (mounts && getmntent_r(mounts.get(), &entry, text.data(), text.size()) != nullptr) {
    if (std::string_view(entry.mnt_type) == "cgroup2") return entry.mnt_dir;
  }
  throw Failure(Fix{"run `mount -t cgroup2 none DIR`, or use --source=pcap"}, "cgroup v2 is not mounted");
}

}  // namespace

void Cgroup::check() const {
  if (faccessat(descriptor.get(), "cgroup.procs", F_OK, 0) == 0 || errno != ENOENT) return;
  throw Failure(Fix{"start the agent again, or give --cgroup one above it that stays"},
                "the cgroup {} has been removed", escape(path));
}

Cgroup open_cgroup(const std::string& path) {
  Cgroup cgroup{path.empty() ? host_root() : path, Descriptor()};
  cgroup.descriptor = Descriptor(open(cgroup.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!cgroup.descriptor) {
    throw ScopeFailure(Fix{"--cgroup takes a cgroup v2 directory"}, "cannot open the cgroup {}: {}",
                       escape(cgroup.path), error_text(errno));
  }
  struct statfs system{};
  if (fstatfs(cgroup.descriptor.get(), &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC) {
    throw ScopeFailure(Fix{"`grep cgroup2 /proc/mounts` shows where they are"},
                       "{} is not a cgroup v2 directory", escape(cgroup.path));
  }
  return cgroup;
}

void walk_cgroups(const std::string& root,
                  const std::function<void(const std::string& path, uint64_t id)>& visit) {
  for (std::vector<std::string> paths{root}; !paths.empty();) {
    const std::string path = std::move(paths.back());
    paths.pop_back();
    const Handle<DIR, closedir> folder(opendir(path.c_str()));
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
      const std::string_view name = entry->d_name;
      if (name == ".") visit(path, entry->d_ino);
      if (entry->d_type == DT_DIR && name != "." && name != "..")
        paths.push_back(fmt::format("{}/{}", path, name));
    }
  }
}

}  // namespace keyheat
