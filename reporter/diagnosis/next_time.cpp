#include "reporter/diagnosis/next_time.h"

#include <cmath>
#include <set>

#include "reporter/model/gpu_memory.h"
#include "reporter/model/host_figures.h"
#include "reporter/scheduler/fit/fit.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr double k_time_margin = 1.5;
constexpr double k_memory_margin = 1.25;
// Slurm reads memory every 30 s by default, so the peak of a shorter run tells little.
constexpr Seconds k_shortest_for_memory = 2 * k_minute;

Seconds round_time(double seconds) {
    const Seconds step = seconds <= k_hour ? 5 * k_minute : seconds <= k_day ? 30 * k_minute : k_hour;
    return divide_up(std::max<Seconds>(std::llround(seconds), 1), step) * step;
}

int64_t round_memory(double mib) {
    const int64_t step = mib < 1024 ? 128 : 1024;
    return divide_up(std::max<int64_t>(std::llround(mib), 1), step) * step;
}

// What a run had, or is to have, for each of its nodes.
struct Need {
    int64_t nodes = 1;
    std::string type = {};
    std::optional<int64_t> gpus = {};  // in all
    std::optional<int64_t> cpus = {};  // in all
    std::optional<int64_t> memory_mib = {};
    std::optional<Seconds> time = {};
    std::string partition = {};
    std::string excluded = {};

    bool operator==(const Need&) const = default;

    SbatchOptions options() const {
        SbatchOptions all;
        const auto put = [&](const char* name, bool is_known, const std::string& value) {
            if (is_known) {
                all[name] = value;
            }
        };
        const int64_t count = gpus.value_or(0);
        const std::string typed = type.empty() ? "" : type + ":";
        put("partition", !partition.empty(), partition);
        put("nodes", nodes > 1, std::to_string(nodes));
        put("gres", count > 0 && count % nodes == 0, "gpu:" + typed + std::to_string(count / nodes));
        put("gpus", count % nodes != 0, typed + std::to_string(count));
        // How many tasks it had is not known, and this holds for any number of them.
        put("cpus-per-gpu", cpus && count > 0,
            std::to_string(divide_up(cpus.value_or(0), std::max<int64_t>(count, 1))));
        put("mem", memory_mib.has_value(), slurm_size(memory_mib.value_or(0)));
        put("time", time.has_value(), slurm_duration(time.value_or(0)));
        put("exclude", !excluded.empty(), excluded);
        return all;
    }
};

Need need_of(const Run& run, const HostFigures& host) {
    const std::span<const Holding> holdings = last_holdings(run);
    const double gpus = gpus_in(holdings);
    Need need{std::max<int64_t>(static_cast<int64_t>(host.nodes), 1)};
    // Shards and mixed types are left as the script has them.
    if (gpus >= 1 && std::abs(gpus - std::round(gpus)) < 1e-6 &&
        std::ranges::all_of(holdings, [&](const Holding& holding) {
            return holding.amount_known && holding.type == holdings.front().type &&
                   std::ranges::all_of(holding.devices, [](const HeldGpu& gpu) { return gpu.share == 1.0; });
        })) {
        need.gpus = std::llround(gpus);
        need.type = holdings.front().type;
    }
    need.cpus = host.cpus ? std::optional(std::llround(*host.cpus)) : std::nullopt;
    need.memory_mib =
        host.memory_mib ? std::optional(divide_up(std::llround(*host.memory_mib), need.nodes)) : std::nullopt;
    need.time = run.time_limit < k_no_real_limit ? run.time_limit : std::nullopt;
    need.partition = run.job.partition;
    return need;
}

// Lists what would have served, the best first.
class Choices {
public:
    Choices(const Run& run, const JobVerdict& verdict)
        : m_run(run), m_verdict(verdict), m_host(host_figures_of(run)), m_had(need_of(run, m_host)) {}

    void find(const std::function<const Cluster*()>& cluster, const std::map<std::string, int64_t>& vram) {
        const Cause cause = m_verdict.end.cause;
        if (cause == Cause::completed) {
            fit_to_use();
        } else if (cause == Cause::time_limit && m_run.state == "TIMEOUT") {
            lengthen(cluster);
        } else if (cause == Cause::host_memory) {
            add_memory();
        } else if (cause == Cause::gpu_memory) {
            find_larger_gpus(cluster(), vram);
        } else if (cause == Cause::gpu_fault && !m_verdict.end.sick_nodes.empty()) {
            needs.emplace_back(m_had).excluded = compress_hostlist(m_verdict.end.sick_nodes);
            reason = "next_avoids_fault"_msg;
        }
    }

