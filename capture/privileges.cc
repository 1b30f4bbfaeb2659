// Capabilities through libcap.
#include "capture/privileges.h"

#include <absl/strings/ascii.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "core/failure.h"
#include "core/handle.h"

namespace keyheat {
namespace {

using Capabilities = Handle<std::remove_pointer_t<cap_t>, cap_free>;

bool has(int capability) {
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(Capabilities(cap_get_proc()).get(), capability, CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

}  // namespace

std::string missing_capabilities(std::initializer_list<int> needed) {
  std::string names;
  for (const int capability : needed) {
    // A kernel that has no such capability cannot grant it.
    if (capability >= static_cast<int>(cap_max_bits()) || has(capability)) continue;
    const Handle<char, cap_free> name(cap_to_name(capability));
    names += (names.empty() ? "" : ", ") + absl::AsciiStrToUpper(name.get());
  }
  return names;
}

void drop_capabilities(std::initializer_list<int> kept) {
  const Capabilities few(cap_init());
  for (const int capability : kept) {
    if (!has(capability)) continue;
    for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE})
      cap_set_flag(few.get(), set, 1, &capability, CAP_SET);
  }
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || cap_set_proc(few.get()) != 0 ||
      prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) {
    throw Failure(Fix{"allow capset and prctl in the seccomp profile"}, "cannot drop capabilities: {}",
                  error_text(errno));
  }
}

}  // namespace keyheat
