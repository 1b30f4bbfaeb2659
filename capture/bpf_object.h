// Loads a compiled eBPF object, and keeps what the verifier says if it refuses.
#pragma once

#include <bpf/libbpf.h>

#include <string>

#include "core/handle.h"

namespace keyheat {

using BpfObject = Handle<bpf_object, bpf_object__close>;

// Null, with errno set, on failure.
BpfObject open_bpf_object(const char* bytes, size_t size);

struct LoadResult {
  int error = 0;             // An errno, or 0 if it is loaded.
  std::string verifier_log;  // Its last lines, escaped; empty unless the verifier refused a program.
};

LoadResult load_bpf_object(bpf_object& object);

}  // namespace keyheat
