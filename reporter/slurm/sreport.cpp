#include "reporter/slurm/sreport.h"

#include <algorithm>

#include "reporter/model/coverage.h"
#include "reporter/model/limits.h"
#include "reporter/slurm/sacctmgr.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// An account's row includes the accounts below it, which are indented by one more.
std::map<std::string, TresSeconds> own_usage_in(std::string_view text) {
    std::map<std::string, TresSeconds> used;
    std::vector<std::pair<size_t, std::string>> path;
    for (const auto& row : rows_in(text, 4)) {
        const auto tres =
            static_cast<size_t>(std::ranges::find(k_summed_tres, row[2]) - k_summed_tres.begin());
        const auto seconds = parse_number<double>(row[3]);
        if (!row[1].empty() || tres == k_summed_tres.size() || !seconds) {
            continue;
        }
        const size_t depth = row[0].find_first_not_of(' ');
        std::erase_if(path, [&](const auto& above) { return above.first >= depth; });
        if (!path.empty()) {
            used[path.back().second].at(tres) -= *seconds;
        }
        used[path.emplace_back(depth, trim(row[0])).second].at(tres) += *seconds;
    }
    return used;
}

std::map<std::string, TresSeconds> shares_of_reservations(std::string_view reservations,
                                                          std::string_view associations, Window window) {
    std::map<std::string_view, std::string_view> accounts;
    for (const auto& row : rows_in(associations, 2)) {
        accounts[row[0]] = trim(row[1]);
    }
    std::map<std::string, TresSeconds> shares;
    for (const auto& row : rows_in(reservations, 4)) {
        const Window during{parse_number<Time>(row[0]).value_or(0),
                            parse_number<Time>(row[1]).value_or(k_max_time)};
        const auto seconds = static_cast<double>(std::max<Seconds>(clipped(during, window).length(), 0));
        Resources held = parse_resources(row[2]);
        const auto ids = split_list(row[3]);
        for (const std::string_view id : ids) {
            for (size_t tres = 0; tres < k_summed_tres.size(); ++tres) {
                shares[std::string(accounts[id])].at(tres) +=
                    held[std::string(k_summed_tres.at(tres))] * seconds / static_cast<double>(ids.size());
            }
        }
    }
    return shares;
}

}  // namespace

SlurmSums read_slurm_sums(SlurmClient& database, const std::string& cluster, Window window) {
    const std::string start = "start=uts" + std::to_string(window.from);
    const std::string end = "end=uts" + std::to_string(window.to);
    const auto answers = database.ask({show("TRES", {"tres", "format=Type,Name"}),
                                       show("reservations", {"reservation", "cluster=" + cluster, start, end,
                                                             "format=Start,End,TRES,Associations"}),
                                       show("associations", {"associations", "withdeleted", "where",
                                                             "cluster=" + cluster, "format=ID,Account"})});
    const bool tracks_gpus = std::ranges::count(split(answers[0], "\n"), "gres|gpu") > 0;
    const std::string used =
        database.ask({{"usage",
                       {"sreport", "--noheader", "--parsable2", "-t", "Seconds",
                        tracks_gpus ? "--tres=gres/gpu,billing,cpu" : "--tres=billing,cpu", "cluster",
                        "AccountUtilizationByUser", "tree", "cluster=" + cluster, start, end,
                        "format=Accounts,Login,TresName,Used"}}})[0];
    return {own_usage_in(used), shares_of_reservations(answers[1], answers[2], window), tracks_gpus};
}

}  // namespace gpu_report
