#pragma once

#include <string>

namespace gpu_report {

// Opens the link in the desktop's browser, if there is a desktop.
void open_in_browser(const std::string& url);

}  // namespace gpu_report
