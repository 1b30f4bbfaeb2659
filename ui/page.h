// The page, as one document that needs nothing else.
#pragma once

#include <string>

namespace keyheat::ui {

// It asks the agent that served it for view models.
std::string live_page();
std::string live_page_policy();

// It holds one view model, and may ask nobody for anything.
std::string saved_page(const std::string& view_model);

}  // namespace keyheat::ui
