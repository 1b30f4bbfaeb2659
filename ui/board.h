// The board: a report and its timeline, worked into the rows and sentences that the page and `top` both show.
// It is JSON, and ui/page/board.d.ts gives its form.
#pragma once

#include "detect/timeline.h"
#include "exporter/view.h"

namespace keyheat::ui {

std::string board_text(Report report, const View& view);

}  // namespace keyheat::ui
