#include "reporter/util/browser.h"

#include <thread>

#include "reporter/util/files.h"
#include "reporter/util/posix/spawn.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {

void open_in_browser(const std::string& url) {
    Command command;
    if (is_on_path("wslview")) {
        command.arguments = {"wslview", url};
    } else if (is_on_path("xdg-open") &&
               !(environment_variable("DISPLAY") + environment_variable("WAYLAND_DISPLAY")).empty()) {
        // Other users can read a command line, so the link goes through a file.
        const std::string page = runtime_dir() + "/open.html";
        replace_private_file(page, R"(<meta http-equiv="refresh" content="0;url=)" + url + "\">\n");
        command.arguments = {"xdg-open", page};
    } else {
        return;
    }
    command.in_own_session = true;
    std::thread([command] { run_to_end(command); }).detach();
}

}  // namespace gpu_report
