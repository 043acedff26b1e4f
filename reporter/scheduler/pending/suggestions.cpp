#include "reporter/scheduler/pending/suggestions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "reporter/model/history.h"
#include "reporter/scheduler/fit/fit.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Each search looks at every node. This many looks take about a tenth of a second.
constexpr size_t k_most_nodes_searched = 40'000;

constexpr auto k_round_times = std::to_array<Seconds>(
    {k_minute,      2 * k_minute, 5 * k_minute,  10 * k_minute, 15 * k_minute, 20 * k_minute, 30 * k_minute,
     45 * k_minute, k_hour,       90 * k_minute, 2 * k_hour,    3 * k_hour,    4 * k_hour,    6 * k_hour,
     8 * k_hour,    12 * k_hour,  18 * k_hour,   k_day,         36 * k_hour,   2 * k_day,     3 * k_day,
     4 * k_day,     5 * k_day,    7 * k_day,     10 * k_day,    14 * k_day,    21 * k_day,    28 * k_day});

// Whether squeue tells enough of what it asks for.
bool is_known_in_full(const Job& job) {
    const ResourceRequest& asked = job.request;
    return Constraint::of_job(asked.features) && !job.info.het && asked.gpus.size() == 1 &&
           asked.shards == 0 && asked.licenses.empty() && asked.required_nodes.empty() &&
           asked.dependency.empty() && asked.gpu_option != "several" && asked.gpu_option != "TresPerSocket";
}

// What is found for a job holds for all that ask for the same.
struct Finding {
    std::vector<Suggestion> suggestions;  // whose commands have only the fields to change
    Message obstacle;                     // on the nodes that it could have as it is
};

// Searches as the job's user.
class Adviser {
public:
    Adviser(Scheduler& scheduler, Caller caller, size_t& nodes_left)
        : m_scheduler(scheduler), m_caller(std::move(caller)), m_nodes_left(nodes_left) {}

    Finding advise(JobRequest request) {
        request.filter.types.assign(request.gpu_type.empty() ? 0 : 1, request.gpu_type);
        const FitReport present = search(request, Choice::as_submitted);
        if (!present.options.empty() || !present.doubts.empty()) {
            return {};
        }
        // That GPUs are held goes without saying.
        const bool tells_more = present.reasons.size() == 1 && !present.lacks_only_gpus;
        Finding found{{}, tells_more ? present.reasons.front().second : Message()};
        add_other_place(request, found);
        add_shorter_time(request, found);
        return found;
    }

private:
    FitReport search(const JobRequest& request, Choice choice) {
        m_nodes_left -= std::min(m_nodes_left, m_scheduler.cluster().nodes.size());
        return find_options(m_scheduler, request, m_caller, choice);
    }

    // Those that scontrol can give a job that has been submitted.
    std::vector<FitOption> sure_options(const JobRequest& request, Choice choice) {
        FitReport report = search(request, choice);
        std::erase_if(report.options, [&](const FitOption& option) {
            return option.needs_boot || !option.shape.mcs_label.empty() ||
                   (option.shape.reservation != nullptr && request.reservation.empty());
        });
        return std::move(report.options);
    }

    // Such as those with a sick GPU. Empty if the job keeps off them already.
    static std::string exclusions(const FitOption& option) {
        const std::vector<std::string>& own = option.shape.request->excluded_nodes;
        std::vector<std::string> names = own;
        std::ranges::transform(option.excluded, std::back_inserter(names), &Node::name);
        names = distinct(std::move(names));
        return names.size() > own.size() ? " " + shell_word("ExcNodeList=" + compress_hostlist(names)) : "";
    }