    const Need& had() const { return m_had; }
    bool asks_for_less() const {
        const Need& best = needs.front();
        return m_verdict.end.cause == Cause::completed && best.cpus == m_had.cpus &&
               best.gpus == m_had.gpus && (!m_had.time || best.time <= m_had.time);
    }

    std::vector<Need> needs;
    Message reason;
    Message otherwise;  // if none of them could run

private:
    void fit_to_use() {
        Need need = m_had;
        const Seconds used = m_run.end - m_run.start.value_or(m_run.end);
        const Seconds time = round_time(k_time_margin * static_cast<double>(used));
        if (m_run.start && (!need.time || time * 2 <= need.time || used * 10 > *need.time * 9)) {
            need.time = time;
        }
        // Slurm tells only the sum, all of which may have been on one node.
        const int64_t memory = round_memory(k_memory_margin * m_host.peak_memory_mib.value_or(0));
        if (m_host.peak_memory_mib && used >= k_shortest_for_memory && memory * 2 <= need.memory_mib &&
            !(m_run.steps && m_run.steps->ran_out_of_memory)) {
            need.memory_mib = memory;
        }
        if (need.nodes == 1 && m_verdict.unused_gpus < need.gpus) {
            need.gpus = need.gpus.value() - m_verdict.unused_gpus;
        }
        add_with_cpus(need);
        // The longer time may be past a limit.
        if (need.time > m_had.time && m_had.time) {
            need.time = m_had.time;
            add_with_cpus(need);
        }
        std::erase(needs, m_had);
        reason = "next_fits_use"_msg;
    }

    void add_with_cpus(const Need& need) {
        if (m_verdict.has("cpu_starved") && need.cpus && need.gpus) {
            needs.emplace_back(need).cpus = 2 * *need.cpus;
        }
        needs.push_back(need);
    }

    void lengthen(const std::function<const Cluster*()>& cluster) {
        if (m_verdict.has("stalled") || m_verdict.has("idle")) {
            otherwise = "next_time_would_not_help"_msg;
            return;
        }
        const Seconds had =
            std::max(m_had.time.value_or(0), m_had.time ? 0 : m_run.end - m_run.start.value_or(m_run.end));
        Need need = m_had;
        need.time = round_time(2 * static_cast<double>(had));
        add_with_cpus(need);
        const Partition* own = cluster() != nullptr ? cluster()->find_partition(need.partition) : nullptr;
        if (own != nullptr && own->max_time > had && own->max_time < need.time) {
            need.time = own->max_time;
            add_with_cpus(need);
        }
        reason = "next_has_more_time"_msg;
        otherwise = "next_no_longer_time"_msg;
    }

    void add_memory() {
        const double had = std::max(static_cast<double>(m_had.memory_mib.value_or(0)),
                                    m_host.peak_memory_mib.value_or(0) / static_cast<double>(m_had.nodes));
        for (const double times : m_had.memory_mib ? std::vector{2.0, 1.5, 1.2} : std::vector<double>{}) {
            needs.emplace_back(m_had).memory_mib = round_memory(times * had);
        }
        reason = "next_has_more_memory"_msg;
        otherwise = m_had.memory_mib ? "next_no_more_memory"_msg : Message();
    }

    // What the run's own cards had, at the most.
    std::optional<double> own_gpu_memory(const std::map<std::string, int64_t>& stated) const {
        std::optional<double> mib;
        for (const Holding& holding : m_run.holdings) {
            for (const Measure& measure : holding.measures) {
                mib = std::max(mib, measure.figures[k_total_memory]);
            }
        }
        Gpu gpu;
        gpu.type = m_had.type;
        gpu.memory_mib = mib;
        return memory_of(gpu, Node(), stated).most;
    }

