#include "reporter/slurm/sacctmgr.h"

#include <algorithm>
#include <span>

#include "reporter/util/accounts.h"
#include "reporter/util/error.h"
#include "reporter/util/time_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Row = std::vector<std::string_view>;

// Under PrivateData=users, slurmdbd leaves out associations without a word. Every cluster begins with one of
// the user root, so whoever is shown that is spared the further questions.
bool lacks_associations(SlurmClient& client, bool has_one_of_root) {
    try {
        return !has_one_of_root && read_database_privacy(client).users_are_private &&
               !is_operator(client, current_user());
    } catch (const SourceError&) {
        return true;
    }
}

SourceError hidden_associations() {
    return SourceError("only_own_associations_shown"_msg);
}

constexpr std::string_view k_shared_limits = "MaxWall,MaxTRESPerJob,MaxTRESPerNode,GrpTRES,GrpJobs,";
constexpr std::string_view k_more_shared_limits =
    ",GrpSubmitJobs,MaxTRESMinsPerJob,GrpTRESRunMins,GrpTRESMins,GrpWall,";

Resources with_jobs(std::string_view resources, std::string_view running, std::string_view submitted) {
    Resources result = parse_resources(resources);
    for (const auto& [name, text] : {std::pair(k_running_jobs, running), {k_submitted_jobs, submitted}}) {
        if (const auto count = parse_number<double>(text)) {
            result[name] = *count;
        }
    }
    return result;
}

LimitSet shared_limits(const Row& row, size_t first_of_more) {
    const auto more = std::span(row).subspan(first_of_more);
    LimitSet limits{parse_slurm_duration(row[0]),
                    parse_resources(row[1]),
                    parse_resources(row[2]),
                    {},
                    {},
                    with_jobs(row[3], row[4], more[0]),
                    {},
                    parse_resources(more[1]),
                    parse_resources(more[2]),
                    parse_resources(more[3])};
    if (const auto wall = parse_slurm_duration(more[4])) {
        limits.minutes[k_wall_time] = static_cast<double>(*wall) / k_minute;
    }
    return limits;
}

Qos qos_in(const Row& row) {
    const auto has_flag = [&](std::string_view flag) {
        return std::ranges::count(split_list(row[10]), flag) > 0;
    };
    Qos qos{std::string(row[9]),
            shared_limits(row, 11),
            has_flag("OverPartQOS"),
            has_flag("PartitionTimeLimit"),
            has_flag("PartitionMinNodes"),
            has_flag("PartitionMaxNodes"),
            has_flag("RequiresReservation"),
            has_flag("Relative"),
            parse_number<double>(row[19]).value_or(1),
            has_flag("UsageFactorSafe"),
            has_flag("NoDecay")};
    qos.limits.per_user = with_jobs(row[5], row[6], row[16]);
    qos.limits.per_account = with_jobs(row[7], row[8], row[17]);
    qos.limits.least_per_job = parse_resources(row[18]);
    qos.limit_factor = parse_number<double>(row[20]) > 0 ? parse_number<double>(row[20]) : std::nullopt;
    const auto preempts = split_list(row[21]);
    qos.preempts = {preempts.begin(), preempts.end()};
    qos.preempt_mode = row[22] == "cluster" ? "" : to_lower(row[22]);
    qos.preempt_exempt_time = parse_slurm_duration(row[23]);
    qos.limits.running_minutes_per_user = parse_resources(row[24]);
    qos.limits.running_minutes_per_account = parse_resources(row[25]);
    return qos;
}

}  // namespace

SlurmRequest show(std::string name, const std::vector<std::string>& what) {
    SlurmRequest request{std::move(name), {"sacctmgr", "--noheader", "--parsable2", "show"}};
    request.arguments.insert(request.arguments.end(), what.begin(), what.end());
    return request;
}

std::vector<Row> rows_in(std::string_view text, size_t columns, size_t first_columns) {
    std::vector<Row> rows;
    for (const auto line : split(text, "\n")) {
        if (Row row = split(line, "|");
            row.size() >= std::min(columns, first_columns) && row.size() <= columns) {
            row.resize(columns);
            rows.push_back(std::move(row));
        }
    }
    return rows;
}

SlurmRequest database_settings_request() {
    return show("database settings", {"config"});
}

std::optional<std::string_view> database_setting(std::string_view answer, std::string_view name) {
    // The part before this heading repeats slurm.conf.
    for (const auto line :
         split(answer.substr(std::min(answer.find("SlurmDBD configuration"), answer.size())), "\n")) {
        if (trim(line.substr(0, line.find('='))) == name) {
            return line.substr(line.find('=') + 1);
        }
    }
    return std::nullopt;
}

