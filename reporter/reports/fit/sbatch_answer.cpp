#include "reporter/reports/fit/sbatch_answer.h"

#include <algorithm>
#include <array>
#include <vector>

#include "reporter/model/names.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

SbatchAnswer read_sbatch_answer(std::string_view messages) {
    constexpr auto k_silence = std::to_array<std::string_view>(
        {"Unable to contact", "configuration source", "Socket timed out", "Zero Bytes",
         "authentication error", "Munge encode", "configuration file"});
    constexpr auto k_refusals = std::to_array<std::string_view>(
        {"allocation failure: ", "sbatch: error: ", "sbatch: fatal: ", " option"});
    const auto has_any = [](std::string_view text, const auto& list) {
        return std::ranges::any_of(
            list, [&](std::string_view words) { return text.find(words) != std::string_view::npos; });
    };
    std::vector<std::string> lines;
    for (std::string_view line : split(messages, "\n")) {
        // "sbatch: Job 7 to start at 1798784000 using 4 processors on nodes gpu01 in partition gpu"
        if (const auto words = split_words(line);
            words.size() > 12 && words[1] == "Job" && words[4] == "start") {
            return {parse_number<Time>(words[6]), std::string(words.back()),
                    std::ssize(hosts_in(std::string(words[words.size() - 4])))};
        }
        for (const std::string_view prefix : {"sbatch: ", "error: ", "fatal: ", "allocation failure: "}) {
            line.remove_prefix(line.starts_with(prefix) ? prefix.size() : 0);
        }
        // Every client repeats what it dislikes in slurm.conf.
        if (!trim(line).empty() && !line.ends_with("latest value used") && !line.starts_with("Try ")) {
            lines.emplace_back(trim(line));
        }
    }
    const bool is_refused = !lines.empty() && has_any(messages, k_refusals) && !has_any(messages, k_silence);
    return {{},
            {},
            0,
            is_refused ? join(lines, "; ") : "",
            is_refused && lines.front().starts_with("Requested node configuration")};
}

}  // namespace gpu_report
