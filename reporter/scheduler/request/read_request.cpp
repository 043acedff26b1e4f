// Follows _opt_verify in src/sbatch/opt.c, and gres_job_state_validate in Slurm's gres.c.

#include <algorithm>
#include <utility>

#include "reporter/model/run.h"
#include "reporter/scheduler/request/sbatch_options.h"
#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Slurm counts most things in 16 bits, and these keep every product within 64.
constexpr int64_t k_most_things = 1 << 20;
constexpr int64_t k_most_mib = int64_t{1} << 36;

class RequestReader {
public:
    explicit RequestReader(const SbatchOptions& options) : m_options(options) {}

    JobRequest read() {
        read_place();
        read_nodes();
        read_cpus();
        read_gpus();
        settle_gpus();
        read_memory();
        read_times();
        note_unknown_options();
        return std::move(m_request);
    }

private:
    bool has(std::string_view name) const { return m_options.contains(name); }
    std::string text(std::string_view name) const { return has(name) ? m_options.find(name)->second : ""; }

    InputError unreadable(std::string_view name, MessageId advice) const {
        return InputError{"sbatch_cannot_read"_msg(name, quote(text(name)), advice)};
    }

    static void require(bool holds, const Message& rule) {
        if (!holds) {
            throw InputError("sbatch_refuses_job"_msg(rule));
        }
    }

    int64_t count(std::string_view name) const {
        const auto number = parse_gres_count(text(name));
        if (has(name) &&
            (!(number > 0 && number <= k_most_things) || text(name).find('.') != std::string::npos)) {
            throw unreadable(name, "form_of_count"_msg);
        }
        return number.value_or(0);
    }

