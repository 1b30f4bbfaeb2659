// The page, as one document that needs nothing else.
#pragma once

#include <string>

namespace keyheat::ui {

// It asks the agent that served it for boards.
std::string live_page();
std::string live_page_policy();

// It holds one board, and may ask nobody for anything.
std::string saved_page(const std::string& board);

}  // namespace keyheat::ui