std::vector<Record> read_usage_factors(SlurmClient& client, const std::string& cluster, Time now) {
    const std::string text =
        client.ask({show("usage factors", {"qos", "withdeleted", "format=Name,UsageFactor"})})[0];
    std::vector<Record> records;
    for (const Row& row : rows_in(text, 2)) {
        if (const auto factor = parse_number<double>(row[1]); factor >= 0 && !row[0].empty()) {
            Record& record = records.emplace_back();
            record.kind = RecordKind::qos;
            record.source = RecordSource::sacct;
            record.time = now;
            record.job.cluster = cluster;
            record.job.qos = row[0];
            record.usage_factor = factor.value();
        }
    }
    return records;
}

Limits read_limits(SlurmClient& client, const SlurmConfig& config, const std::string& user) {
    const std::string& cluster = config.cluster;
    const std::string format = "format=" + std::string(k_shared_limits);
    std::vector<std::string> defaults{"associations", "onlydefaults", "where", "cluster=" + cluster};
    if (!user.empty()) {
        defaults.push_back("user=" + user);
    }
    defaults.emplace_back("format=User,Account");
    const auto answers = client.ask(
        {show("associations", {"associations", "where", "cluster=" + cluster,
                               format + "MaxJobs,Account,User,Partition,ParentName,QOS,DefaultQOS" +
                                   std::string(k_more_shared_limits) + "MaxSubmitJobs"}),
         show("qos",
              {"qos",
               format + "MaxTRESPerUser,MaxJobsPerUser,MaxTRESPerAccount,MaxJobsPerAccount,Name,Flags" +
                   std::string(k_more_shared_limits) +
                   "MaxSubmitJobsPerUser,MaxSubmitJobsPerAccount,MinTRESPerJob,UsageFactor,LimitFactor,"
                   "Preempt,PreemptMode,PreemptExemptTime" +
                   (config.is_at_least("24.05") ? ",MaxTRESRunMinsPerUser,MaxTRESRunMinsPerAccount" : "")}),
         show("default accounts", defaults)});
    Limits limits;
    for (const Row& row : rows_in(answers[0], 18, 12)) {
        const auto qos = split_list(row[10]);
        limits.associations.push_back({std::string(trim(row[6])),
                                       std::string(row[7]),
                                       std::string(row[8]),
                                       std::string(row[9]),
                                       {qos.begin(), qos.end()},
                                       std::string(row[11]),
                                       shared_limits(row, 12)});
        limits.associations.back().limits.per_user = with_jobs("", row[5], row[17]);
    }
    limits.is_partial = lacks_associations(client, limits.find("root", "root", "") != nullptr);
    std::ranges::transform(rows_in(answers[1], 26, 11), std::back_inserter(limits.qos), qos_in);
    for (const Row& row : rows_in(answers[2], 2)) {
        if (!row[0].empty()) {
            limits.default_accounts.emplace(row[0], trim(row[1]));
        }
    }
    if (user.empty() && limits.is_partial) {
        throw hidden_associations();
    }
    if (user.empty()) {
        limits.coordinators = read_coordinators(client);
    }
    return limits;
}

std::map<std::string, std::vector<std::string>> read_coordinators(SlurmClient& client) {
    const std::string text =
        client.ask({show("coordinators", {"account", "withcoord", "format=Account,Coordinators"})})[0];
    std::map<std::string, std::vector<std::string>> coordinators;
    for (const Row& row : rows_in(text, 2)) {
        for (const auto name : split_list(row[1])) {
            coordinators[std::string(row[0])].emplace_back(name);
        }
    }
    return coordinators;
}

std::vector<std::string> read_cluster_names(SlurmClient& client) {
    const std::string text = client.ask({show("clusters", {"clusters", "format=Cluster"})})[0];
    const auto names = split_words(text);
    return {names.begin(), names.end()};
}

std::map<std::string, std::string> read_account_tree(SlurmClient& client, const std::string& cluster) {
    const std::string text = client.ask({show(
        "accounts", {"associations", "where", "cluster=" + cluster, "format=User,Account,ParentName"})})[0];
    std::map<std::string, std::string> parents;
    bool has_one_of_root = false;
    for (const Row& row : rows_in(text, 3)) {
        has_one_of_root = has_one_of_root || (row[0] == "root" && trim(row[1]) == "root");
        if (row[0].empty()) {
            parents.emplace(trim(row[1]), row[2]);
        }
    }
    if (lacks_associations(client, has_one_of_root)) {
        throw hidden_associations();
    }
    return parents;
}

PrivateData read_database_privacy(SlurmClient& client) {
    const std::string text = client.ask({database_settings_request()})[0];
    if (const auto setting = database_setting(text, "PrivateData")) {
        return PrivateData::read(*setting);
    }
    throw SourceError("sacctmgr_gave_no_private_data"_msg);
}

bool is_operator(SlurmClient& client, const std::string& user) {
    const std::string level = client.ask({show("users", {"user", "name=" + user, "format=AdminLevel"})})[0];
    return level.starts_with("Operator") || level.starts_with("Admin");
}

}  // namespace gpu_report
