#include "reporter/cli/help.h"

#include <algorithm>

#include "reporter/util/display_text.h"
#include "spank/base/embedded.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> help_files();

std::string help_on(const std::string& topic, const std::vector<Verb>& verbs) {
    const auto page = [](const std::string& name) { return embedded_text(help_files(), name + ".txt"); };
    if (topic.empty()) {
        return page("overview");
    }
    // The shell completions take the reports' flags from what comes before "commands" in `help all`.
    std::vector<std::string> names{"free", "pending", "map", "usage", "waits", "jobs", "options", "commands"};
    for (const Verb& verb : verbs) {
        names.emplace_back(verb.name);
    }
    if (topic == "all") {
        std::string text = page("overview");
        for (const std::string& name : names) {
            text += "\n\n" + page(name);
        }
        return text;
    }
    if (std::ranges::count(names, topic) == 0) {
        throw InputError(joined({with_suggestion("no_such_help"_msg(quote(topic)), topic, names),
                                 "help_topics_are"_msg(join(names, ", "))},
                                " "));
    }
    return page(topic);
}

}  // namespace gpu_report
