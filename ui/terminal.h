// Runs a screen on the terminal until the user quits.
#pragma once

#include <functional>
#include <stop_token>

#include "ui/screen.h"

namespace keyheat::ui {

// Called about once a second, on a thread of its own. Throws a Failure if it can get no view model.
using NextTables = std::function<Tables(const WatchTerms& watching, const std::stop_token&)>;

void run_on_terminal(Screen& screen, const NextTables& next);

}  // namespace keyheat::ui
