#include "reporter/util/posix/launcher.h"

#include <fcntl.h>

#include <future>

#include "reporter/util/subprocess.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("the launcher's commands get their own three files, and no other of ours") {
    const auto run = [](const std::string& script, const std::string& input) {
        return run_command({{"sh", "-c", script}, {}, input, {}}, std::chrono::seconds(30));
    };
    start_launcher();
    const Fd inheritable(open("/dev/zero", O_RDONLY));
    const CommandResult listing = run("ls -l /proc/self/fd", "");
    CHECK(listing.output.find("pipe:") != std::string::npos);
    CHECK(listing.output.find("/dev/zero") == std::string::npos);

    std::vector<std::future<CommandResult>> results(40);
    for (size_t number = 0; number < results.size(); ++number) {
        const std::string text = std::to_string(number);
        results[number] = std::async(std::launch::async, run, "tee /dev/stderr; exit " + text, text);
    }
    for (size_t number = 0; number < results.size(); ++number) {
        const CommandResult result = results[number].get();
        CHECK(result.output == std::to_string(number));
        CHECK(result.errors == std::to_string(number));
        CHECK(result.status == static_cast<int>(number));
    }
    CHECK(run_command({{"no-such-program"}, {}, {}, {}}, std::chrono::seconds(30)).failure().english() ==
          "it is not installed, or not on PATH");
}

}  // namespace gpu_report::test
