#include "reporter/sampler/job_cgroup.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string text_of(const std::string& path) {
    return read_file(path, 65536).value_or("");
}

// Of a file with a name and a number on each line.
std::optional<double> counter_in(const std::vector<std::string_view>& words, std::string_view name) {
    const auto found = std::ranges::find(words, name);
    return words.end() - found > 1 ? parse_number<double>(found[1]) : std::nullopt;
}

}  // namespace

JobCgroup::JobCgroup(JobId job, std::string node, std::string root)
    : m_job(job), m_node(std::move(node)), m_root(std::move(root)) {}

// A slurmd that can share its machine with others puts its node's name in.
std::string JobCgroup::own_among(const std::string& pattern) const {
    const std::vector<std::string> paths = matching_paths(m_root + "/sys/fs/cgroup/" + pattern);
    const auto named = std::ranges::find_if(paths, [&](const std::string& path) {
        return path.find("_" + m_node + "/") != std::string::npos ||
               path.find("/" + m_node + "_") != std::string::npos;
    });
    return named != paths.end() ? *named : paths.size() == 1 ? paths.front() : "";
}

void JobCgroup::find() {
    constexpr std::string_view k_scope = "*.slice/*slurmstepd.scope";
    m_cpu = m_memory = own_among(fmt::format("{}/job_{}", k_scope, m_job));
    if (m_cpu.empty()) {
        m_cpu = own_among(fmt::format("cpuacct/slurm*/uid_*/job_{}", m_job));
        m_memory = own_among(fmt::format("memory/slurm*/uid_*/job_{}", m_job));
    }
    if (!m_cpu.empty()) {
        return;
    }
    // From Slurm 26.05 it is named for the job's SLUID. Only the title of its slurmstepd tells the id.
    const std::string title = fmt::format("slurmstepd: [{}.", m_job);
    for (const std::string& list :
         matching_paths(fmt::format("{}/sys/fs/cgroup/{}/s*/step_*/slurm/cgroup.procs", m_root, k_scope))) {
        const std::string pids = text_of(list);
        if (std::ranges::any_of(split_words(pids), [&](std::string_view pid) {
                return text_of(fmt::format("{}/proc/{}/cmdline", m_root, pid)).starts_with(title);
            })) {
            m_cpu = m_memory = list.substr(0, list.rfind("/step_"));
            return;
        }
    }
}

std::optional<HostUse> JobCgroup::read(Time now) {
    if (m_cpu.empty() || m_memory.empty()) {
        find();
    }
    if (m_cpu.empty() || m_memory.empty()) {
        return std::nullopt;
    }
    const bool is_v2 = m_cpu == m_memory;
    const std::string cpu = text_of(m_cpu + (is_v2 ? "/cpu.stat" : "/cpuacct.usage"));
    const std::string memory = text_of(m_memory + "/memory.stat");
    const auto counters = split_words(memory);
    const auto used = is_v2 ? counter_in(split_words(cpu), "usage_usec") : parse_number<double>(trim(cpu));
    const auto bytes = counter_in(counters, is_v2 ? "anon" : "total_rss");
    if (!(used >= 0) || !(bytes >= 0)) {
        return m_last;
    }
    const double shared = counter_in(counters, is_v2 ? "shmem" : "total_shmem").value_or(0);
    HostUse use{now, std::round(used.value() / (is_v2 ? 1e5 : 1e8)) / 10,
                std::ceil((bytes.value() + shared) / (1 << 20))};
    use.peak_memory_mib = std::max(use.memory_mib, m_last ? m_last->peak_memory_mib : 0);
    if (m_last && now > m_last->time && use.cpu_seconds >= m_last->cpu_seconds) {
        use.busy_cpus = std::round(10 * (use.cpu_seconds - m_last->cpu_seconds) /
                                   static_cast<double>(now - m_last->time)) /
                        10;
    }
    return m_last = use;
}

}  // namespace gpu_report
