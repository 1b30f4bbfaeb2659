// A comma list of globs over `address:port` or `namespace/workload`.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "core/glob.h"
#include "core/pod.h"

namespace keyheat {

class Selector {
 public:
  explicit Selector(const std::string& list) {
    globs_ = absl::StrSplit(list, ',', absl::SkipWhitespace());
    for (std::string& glob : globs_) absl::StripAsciiWhitespace(&glob);
  }

  bool empty() const { return globs_.empty(); }

  bool has_workloads() const {
    return std::ranges::any_of(globs_,
                               [](const std::string& glob) { return glob.find('/') != std::string::npos; });
  }

  bool selects(std::string_view label, const Pod& pod) const {
    return std::ranges::any_of(globs_, [&](const std::string& glob) {
      return glob == label || matches_glob(glob, label.substr(0, label.find('#'))) ||
             (pod && matches_glob(glob, pod.space + "/" + pod.workload));
    });
  }

 private:
  std::vector<std::string> globs_;
};

}  // namespace keyheat