    void add_other_place(JobRequest request, Finding& found) {
        const ResourceRequest& asked = request.submitted->request;
        const NodeFilter own = std::exchange(request.filter, {});
        std::vector<FitOption> options = sure_options(request, Choice::any_of_mine);
        const auto changes_type = [&](const FitOption& option) {
            return !own.wants_type(option.shape.type.value_or(""));
        };
        const auto moves = [&](const FitOption& option) {
            return !own.wants_partition(option.shape.partition->name);
        };
        const auto best = std::ranges::min_element(options, {}, [&](const FitOption& option) {
            return std::tuple(option.shape.preempts, changes_type(option), moves(option));
        });
        if (best == options.end() || (!changes_type(*best) && !moves(*best))) {
            return;
        }
        const Cluster& cluster = m_scheduler.cluster();
        const std::string type = best->shape.type.value_or("");
        const std::string& partition = best->shape.partition->name;
        std::vector<std::string> fields;
        if (changes_type(*best)) {
            fields.push_back(shell_word(
                fmt::format("Gres=gpu:{}{}{}", type, type.empty() ? "" : ":", asked.gpus_in_option)));
        }
        if (moves(*best)) {
            fields.push_back(shell_word("Partition=" + partition));
        }
        const Message place = !changes_type(*best) ? "in_partition"_msg(partition)
                              : moves(*best)       ? (type.empty() ? "on_gpus_any_type_in"_msg(partition)
                                                                   : "on_gpus_in_partition"_msg(type, partition))
                                             : (type.empty() ? "on_gpus_any_type"_msg : "on_gpus"_msg(type));
        const bool can_update =
            !changes_type(*best) || (cluster.config.can_change_gpu_type && asked.gpu_option == "TresPerNode");
        found.suggestions.push_back(
            {joined({place, memory_compared_with(request.gpu_type, *best, cluster).clause,
                     best->shape.preempts ? "by_preempting_others"_msg : Message(),
                     can_update ? Message() : "if_were_submitted_again"_msg},
                    ", "),
             can_update ? join(fields, " ") + exclusions(*best) : ""});
    }

    void add_shorter_time(JobRequest request, Finding& found) {
        const std::span times(k_round_times.begin(),
                              std::ranges::lower_bound(k_round_times, request.time.value_or(k_max_time)));
        std::string excluded;
        const auto fits_with = [&](Seconds time) {
            request.time = time;
            const auto options = sure_options(request, Choice::as_submitted);
            excluded = options.empty() ? excluded : exclusions(options.front());
            return !options.empty();
        };
        if (!times.empty() && !request.least_time && fits_with(times.front())) {
            const Seconds time = *(std::ranges::partition_point(times.subspan(1), fits_with) - 1);
            found.suggestions.push_back({"with_time_limit"_msg(format_duration(time)),
                                         "TimeLimit=" + slurm_duration(time) + excluded});
        }
    }

    Scheduler& m_scheduler;
    Caller m_caller;
    size_t& m_nodes_left;
};

// On a full cluster this spares nearly all searches.
int64_t most_idle_gpus_on_a_node(const Cluster& cluster) {
    int64_t most = cluster.config.preempts ? INT64_MAX : 0;
    for (const Node& node : cluster.nodes) {
        if (node.state.condition <= NodeState::Condition::maintenance) {
            most = std::max(most, std::ranges::count(node.gpus, GpuUse::idle, &Gpu::use));
        }
    }
    return most;
}

std::string key_of(const Job& job) {
    const ResourceRequest& asked = job.request;
    return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{} {} {} {} {} {} {}", job.info.user, job.info.account,
                       job.info.qos, job.info.partition, job.reservation, asked.features, job.tres,
                       asked.gpus.front().type, asked.gpu_option, asked.gpus_in_option, asked.whole_nodes,
                       job.time_limit.value_or(0), job.planned_nodes, asked.excluded_nodes);
}

}  // namespace

void add_suggestions(std::vector<PendingJob>& rows, Scheduler& scheduler, const PendingRequest& request) {
    const Cluster& cluster = scheduler.cluster();
    const int64_t most_idle = most_idle_gpus_on_a_node(cluster);
    size_t nodes_left = k_most_nodes_searched;
    std::map<std::string, Finding> findings;
    for (PendingJob& row : rows) {
        const Job& job = row.job();
        if (!row.is_understood ||
            job.request.gpu_count() >
                static_cast<double>(most_idle) * static_cast<double>(job.request.nodes) ||
            !is_known_in_full(job)) {
            continue;
        }
        const auto [finding, is_new] = findings.try_emplace(key_of(job));
        if (is_new && nodes_left > 0) {
            JobRequest asked = request_of(job, job.request.nodes, cluster.config);
            asked.vram_mib_by_type = request.vram_mib_by_type;
            const std::string& user = job.info.user;
            finding->second =
                Adviser(scheduler,
                        user == cluster.caller.user ? cluster.caller : Caller{user, groups_of(user)},
                        nodes_left)
                    .advise(std::move(asked));
        }
        for (const auto& [change, fields] : finding->second.suggestions) {
            row.suggestions.push_back(
                {change, fields.empty() ? "" : fmt::format("scontrol update JobId={} {}", row.id(), fields)});
            if (!fields.empty() && row.fix_command == row.suggestions.back().command) {
                row.fix = {};
                row.fix_command.clear();
            }
        }
        const Message& obstacle = finding->second.obstacle;
        if (row.entry.reason->kind == WaitReason::resources && row.can_start && !obstacle.empty()) {
            row.explanation = "with_particulars"_msg(row.explanation, obstacle);
        }
    }
}

}  // namespace gpu_report
