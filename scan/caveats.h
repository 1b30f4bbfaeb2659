// What a scan could not do.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

namespace keyheat {

// Each sentence is kept once.
struct Caveats {
  void fail(const std::string& failure) {
    if (std::ranges::count(failures, failure) == 0) failures.push_back(failure);
  }
  void note(const std::string& text) {
    if (std::ranges::count(notes, text) > 0) return;
    notes.push_back(text);
    if (on_note) on_note(text);
  }

  std::vector<std::string> failures;  // Each left keys unscanned.
  std::vector<std::string> notes;     // These left none out.
  std::function<void(const std::string& note)> on_note;
};

}  // namespace keyheat
