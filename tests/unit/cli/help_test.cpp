#include "reporter/cli/help.h"

#include <regex>
#include <set>

#include "reporter/query/query.h"
#include "spank/base/text.h"
#include "tests/unit/catch.h"

namespace gpu_report {
namespace {

std::set<std::string> flags_named_in(const std::string& text) {
    const std::regex flag("--?[A-Za-z][a-z-]*");
    return {std::sregex_token_iterator(text.begin(), text.end(), flag), {}};
}

void check_help_names(const Flag& flag, const std::set<std::string>& named) {
    for (const std::string_view name : split(flag.names, ",")) {
        CAPTURE(name);
        CHECK(named.contains(std::string(name)));
    }
}

// The shell completions and the manual page know only the flags that the help names.
TEST_CASE("every flag of a report is in a topic of the help") {
    const std::string all = help_on("all", all_verbs());
    const auto named = flags_named_in(all.substr(0, all.find(help_on("commands", all_verbs()))));
    for (const QueryFlag& entry : query_flags()) {
        // In these, the command line passes what it has read on to the sidecar.
        if (!entry.flag.name().starts_with("script-") && entry.flag.name() != "sbatch-answer" &&
            entry.flag.name() != "log-cause") {
            check_help_names(entry.flag, named);
        }
    }
}

TEST_CASE("every flag of a verb is in its help") {
    for (const Verb& verb : all_verbs()) {
        CAPTURE(verb.name);
        const auto named = flags_named_in(help_on(std::string(verb.name), all_verbs()));
        for (const Flag& flag : verb.flags) {
            check_help_names(flag, named);
        }
    }
}

}  // namespace
}  // namespace gpu_report
