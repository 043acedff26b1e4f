#include "reporter/reports/fit/cluster_fit.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/reports/fit/sbatch_line.h"
#include "reporter/scheduler/fit/host_fit.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_alternatives = 5;
// By which the clocks here and at the controller may differ.
constexpr Seconds k_moment = 10;

Choice choice_for(const FitQuestion& question) {
    return question.script.empty() ? Choice::any_of_mine : Choice::as_submitted;
}

std::optional<double> usage_factor_of(const Shape& shape, const PriceList& prices, const Cluster& cluster) {
    if (!prices.usage_factors) {
        return 1;
    }
    const Qos* qos = cluster.limits ? cluster.limits->find_qos(shape.qos) : nullptr;
    return qos != nullptr ? std::optional(qos->usage_factor) : std::nullopt;
}

// With any type, that of the dearest.
std::optional<double> price_of(const FitOption& option, const PriceList& prices, const Cluster& cluster) {
    const Shape& shape = option.shape;
    const std::optional<double> factor = usage_factor_of(shape, prices, cluster);
    const double billing = amount_of(option.resources, "billing") * factor.value_or(1);
    std::optional<double> dearest;
    std::string_view last_type = "\n";
    for (const Node* node : option.nodes) {
        for (const Gpu& gpu : node->gpus) {
            if (!shape.is_meant(gpu.type) || std::exchange(last_type, gpu.type) == gpu.type) {
                continue;
            }
            const auto rate = [&](Resource resource) {
                const Price* price =
                    prices.price_at(cluster.time, resource, gpu.type, shape.partition->name, shape.qos);
                return price != nullptr ? std::optional(price->per_hour) : std::nullopt;
            };
            if (rate(Resource::billing) ? !factor : !rate(Resource::gpu)) {
                return std::nullopt;
            }
            dearest =
                std::max(dearest.value_or(0),
                         rate(Resource::billing).value_or(0) * billing +
                             rate(Resource::gpu).value_or(0) * amount_of(option.resources, "gres/gpu") +
                             rate(Resource::cpu).value_or(0) * amount_of(option.resources, "cpu") +
                             rate(Resource::memory).value_or(0) * amount_of(option.resources, "mem") / 1024);
        }
    }
    return amount_of(option.resources, "gres/gpu") > 0 ? dearest : std::nullopt;
}

class Fitter {
public:
    Fitter(Scheduler& scheduler, const FitQuestion& question, const PriceList& prices)
        : m_scheduler(scheduler), m_cluster(scheduler.cluster()), m_question(question), m_prices(prices) {}

    ClusterFit fit(const SbatchAnswer& sbatch) {
        const Choice choice = choice_for(m_question);
        JobRequest request = m_question.request;
        if (m_cluster.config.has_submit_rules && !sbatch.partition.empty() &&
            !is_among(request.filter.partitions, sbatch.partition)) {
            request.filter.partitions = {sbatch.partition};
        }
        // sbatch knows nothing of --min-vram and --node, and may have found its room elsewhere.
        if (sbatch.start && *sbatch.start <= m_cluster.time + k_moment && !request.min_vram_mib &&
            request.filter.nodes.empty()) {
            request.tested = {sbatch.partition, sbatch.nodes};
        }
        ClusterFit fit{search(request, choice)};
        heed(sbatch, fit);
        FitReport& report = fit.report;
        fit.node_names = report.node_names();
        fit.options = lines_for(std::exchange(report.options, {}), m_question, choice);
        if (fit.options.empty() && report.could_ever_fit) {
            add_start(m_scheduler, report);
        }
        report.later.clear();
        // A site's own rule could refuse the others too.
        const bool is_refused_by_site =
            !fit.sbatch_refusal.empty() && (m_cluster.config.has_submit_rules || report.reasons.empty());
        if (fit.options.empty() && report.doubts.empty() && choice == Choice::as_submitted &&
            !is_refused_by_site && request.held_by.empty()) {
            add_other_ways(fit);
        } else if (fit.options.empty() && m_question.may_be_spread && !report.could_ever_fit &&
                   request.gpus_per_node > 1) {
            add_spread(fit);
        }
        return fit;
    }

private:
    FitReport search(const JobRequest& request, Choice choice) {
        return find_options(m_scheduler, request, m_cluster.caller, choice,
                            [&](const FitOption& option) { return price_of(option, m_prices, m_cluster); });
    }

