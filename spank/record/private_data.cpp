#include "spank/record/private_data.h"

#include <array>
#include <utility>
#include <vector>

#include "spank/base/text.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {
namespace {

// Slurm looks for these anywhere in the value, so "job" is as good as "jobs".
constexpr std::array k_private_words = {std::pair("job", &PrivateData::jobs_are_private),
                                        std::pair("usage", &PrivateData::usage_is_private),
                                        std::pair("node", &PrivateData::nodes_are_private),
                                        std::pair("reservation", &PrivateData::reservations_are_private),
                                        std::pair("account", &PrivateData::accounts_are_private),
                                        std::pair("user", &PrivateData::users_are_private),
                                        std::pair("partition", &PrivateData::partitions_are_private)};

}  // namespace

PrivateData PrivateData::read(std::string_view setting) {
    const std::string lower = to_lower(setting);
    PrivateData data;
    for (const auto& [word, flag] : k_private_words) {
        data.*flag = lower.find(word) != std::string::npos || lower.find("all") != std::string::npos;
    }
    return data;
}

std::string PrivateData::text() const {
    std::vector<std::string> words;
    for (const auto& [word, flag] : k_private_words) {
        if (this->*flag) {
            words.push_back(std::string(word) + (flag == &PrivateData::usage_is_private ? "" : "s"));
        }
    }
    return words.empty() ? "none" : join(words, ",");
}

SlurmPrivacy SlurmPrivacy::of_slurm_conf(const std::string& path) {
    if (path.empty()) {
        return {};
    }
    const std::vector<std::string> lines = read_conf_lines(path);
    SlurmPrivacy privacy{PrivateData::read(conf_setting(lines, "PrivateData"))};
    if (lines.empty() || to_lower(conf_setting(lines, "AccountingStorageType")).ends_with("slurmdbd")) {
        privacy.database.reset();
    }
    return privacy;
}

// sreport adds up by the associations and users that slurmdbd shows, so with those hidden, so are the totals
// of others. The controller hides nothing for those two words.
bool SlurmPrivacy::hides_history() const {
    return controller.hides_jobs_or_usage() ||
           (database && (database->hides_jobs_or_usage() || database->hides_associations()));
}

bool SlurmPrivacy::hides_nodes() const {
    return controller.nodes_are_private || (database && database->nodes_are_private);
}

}  // namespace gpu_report
