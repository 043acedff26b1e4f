#include "reporter/scheduler/request/sbatch_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "reporter/model/run.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A name may have a letter after a slash. One that ends in = needs a value, and one that ends in ? may have
// one.
constexpr std::string_view k_modelled =
    "clusters/M= partition/p= account/A= qos/q= reservation= mcs-label= exclusive? nodes/N= gres= gpus/G= "
    "gpus-per-node= gpus-per-task= tres-per-task= ntasks/n= ntasks-per-node= ntasks-per-gpu= "
    "ntasks-per-core= "
    "cpus-per-task/c= cpus-per-gpu= mincpus= threads-per-core= hint= mem= mem-per-gpu= mem-per-cpu= tmp= "
    "time/t= "
    "time-min= constraint/C= nodelist/w= exclude/x= array/a= use-min-nodes hold/H begin/b= distribution/m= "
    "gres-flags=";
// The last few are those of the container plugin Pyxis.
constexpr std::string_view k_harmless =
    "acctg-freq= chdir/D= comment= container= container-id= container-type= cpu-freq= delay-boot= error/e= "
    "export= export-file= get-user-env? gpu-bind= gpu-freq= ignore-pbs input/i= job-name/J= "
    "kill-on-invalid-dep= "
    "mail-type= mail-user= mem-bind= mem-update= nice? no-kill/k? no-requeue oom-kill-step? open-mode= "
    "output/o= "
    "parsable prefer= priority= profile= propagate? quiet/Q requeue? signal= stepmgr tres-bind= verbose/v "
    "wait/W "
    "wait-all-nodes= wckey= container-image= container-mounts= container-name= container-workdir= "
    "container-env= "
    "container-mount-home no-container-mount-home container-remap-root no-container-remap-root "
    "container-writable";
constexpr auto k_not_modelled = std::to_array<std::pair<UnknownOption::Effect, std::string_view>>({
    {UnknownOption::narrows,
     "batch= bb= bbf= cluster-constraint= deadline= dependency/d= extra= licenses/L= network= power= reboot "
     "resources= resv-ports? thread-spec= nodefile/F="},
    {UnknownOption::narrows_cores,
     "cores-per-socket= ntasks-per-socket= sockets-per-node= extra-node-info/B="},
    {UnknownOption::narrows_several_nodes,
     "contiguous spread-job segment= consolidate-segments spread-segments"},
    {UnknownOption::narrows_on_switches, "switches="},
    {UnknownOption::widens_if_shared, "oversubscribe/s"},
    {UnknownOption::any,
     "core-spec/S= gid= uid= gpus-per-socket= overcommit/O test-only wrap= help/h usage version/V"},
});

// Of two variables for one option, the later wins.
constexpr std::string_view k_variables =
    "SLURM_CLUSTERS=clusters SLURM_HINT=hint SLURM_HOSTFILE=nodefile SBATCH_ACCOUNT SBATCH_ARRAY_INX=array "
    "SBATCH_BATCH SBATCH_BURST_BUFFER=bb SBATCH_CLUSTER_CONSTRAINT SBATCH_CLUSTERS "
    "SBATCH_CONSOLIDATE_SEGMENTS "
    "SBATCH_CONSTRAINT SBATCH_CORE_SPEC SBATCH_CPUS_PER_GPU SBATCH_DISTRIBUTION SBATCH_EXCLUSIVE SBATCH_GRES "
    "SBATCH_GRES_FLAGS SBATCH_GPUS SBATCH_GPUS_PER_NODE SBATCH_GPUS_PER_SOCKET SBATCH_GPUS_PER_TASK "
    "SBATCH_HINT "
    "SBATCH_MEM_PER_CPU SBATCH_MEM_PER_GPU SBATCH_MEM_PER_NODE=mem SBATCH_NETWORK SBATCH_OVERCOMMIT "
    "SBATCH_PARTITION SBATCH_POWER SBATCH_QOS SBATCH_REQ_SWITCH=switches SBATCH_RESERVATION "
    "SBATCH_SEGMENT_SIZE=segment SBATCH_SPREAD_JOB SBATCH_SPREAD_SEGMENTS SBATCH_THREAD_SPEC "
    "SBATCH_THREADS_PER_CORE SBATCH_TIMELIMIT=time SBATCH_TRES_PER_TASK SBATCH_USE_MIN_NODES";