    // sbatch's test looks at no nodes but those of --nodelist, and may give up after the first partition.
    bool may_take_untested_nodes(const FitReport& report) const {
        const JobRequest& request = m_question.request;
        const auto named = std::ssize(request.required_nodes);
        const bool has_partitions = request.filter.partitions.size() > 1;
        const auto is_untested = [&](const FitOption& option) {
            return has_partitions || option.node_count > named;
        };
        return (has_partitions || (named > 0 && (request.max_nodes == 0 || request.max_nodes > named))) &&
               (std::ranges::any_of(report.options, is_untested) || !report.doubts.empty() ||
                report.could_ever_fit);
    }

    // Whether it is so when sbatch's test finds no room now.
    bool has_tested_all() const {
        const JobRequest& request = m_question.request;
        return request.filter.partitions.size() <= 1 && request.required_nodes.empty() &&
               !m_cluster.lacks_jobs && std::ranges::none_of(m_cluster.jobs, &Job::is_waiting);
    }

    void heed(const SbatchAnswer& sbatch, ClusterFit& fit) const {
        FitReport& report = fit.report;
        const bool has_rules = m_cluster.config.has_submit_rules && !m_question.script.empty();
        const auto doubt = [&](Message why) { report = {.cluster = &m_cluster, .doubts = {std::move(why)}}; };
        // sbatch tests only the first partition that could ever run the job.
        const auto is_plain = [&](const FitOption& option) {
            return !option.shape.preempts && !option.needs_boot &&
                   option.shape.partition->name == sbatch.partition;
        };
        // With other jobs pending, sbatch only guesses at the delay. But of hidden reservations nothing else
        // tells.
        const bool tells_start =
            !m_question.request.least_time &&
            (m_cluster.lacks_reservations ||
             (!m_cluster.lacks_jobs && std::ranges::none_of(m_cluster.jobs, &Job::is_waiting)));
        // The test does not try the shorter limits that --time-min allows, as backfill does.
        const bool may_shorten =
            m_question.request.least_time && (!report.options.empty() || !report.doubts.empty());
        const bool is_refused = !sbatch.refusal.empty() &&
                                !(sbatch.lacks_nodes && (may_shorten || may_take_untested_nodes(report)));
        if (const Message& held_by = m_question.request.held_by; !held_by.empty() && !is_refused) {
            const bool could_start =
                report.could_ever_fit || !report.options.empty() || !report.doubts.empty();
            report = {.cluster = &m_cluster,
                      .reasons = {{"", held_by}},
                      .could_ever_fit = could_start && !m_question.all().contains("hold")};
        } else if (is_refused) {
            fit.sbatch_refusal = sbatch.refusal;
            report =
                report.options.empty() && report.doubts.empty() ? std::move(report) : FitReport{&m_cluster};
        } else if (has_rules && !sbatch.start && !report.options.empty()) {
            doubt("submit_rules_not_asked"_msg);
        } else if (has_rules && sbatch.start && report.options.empty() && !report.could_ever_fit) {
            report.doubts.emplace_back("submit_rules_may_change_it"_msg);
        } else if (tells_start && sbatch.start > m_cluster.time + 2 * k_minute) {
            const std::string start = format_local(sbatch.start.value(), m_scheduler.zone()).substr(0, 16);
            if (std::ranges::any_of(report.options, is_plain)) {
                doubt("room_but_sbatch_expects_later"_msg(start));
            } else if (!report.doubts.empty() && has_tested_all()) {
                report.doubts.clear();
                report.reasons = {{"", "sbatch_expects_later"_msg(start)}};
                report.could_ever_fit = true;
            }
        }
    }