    void find_larger_gpus(const Cluster* cluster, const std::map<std::string, int64_t>& stated) {
        const auto had = own_gpu_memory(stated);
        std::map<std::string, double> least_by_type;
        bool is_all_known = had && m_had.gpus && cluster != nullptr;
        for (const Node& node : is_all_known ? std::span(cluster->nodes) : std::span<const Node>()) {
            for (const Gpu& gpu : node.gpus) {
                const GpuMemory memory = memory_of(gpu, node, stated);
                double& least = least_by_type.try_emplace(gpu.type, memory.least).first->second;
                least = std::min(least, memory.least);
                is_all_known = is_all_known && (gpu.type == m_had.type ||
                                                memory.reaches(std::llround(had.value()) + 1).has_value());
            }
        }
        std::set<std::pair<double, std::string>> larger;
        for (const auto& [type, least] : least_by_type) {
            if (least > had && !type.empty()) {
                larger.emplace(least, type);
            }
        }
        for (const auto& [least, type] : larger) {
            needs.emplace_back(m_had).type = type;
        }
        reason = "next_has_larger_gpus"_msg;
        otherwise = is_all_known ? "next_no_larger_gpus"_msg : "next_needs_less_gpu_memory"_msg;
    }

    const Run& m_run;
    const JobVerdict& m_verdict;
    HostFigures m_host;
    Need m_had;
};

// sbatch refuses --cpus-per-gpu beside the --cpus-per-task that most scripts have, so it is given only for a
// change.
std::string line_of(Need need, const Need& had) {
    need.cpus = need.cpus == had.cpus ? std::nullopt : need.cpus;
    std::vector<std::string> words = sbatch_words(need.options());
    std::ranges::transform(words, words.begin(), [](const std::string& word) { return shell_word(word); });
    return join(words, " ");
}

}  // namespace

std::optional<bool> NextTimeAdvisor::could_run(const SbatchOptions& options, const Run& run,
                                               const Cluster& cluster) {
    std::vector<std::string> key = sbatch_words(options);
    key.insert(key.end(), {cluster.name, run.job.user, run.job.account, run.job.qos});
    const auto [answer, is_new] = m_answers.try_emplace(std::move(key));
    if (!is_new) {
        return answer->second;
    }
    try {
        JobRequest request = read_job_request(options);
        request.account = cluster.goes_by_associations() ? run.job.account : "";
        request.qos = cluster.goes_by_associations() ? run.job.qos : "";
        Scheduler scheduler(cluster, m_context.zone);
        // The cluster's nodes are only those with GPUs.
        if (request.names_gpus()) {
            const FitReport fit = find_options(scheduler, request, cluster.caller, Choice::as_submitted);
            const bool fits = !fit.options.empty() || fit.could_ever_fit;
            answer->second = fits || fit.doubts.empty() ? std::optional(fits) : std::nullopt;
        } else if (const Partition* partition = cluster.find_partition(run.job.partition);
                   partition != nullptr && partition->max_time && request.time > partition->max_time) {
            answer->second = false;
        }
    } catch (const InputError&) {
        answer->second = false;
    }
    return answer->second;
}

JobVerdict::NextTime NextTimeAdvisor::advise(const Run& run, const JobVerdict& verdict) {
    Choices choices(run, verdict);
    choices.find([&] { return m_cluster_of(run); }, m_context.vram_mib_by_type);
    // Slurm has just run the job with more, and asking it takes a hundred times as long as the rest.
    if (!choices.needs.empty() && choices.asks_for_less() &&
        run.end > m_context.now - k_default_max_open_run) {
        return {line_of(choices.needs.front(), choices.had()), choices.reason, true};
    }
    const Cluster* cluster = choices.needs.empty() ? nullptr : m_cluster_of(run);
    // If what it had would be refused too, it ran by something that is not known here, such as a reservation.
    if (!choices.needs.empty() &&
        (cluster == nullptr || could_run(choices.had().options(), run, *cluster) == false)) {
        return {line_of(choices.needs.front(), choices.had()), choices.reason};
    }
    // Another partition is tried only for what ran out.
    for (const bool is_elsewhere : {false, true}) {
        for (Need need : choices.needs) {
            std::vector<std::string> partitions;
            if (!is_elsewhere) {
                partitions.push_back(need.partition);
            } else if (!choices.otherwise.empty()) {
                std::ranges::transform(cluster->partitions, std::back_inserter(partitions), &Partition::name);
            }
            for (const std::string& partition : partitions) {
                need.partition = partition;
                if (const auto fits = could_run(need.options(), run, *cluster);
                    fits.value_or(!is_elsewhere)) {
                    return {line_of(need, choices.had()), choices.reason, fits.has_value()};
                }
            }
        }
    }
    return {"", choices.otherwise};
}

}  // namespace gpu_report