    std::optional<int64_t> size(std::string_view name) const {
        const std::string given = to_lower(text(name));
        const size_t digits = std::min(given.find_first_not_of("0123456789"), given.size());
        const std::string unit = given.substr(digits);
        const size_t power = unit.empty() ? 1 : std::string_view("kmgt").find(unit.front());
        const auto number = parse_number<uint32_t>(given.substr(0, digits));
        if (!has(name)) {
            return std::nullopt;
        }
        if (!number || power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "b")) {
            throw unreadable(name, "form_of_size"_msg);
        }
        return std::min(power == 0 ? divide_up(*number, 1024) : int64_t{*number} << (10 * (power - 1)),
                        k_most_mib);
    }

    std::optional<Seconds> time(std::string_view name) const {
        const std::string given = to_lower(text(name));
        const auto seconds =
            given == "unlimited" || given == "infinite" || given == "-1" ? 0 : parse_slurm_duration(given);
        if (has(name) && !seconds) {
            throw unreadable(name, "form_of_time"_msg);
        }
        return !has(name)
                   ? std::nullopt
                   : std::optional(seconds > 0 ? std::min(divide_up(seconds.value(), k_minute) * k_minute,
                                                          k_no_real_limit)
                                               : k_no_real_limit);
    }

    std::vector<std::string> hosts(std::string_view name) {
        // With a slash, it names a file.
        if (text(name).find('/') != std::string::npos) {
            unknown(name, UnknownOption::narrows);
            return {};
        }
        std::string list = text(name);
        std::ranges::replace(list, ' ', ',');
        const auto names = expand_hostlist(list);
        return names ? distinct(*names) : throw unreadable(name, "form_of_hostlist"_msg);
    }

    void unknown(std::string_view name, UnknownOption::Effect effect) {
        m_request.unknown_options.push_back(
            {verbatim(sbatch_words({{std::string(name), text(name)}}).front()), effect});
    }

    // For options that Slurm reconciles in ways that differ between its releases.
    void doubt_if(bool holds, MessageId options, UnknownOption::Effect effect = UnknownOption::any) {
        if (holds) {
            m_request.unknown_options.push_back({options, effect});
        }
    }

    void read_place() {
        const std::string partitions = text("partition");
        for (const std::string_view name : split_list(partitions)) {
            m_request.filter.partitions.emplace_back(name);
        }
        m_request.account = to_lower(text("account"));
        m_request.qos = text("qos");
        m_request.reservation = text("reservation");
        m_request.required_nodes = hosts("nodelist");
        m_request.excluded_nodes = hosts("exclude");
        if (!text("constraint").empty()) {
            m_request.constraint = Constraint(text("constraint"));
        }
        const std::string exclusive = to_lower(text("exclusive"));
        m_request.whole_nodes = has("exclusive") && (exclusive.empty() || exclusive == "exclusive");
        m_request.one_user_a_node = exclusive == "user";
        if (has("exclusive") && !m_request.whole_nodes && !m_request.one_user_a_node) {
            unknown("exclusive", UnknownOption::any);
        }
    }

    void read_nodes() {
        JobRequest& job = m_request;
        const std::string nodes = text("nodes");
        if (nodes.find_first_of(",:") != std::string::npos) {
            unknown("nodes", UnknownOption::any);
        } else if (has("nodes")) {
            const auto ends = split(nodes, "-");
            const auto least = parse_gres_count(ends.front());
            const auto most = parse_gres_count(ends.back());
            if (ends.size() > 2 || !(least > 0 && least <= most && most <= k_most_things) ||
                nodes.find('.') != std::string::npos) {
                throw unreadable("nodes", "form_of_nodes"_msg);
            }
            job.min_nodes = least.value();
            job.max_nodes = most.value();
        } else {
            job.min_nodes = std::ssize(job.required_nodes);
        }
        job.prefers_fewest_nodes = has("use-min-nodes") || !has("nodes");
        job.tasks = count("ntasks");
        job.tasks_per_node = count("ntasks-per-node");
        const auto named = std::ssize(job.required_nodes);
        job.has_fewer_tasks_than_named_nodes =
            job.tasks > 0 && job.tasks < named && (!has("nodes") || job.max_nodes >= named);
        if (job.tasks > 0 && job.min_nodes > 0) {
            job.max_nodes = job.tasks < job.min_nodes ? job.tasks : std::min(job.max_nodes, job.tasks);
            job.min_nodes = std::min(job.min_nodes, job.tasks);
        }
    }

    void read_cpus() {
        JobRequest& job = m_request;
        job.cpus_per_task = count("cpus-per-task");
        job.cpus_per_gpu = count("cpus-per-gpu");
        job.cpus_per_node = count("mincpus");
        job.tasks_per_core = count("ntasks-per-core");
        job.threads_per_core = count("threads-per-core");
        require(job.cpus_per_task == 0 || job.cpus_per_gpu == 0, "cpus_per_task_or_gpu"_msg);
        const std::string hint = to_lower(text("hint"));
        if (hint == "nomultithread" || hint == "compute_bound" || hint == "memory_bound") {
            job.threads_per_core = job.threads_per_core + job.tasks_per_core > 0 ? job.threads_per_core : 1;
        } else if (has("hint") && hint != "multithread") {
            throw unreadable("hint", "form_of_hint"_msg);
        }
    }

    // All of a job's GPU options have a type, or none has.
    int64_t take_gpus(const Gres& gpus) {
        require(!m_has_gpus || gpus.type.empty() == m_request.gpu_type.empty(), "all_typed_or_none"_msg);
        doubt_if(m_has_gpus && gpus.type != m_request.gpu_type, "second_gpu_type"_msg);
        m_has_gpus = true;
        m_request.gpu_type = gpus.type;
        return gpus.count;
    }

    std::vector<Gres> gres_in(std::string_view name, const std::string& prefix) const {
        std::vector<std::string> items;
        const std::string given = text(name);
        for (const std::string_view item :
             split_list(equals_ignoring_case(given, "none") ? "" : std::string_view(given))) {
            items.push_back(prefix + std::string(item));
            std::ranges::replace(items.back(), '=', ':');
        }
        auto list = parse_gres_list(join(items, ","));
        const auto is_too_many = [](const Gres& gres) {
            return gres.name == "gpu" && gres.count > k_most_things;
        };
        if (!list || std::ranges::any_of(*list, is_too_many) || given.find('(') != std::string::npos) {
            throw unreadable(name, prefix.empty() ? "form_of_gres"_msg : "form_of_gpus"_msg);
        }
        std::erase_if(*list, [](const Gres& gres) { return gres.count == 0; });
        return std::move(*list);
    }

    void read_gpus() {
        JobRequest& job = m_request;
        for (const auto& [name, prefix] : {std::pair("gpus-per-node", "gpu:"), {"gres", ""}}) {
            for (Gres& gres : gres_in(name, prefix)) {
                const bool is_further = job.gpus_per_node > 0 && !gres.type.empty() &&
                                        !job.gpu_type.empty() && gres.type != job.gpu_type;
                if (gres.name == "mps") {
                    unknown(name, UnknownOption::any);
                }
                gres.name != "gpu" || is_further ? job.other_gres.push_back(std::move(gres))
                                                 : void(job.gpus_per_node = take_gpus(gres));
            }
        }
        for (const Gres& gpus : gres_in("gpus", "gpu:")) {
            job.gpus = take_gpus(gpus);
        }
        for (const auto& [name, prefix] : {std::pair("gpus-per-task", "gpu:"), {"tres-per-task", ""}}) {
            for (const Gres& gres : gres_in(name, prefix)) {
                gres.name == "gpu"   ? void(job.gpus_per_task = take_gpus(gres))
                : gres.name == "cpu" ? void(job.cpus_per_task = std::min(gres.count, k_most_things))
                                     : unknown(name, UnknownOption::any);
            }
        }
        require(!m_has_gpus || job.shards() == nullptr, "gpus_or_shards"_msg);
        job.has_node_count = has("nodes") || (job.gpus > 0 && job.gpus_per_node > 0);
    }

    void settle_tasks_per_gpu(int64_t tasks_per_gpu) {
        JobRequest& job = m_request;
        require(job.gpus_per_task + job.tasks_per_node == 0, "tasks_per_gpu_clashes"_msg);
        require(m_has_gpus || job.tasks + job.max_nodes > 0, "tasks_per_gpu_needs_count"_msg);
        if (!m_has_gpus) {
            require(job.tasks % tasks_per_gpu == 0, "tasks_not_multiple"_msg);
            job.gpus = job.tasks > 0 ? job.tasks / tasks_per_gpu : job.min_nodes;
        }
        job.tasks_per_gpu = tasks_per_gpu;
        const int64_t given = std::exchange(
            job.tasks,
            std::max(job.gpus, job.gpus_per_node * std::max<int64_t>(job.min_nodes, 1)) * tasks_per_gpu);
        doubt_if(given > 0 && given != job.tasks, "tasks_differ_from_per_gpu"_msg);
        require(job.tasks <= k_most_things, "job_has_too_many_tasks"_msg);
    }

    void settle_gpus_per_task() {
        JobRequest& job = m_request;
        const bool has_nodes = job.min_nodes > 0 && job.min_nodes == job.max_nodes;
        job.lacks_task_count =
            job.tasks + job.gpus + (job.tasks_per_node > 0 ? job.max_nodes : job.min_nodes) == 0;
        if (job.tasks + job.gpus + job.tasks_per_node == 0 && !job.required_nodes.empty() &&
            job.max_nodes == 0) {
            doubt_if(true, "gpus_per_task_with_nodelist"_msg);
            job.tasks = job.min_nodes;
        }
        if (job.tasks == 0 && job.tasks_per_node > 0 && (has_nodes || job.max_nodes == 0)) {
            job.tasks = std::max<int64_t>(job.min_nodes, 1) * job.tasks_per_node;
        } else if (job.tasks == 0 && has_nodes && (job.cpus_per_task == 0 || job.threads_per_core > 0)) {
            job.tasks = job.min_nodes;
        }
        require(job.tasks + job.gpus > 0, "gpus_per_task_needs_total"_msg);
        require(job.gpus == 0 || (job.gpus % job.gpus_per_task == 0 &&
                                  (job.tasks == 0 || job.tasks * job.gpus_per_task == job.gpus)),
                "gpus_differ_from_tasks"_msg);
        job.tasks = job.tasks > 0 ? job.tasks : job.gpus / job.gpus_per_task;
        job.gpus = job.tasks * job.gpus_per_task;
        if (job.gpus_per_node > 0) {
            const int64_t tasks = divide_up(job.gpus_per_node, job.gpus_per_task);
            const bool agrees = job.gpus_per_node % job.gpus_per_task == 0 && job.tasks % tasks == 0 &&
                                (job.tasks_per_node == 0 || job.tasks_per_node == tasks) &&
                                job.tasks / tasks >= job.min_nodes &&
                                (job.max_nodes == 0 || job.tasks / tasks <= job.max_nodes);
            doubt_if(!agrees, "gpus_per_task_uneven"_msg);
            job.tasks_per_node = agrees ? tasks : job.tasks_per_node;
            job.gpus_per_node = agrees ? job.gpus_per_node : 0;
        }
        job.cpus_per_task = job.cpus_per_gpu > 0
                                ? std::min(job.cpus_per_gpu * job.gpus_per_task, k_most_things)
                                : job.cpus_per_task;
        require(job.gpus <= k_most_things, "job_has_too_many_gpus"_msg);
    }

    void settle_gpus() {
        JobRequest& job = m_request;
        if (const int64_t tasks_per_gpu = count("ntasks-per-gpu"); tasks_per_gpu > 0) {
            settle_tasks_per_gpu(tasks_per_gpu);
        }
        if (job.gpus_per_task > 0) {
            settle_gpus_per_task();
        }
        if (job.gpus > 0 && job.gpus_per_node > 0) {
            const int64_t nodes = job.gpus / job.gpus_per_node;
            require(job.gpus % job.gpus_per_node == 0 && nodes >= job.min_nodes &&
                        (job.max_nodes == 0 || nodes <= job.max_nodes),
                    "gpus_differ_from_nodes"_msg);
            job.min_nodes = job.max_nodes = nodes;
        }
        if (job.gpus > 0) {
            require(job.gpus >= job.min_nodes, "each_node_needs_gpu"_msg(job.min_nodes, job.gpus));
            job.max_nodes = std::min(job.max_nodes, job.gpus);
        }
    }

    void read_memory() {
        JobRequest& job = m_request;
        require(std::ranges::count(std::array{has("mem"), has("mem-per-cpu"), has("mem-per-gpu")}, true) <= 1,
                "one_memory_option"_msg);
        job.memory_per_cpu = size("mem-per-cpu");
        job.memory = job.memory_per_cpu == 0 ? std::exchange(job.memory_per_cpu, std::nullopt) : size("mem");
        job.memory_per_gpu = size("mem-per-gpu") > 0 ? size("mem-per-gpu") : std::nullopt;
        require(!job.memory_per_gpu || job.names_gpus(), "memory_per_gpu_needs_gpus"_msg);
        job.tmp_disk = size("tmp").value_or(0);
    }

    void read_times() {
        JobRequest& job = m_request;
        job.time = time("time");
        job.least_time = time("time-min");
        require(!job.time || job.least_time <= job.time, "least_time_too_long"_msg);
        const std::string begin = to_lower(text("begin"));
        const bool is_later = begin == "tomorrow" || (begin.starts_with("now+") && begin.size() > 4 &&
                                                      begin[4] > '0' && begin[4] <= '9');
        job.held_by = has("hold") ? "held_by_hold"_msg : is_later ? "held_by_begin"_msg(begin) : Message();
        if (has("array")) {
            const std::string tasks = text("array").substr(0, text("array").find('%'));
            const auto number = count_array_tasks(tasks);
            job.array_tasks = number > 0 ? number.value() : throw unreadable("array", "form_of_array"_msg);
            for (const std::string_view range : split_list(tasks)) {
                const auto last = parse_number<int64_t>(split(split(range, ":").front(), "-").back());
                job.last_array_index = std::max(job.last_array_index, last.value_or(0));
            }
        }
    }

    void note_unknown_options() {
        const JobRequest& job = m_request;
        const auto named = std::ssize(job.required_nodes);
        doubt_if(named > 0 && !has("nodes") && job.min_nodes > named, "nodelist_too_short"_msg);
        doubt_if(!job.constraint.counts().empty() && (job.gpus > 0 || named > 0), "counts_with_nodelist"_msg,
                 named > 0 || job.gpus < job.constraint.counted_nodes() ? UnknownOption::any
                                                                        : UnknownOption::narrows);
        doubt_if(has("gpus") && job.gpus_per_node > 0 && job.tasks_per_node == 0 && job.min_nodes > 1 &&
                     job.tasks > job.gpus,
                 "tasks_with_both_gpu_counts"_msg, UnknownOption::narrows_cores);
        doubt_if(job.cpus_per_gpu > 0 &&
                     (!job.names_gpus() || std::ranges::count(job.other_gres, "gpu", &Gres::name) > 0),
                 "cpus_per_gpu_with_types"_msg, UnknownOption::narrows_cores);
        for (const auto& [name, value] : m_options) {
            const SbatchOption* option = find_sbatch_option(name);
            const auto mentions = [&given = value](const char* word) {
                return to_lower(given).find(word) != std::string::npos;
            };
            if (option == nullptr || option->effect) {
                unknown(name, option == nullptr ? UnknownOption::any : option->effect.value());
            } else if ((name == "begin" && to_lower(value) != "now") ||
                       (name == "distribution" && mentions("plane"))) {
                unknown(name, UnknownOption::narrows);
            } else if (name == "gres-flags" && mentions("enforce-binding")) {
                unknown(name, UnknownOption::narrows_on_sockets);
            } else if (name == "mcs-label" || (name == "distribution" && mentions("arbitrary")) ||
                       (name == "gres-flags" && mentions("sharing")) ||
                       (name == "reservation" && mentions(","))) {
                unknown(name, UnknownOption::any);
            }
        }
    }

    const SbatchOptions& m_options;
    JobRequest m_request;
    bool m_has_gpus = false;
};

}  // namespace

JobRequest read_job_request(const SbatchOptions& options) {
    return RequestReader(options).read();
}

}  // namespace gpu_report