    std::vector<Message> notes_on(const FitOption& option) const {
        const Shape& shape = option.shape;
        const JobRequest& request = m_question.request;
        std::vector<Message> notes;
        if (shape.reservation != nullptr &&
            shape.reservation->during.to < m_cluster.time + request.time.value_or(k_day)) {
            notes.push_back("reservation_ends_at_and_jobs"_msg(
                format_local(shape.reservation->during.to, m_scheduler.zone())));
        }
        const auto add = [&](bool holds, const Message& note) {
            notes.insert(notes.end(), holds ? 1 : 0, note);
        };
        add(shape.preempts, "preempts_running_jobs_and_starts"_msg);
        add(option.can_be_preempted, "other_jobs_can_preempt"_msg);
        add(request.least_time.has_value(), "may_cut_time_limit"_msg);
        add(request.array_tasks > 1, "holds_for_first_task"_msg);
        add(!shape.partition->submit_hosts.empty(),
            "must_be_submitted_from"_msg(shape.partition->submit_hosts));
        const Message less_memory = memory_compared_with(request.gpu_type, option, m_cluster).statement;
        add(!less_memory.empty(), sentence(less_memory));
        notes.insert(notes.end(), option.notes.begin(), option.notes.end());
        return notes;
    }

    std::vector<FitLine> lines_for(const std::vector<FitOption>& options, const FitQuestion& question,
                                   Choice choice) const {
        std::vector<FitLine> lines;
        for (const FitOption& option : options) {
            const Shape& shape = option.shape;
            FitLine& line = lines.emplace_back(FitLine{
                shape.partition->name, shape.type, shape.account, shape.qos, shape.reservation, option.nodes,
                option.needs_boot, shape.preempts, option.can_be_preempted, option.price,
                sbatch_line(question, option, choice, m_cluster), "sbatch", notes_on(option)});
            std::ranges::for_each(line.sbatch,
                                  [&](const std::string& word) { line.command += " " + shell_word(word); });
        }
        return lines;
    }

    // In any partition and under any account and QOS, and failing that on another type.
    void add_other_ways(ClusterFit& fit) {
        JobRequest open = m_question.request;
        open.filter.partitions.clear();
        open.account.clear();
        open.qos.clear();
        FitReport found = search(open, Choice::any_of_mine);
        if (found.options.empty() && !open.gpu_type.empty() &&
            std::ranges::count(open.other_gres, "gpu", &Gres::name) == 0) {
            open.filter.types.clear();
            found = search(open, Choice::any_of_mine);
        }
        found.options.resize(std::min(found.options.size(), k_most_alternatives));
        fit.alternatives = lines_for(found.options, m_question, Choice::any_of_mine);
    }

    // The same GPUs on as few nodes as it takes, with the CPUs and memory shared out among them.
    void add_spread(ClusterFit& fit) {
        const JobRequest& request = m_question.request;
        const int64_t gpus = request.gpus_per_node;
        if (request.tasks + request.tasks_per_node > 0 || !request.other_gres.empty()) {
            return;
        }
        SbatchOptions flags = m_question.given;
        flags.erase("gres");
        flags["gpus"] = Gres{"gpu", request.gpu_type, gpus}.text().substr(4);
        if (flags.erase("cpus-per-task") > 0) {
            flags["cpus-per-gpu"] = std::to_string(divide_up(request.cpus_per_task, gpus));
        }
        if (request.memory > 0 && flags.erase("mem") > 0) {
            flags["mem-per-gpu"] = slurm_size(divide_up(request.memory.value(), gpus));
        }
        const FitQuestion loose = m_question.with(flags);
        FitReport found = search(loose.request, Choice::any_of_mine);
        if (!found.options.empty()) {
            flags["nodes"] =
                std::to_string(std::ranges::min(found.options, {}, &FitOption::node_count).node_count);
            const FitQuestion fewest = m_question.with(flags);
            fit.alternatives =
                lines_for(search(fewest.request, Choice::any_of_mine).options, fewest, Choice::any_of_mine);
        } else if (add_start(m_scheduler, found); !found.later.empty()) {
            fit.spread_nodes = found.later.front().shape.min_nodes;
            fit.spread_forecast = found.forecast;
        }
    }