const std::vector<SbatchOption>& all_sbatch_options() {
    static const std::vector<SbatchOption> all = [] {
        std::vector<SbatchOption> options;
        const auto add = [&](std::string_view words, bool is_harmless,
                             std::optional<UnknownOption::Effect> effect) {
            using enum SbatchOption::Argument;
            for (const std::string_view word : split_words(words)) {
                const size_t slash = word.find('/');
                options.push_back({word.substr(0, word.find_first_of("/=?")),
                                   slash == std::string_view::npos ? '\0' : word[slash + 1],
                                   word.ends_with('=')   ? required
                                   : word.ends_with('?') ? optional
                                                         : none,
                                   is_harmless, effect});
            }
        };
        add(k_modelled, false, std::nullopt);
        add(k_harmless, true, std::nullopt);
        for (const auto& [effect, words] : k_not_modelled) {
            add(words, false, effect);
        }
        return options;
    }();
    return all;
}

}  // namespace

const SbatchOption* find_sbatch_option(std::string_view name) {
    name = name == "cluster" ? "clusters" : name == "tasks-per-node" ? "ntasks-per-node" : name;
    const auto found = std::ranges::find(all_sbatch_options(), name, &SbatchOption::name);
    return found == all_sbatch_options().end() ? nullptr : &*found;
}

const SbatchOption* find_sbatch_option(char letter) {
    const auto found = std::ranges::find(all_sbatch_options(), letter, &SbatchOption::letter);
    return found == all_sbatch_options().end() || letter == 0 ? nullptr : &*found;
}

std::vector<const SbatchOption*> sbatch_options_from(std::string_view start) {
    if (const SbatchOption* whole = find_sbatch_option(start)) {
        return {whole};
    }
    std::vector<const SbatchOption*> found;
    for (const SbatchOption& option : all_sbatch_options()) {
        if (option.name.starts_with(start)) {
            found.push_back(&option);
        }
    }
    if (found.empty() && std::string_view("tasks-per-node").starts_with(start) && start.size() > 1) {
        found.push_back(find_sbatch_option("ntasks-per-node"));
    }
    return found;
}

void add_sbatch_variables(const std::function<std::string(const char*)>& variable, SbatchOptions& options) {
    // A script's own way to ask for memory wins over a variable's other way.
    const bool names_memory =
        options.contains("mem") || options.contains("mem-per-cpu") || options.contains("mem-per-gpu");
    for (const std::string_view entry : split_words(k_variables)) {
        const auto parts = split(entry, "=");
        std::string name =
            parts.size() > 1 ? std::string(parts.back()) : to_lower(entry.substr(entry.find('_') + 1));
        std::ranges::replace(name, '_', '-');
        std::string value = variable(std::string(parts.front()).c_str());
        if (!value.empty() && !(name.starts_with("mem") && names_memory && !options.contains(name))) {
            options[name] = value == "exclusive" ? "" : std::move(value);
        }
    }
}

std::vector<std::string> sbatch_words(const SbatchOptions& options) {
    std::vector<std::pair<const SbatchOption*, std::string>> ranked;
    for (const auto& [name, value] : options) {
        ranked.emplace_back(find_sbatch_option(name),
                            (name.starts_with('#') ? "" : "--") + name + (value.empty() ? "" : "=" + value));
    }
    std::ranges::sort(ranked);
    std::vector<std::string> words;
    std::ranges::transform(ranked, std::back_inserter(words), [](const auto& entry) { return entry.second; });
    return words;
}

std::string slurm_duration(Seconds time) {
    const std::string clock =
        fmt::format("{:02}:{:02}:{:02}", time % k_day / k_hour, time % k_hour / k_minute, time % k_minute);
    return time >= k_day ? fmt::format("{}-{}", time / k_day, clock) : clock;
}

std::string slurm_size(int64_t mib) {
    return mib % 1024 == 0 && mib > 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib);
}

}  // namespace gpu_report
