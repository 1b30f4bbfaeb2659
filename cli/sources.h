// The flags that choose a live source, for every command that captures.
#pragma once

#include "capture/source.h"

namespace keyheat {

// Their names, followed by `others`.
std::vector<const char*> with_source_flags(std::initializer_list<const char*> others);

// Throws a UsageError if they are bad or at odds.
SourceOptions source_options();
std::unique_ptr<Source> open_source(const SourceOptions& options);

}  // namespace keyheat