    Scheduler& m_scheduler;
    const Cluster& m_cluster;
    const FitQuestion& m_question;
    const PriceList& m_prices;
};

ClusterFit fit_on_host(const Cluster& host, const JobRequest& request) {
    ClusterFit fit{find_fit_on_host(host, request)};
    fit.node_names = fit.report.node_names();
    for (const FitOption& option : std::exchange(fit.report.options, {})) {
        fit.options.push_back(
            {.partition = "",
             .type = option.shape.type,
             .nodes = option.nodes,
             .command = "export " + host.devices_variable + "=" + shell_word(join(option.devices, ","))});
    }
    return fit;
}

// A job that takes whole nodes gets their GPUs without asking.
void require_gpus(const FitQuestion& question, const Cluster& cluster) {
    const JobRequest& request = question.request;
    const auto gives_gpus = [&](const Partition& partition) {
        const auto with_gpus = std::ranges::count_if(
            cluster.nodes, [&](const Node& node) { return node.is_in(partition.name); });
        return (request.filter.partitions.empty() ? partition.is_default
                                                  : request.filter.wants_partition(partition.name)) &&
               Submission{.partition = &partition, .whole_nodes = request.whole_nodes}.takes_whole_nodes(
                   cluster.config) &&
               with_gpus >= partition.node_count;
    };
    if (!request.names_gpus() && request.shards() == nullptr &&
        std::ranges::none_of(
            request.unknown_options,
            [](const UnknownOption& option) { return option.effect == UnknownOption::any; }) &&
        std::ranges::none_of(cluster.partitions, gives_gpus)) {
        throw InputError(question.script.empty() ? "job_asks_for_no_gpu"_msg
                                                 : "script_asks_for_no_gpu"_msg(question.script));
    }
}

double pending_gpus_in(Scheduler& scheduler, const ClusterFit& fit) {
    std::vector<std::string> partitions;
    std::ranges::transform(fit.report.reasons, std::back_inserter(partitions),
                           &std::pair<std::string, Message>::first);
    std::ranges::transform(fit.options, std::back_inserter(partitions), &FitLine::partition);
    const auto is_relevant = [&](std::string_view name) { return std::ranges::count(partitions, name) > 0; };
    double gpus = 0;
    for (const QueuedJob& entry : scheduler.queue().jobs()) {
        gpus +=
            entry.reason->is_queued && std::ranges::any_of(split_list(entry.job->info.partition), is_relevant)
                ? entry.job->gpus_wanted
                : 0;
    }
    return gpus;
}

}  // namespace

bool starts_now(const Cluster& cluster, const FitQuestion& question) {
    Scheduler scheduler(cluster);
    return !find_options(scheduler, question.request, cluster.caller, choice_for(question)).options.empty();
}

ClusterFit fit_on(Scheduler& scheduler, const FitQuestion& question, const SbatchAnswer& sbatch,
                  const PriceList& prices) {
    if (scheduler.cluster().is_host) {
        return fit_on_host(scheduler.cluster(), question.request);
    }
    require_gpus(question, scheduler.cluster());
    ClusterFit fit = Fitter(scheduler, question, prices).fit(sbatch);
    fit.pending_gpus = pending_gpus_in(scheduler, fit);
    return fit;
}

}  // namespace gpu_report
