#include "reporter/slurm/squeue.h"

#include <algorithm>
#include <array>

#include "reporter/model/run.h"
#include "reporter/slurm/fields.h"
#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/time_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr unsigned bit_of(JobQuery query) {
    return 1U << static_cast<unsigned>(query);
}
constexpr unsigned k_accounting = bit_of(JobQuery::accounting);
// Snapshots keep the fields of planning in their order, so a change to those needs a new format there.
constexpr unsigned k_third_planning = bit_of(JobQuery::planning) | bit_of(JobQuery::recent);
constexpr unsigned k_planning = k_third_planning | bit_of(JobQuery::second_snapshot);
constexpr unsigned k_first_planning = k_planning | bit_of(JobQuery::first_snapshot);
constexpr unsigned k_demand = bit_of(JobQuery::queued) | bit_of(JobQuery::overview);
constexpr unsigned k_holding =
    bit_of(JobQuery::holders) | bit_of(JobQuery::overview) | k_first_planning | k_accounting;
constexpr unsigned k_always = k_holding | k_demand;

// A job, and what is needed only while its fields are read.
struct JobRow : Job {
    double task_count = 1;
};

struct Field {
    std::string_view name;
    unsigned queries;
    void (*read)(std::string_view text, JobRow& job);
};

// The parent comes first, and counts only if a position follows.
template <std::optional<Membership> JobInfo::*Member>
void read_parent(std::string_view text, JobRow& job) {
    if (const auto parent = parse_number<JobId>(text)) {
        job.info.*Member = Membership{*parent, 0};
    }
}

template <std::optional<Membership> JobInfo::*Member>
void read_position(std::string_view text, JobRow& job) {
    std::optional<Membership>& membership = job.info.*Member;
    if (const auto position = parse_number<uint32_t>(text); position && membership) {
        membership->position = *position;
    } else {
        membership.reset();
    }
}

template <std::string JobInfo::*Member>
void read_text(std::string_view text, JobRow& job) {
    job.info.*Member = unless_null(text);
}

template <std::optional<Time> Job::*Member>
void read_time(std::string_view text, JobRow& job) {
    job.*Member = parse_epoch(text);
}

using Text = std::string_view;

// "7", or for an array's waiting tasks "1-9:2,20%4".
void read_array_tasks(Text text, JobRow& job) {
    if (job.info.array && !text.empty() && is_digit(text.front()) && !parse_number<uint32_t>(text)) {
        const auto parts = split(text, "%");
        job.request.array = job.info.array->parent;
        job.request.task_ids = parts.front();
        job.request.tasks = count_array_tasks(text).value_or(1);
        job.request.most_tasks_running =
            parts.size() > 1 ? parse_number<uint32_t>(parts.back()) : std::nullopt;
    }
    read_position<&JobInfo::array>(text, job);
}

// Of several options, the one that asks for the most decides.
void want_gpus(Allocation wanted, double times, const char* option, JobRow& job) {
    ResourceRequest& request = job.request;
    ResourceRequest more;
    more.gpus = std::move(wanted.gpus);
    const double in_option = more.gpu_count();
    if (in_option > 0 && in_option * times >= request.gpu_count()) {
        request.gpus = std::move(more.gpus);
        for (GpuAmount& amount : request.gpus) {
            amount.count *= times;
        }
    }
    if (in_option > 0 && *option != 0) {
        request.gpu_option = request.gpu_option.empty() ? option : "several";
        request.gpus_in_option = static_cast<int64_t>(in_option);
    }
    request.shards = std::max(request.shards, wanted.shards * static_cast<int64_t>(times));
    job.gpus_wanted = request.gpu_count() * static_cast<double>(request.tasks);
}

void want_gpus(Text text, double times, const char* option, JobRow& job) {
    if (!unless_null(text).empty()) {
        want_gpus(allocation_of(parse_gres(text).value_or(std::vector<GresEntry>{})), times, option, job);
    }
}

void read_tres(Text text, JobRow& job) {
    job.tres = text;
    job.allocation = parse_tres(text).value_or(Allocation{});
    want_gpus(job.allocation, 1, "", job);
}

// The least, where Slurm prints a range.
uint32_t count_in(Text text) {
    return std::clamp(parse_number<uint32_t>(text.substr(0, text.find('-'))).value_or(1), 1U, 1U << 24U);
}

template <std::string ResourceRequest::*Member>
void read_request(std::string_view text, JobRow& job) {
    job.request.*Member = unless_null(text);
}

constexpr auto k_fields = std::to_array<Field>({
    {"JobID", k_always, [](Text text, JobRow& job) { job.info.id = parse_number<JobId>(text).value_or(0); }},
    {"ArrayJobID", k_always, read_parent<&JobInfo::array>},
    {"ArrayTaskID", k_always, read_array_tasks},
    {"HetJobID", k_holding, read_parent<&JobInfo::het>},
    {"HetJobOffset", k_holding, read_position<&JobInfo::het>},
    {"State", k_always, [](Text text, JobRow& job) { job.state = text; }},
    {"UserName", k_always, read_text<&JobInfo::user>},
    {"NodeList", k_holding, [](Text text, JobRow& job) { job.nodes = unless_null(text); }},
    {"SubmitTime", k_holding, read_time<&Job::submit>},
    {"StartTime", k_holding, read_time<&Job::start>},
    {"EndTime", k_first_planning | k_accounting | bit_of(JobQuery::overview), read_time<&Job::end>},
    {"tres-alloc", k_always, read_tres},
    {"Name", k_holding, [](Text text, JobRow& job) { job.info.name = text; }},
    {"Reason", k_first_planning | k_demand, [](Text text, JobRow& job) { job.reason = text; }},
    {"SchedNodes", k_first_planning, [](Text text, JobRow& job) { job.planned_nodes = unless_null(text); }},
    {"NumNodes", k_first_planning | k_demand,
     [](Text text, JobRow& job) { job.request.nodes = count_in(text); }},
    {"NumTasks", k_first_planning | k_demand,
     [](Text text, JobRow& job) { job.task_count = count_in(text); }},
    {"tres-per-job", k_first_planning | k_demand,
     [](Text text, JobRow& job) { want_gpus(text, 1, "TresPerJob", job); }},
    {"tres-per-node", k_first_planning | k_demand,
     [](Text text, JobRow& job) {
         want_gpus(text, static_cast<double>(job.request.nodes), "TresPerNode", job);
     }},
    {"tres-per-task", k_first_planning | k_demand,
     [](Text text, JobRow& job) { want_gpus(text, job.task_count, "TresPerTask", job); }},
    {"tres-per-socket", k_planning | k_demand,
     [](Text text, JobRow& job) {
         want_gpus(text, static_cast<double>(job.request.nodes), "TresPerSocket", job);
     }},
    {"Feature", k_planning | k_demand, read_request<&ResourceRequest::features>},
    {"ReqNodes", k_planning | k_demand, read_request<&ResourceRequest::required_nodes>},
    {"Dependency", k_planning, read_request<&ResourceRequest::dependency>},
    {"Licenses", k_planning, read_request<&ResourceRequest::licenses>},
    {"Reservation", k_planning | k_accounting,
     [](Text text, JobRow& job) { job.reservation = unless_null(text); }},
    {"OverSubscribe", k_planning, [](Text text, JobRow& job) { job.request.whole_nodes = text == "NO"; }},
    {"PriorityLong", k_planning,
     [](Text text, JobRow& job) { job.request.priority = parse_number<uint32_t>(text); }},
    {"UserID", k_accounting, [](Text text, JobRow& job) { job.info.uid = parse_number<uint32_t>(text); }},
    {"GroupName", k_accounting, read_text<&JobInfo::group>},
    {"Account", k_accounting | k_first_planning | k_demand, read_text<&JobInfo::account>},
    {"Partition", k_accounting | k_first_planning | k_demand, read_text<&JobInfo::partition>},
    {"QOS", k_accounting | k_first_planning | k_demand, read_text<&JobInfo::qos>},
    {"EligibleTime", k_accounting | k_planning, read_time<&Job::eligible>},
    {"RestartCnt", k_accounting,
     [](Text text, JobRow& job) { job.info.restart = parse_number<uint32_t>(text); }},
    // squeue prints this time as if it were a duration, which gives "INVALID".
    {"ResizeTime", k_accounting,
     [](Text text, JobRow& job) { job.was_resized = !unless_null(text).empty(); }},
    {"TimeLimit", k_accounting | k_planning | k_demand,
     [](Text text, JobRow& job) { job.time_limit = parse_slurm_duration(text); }},
    {"TimeUsed", k_accounting,
     [](Text text, JobRow& job) { job.time_used = parse_slurm_duration(text).value_or(0); }},
    {"exit_code", k_accounting | bit_of(JobQuery::recent),
     [](Text text, JobRow& job) { job.exit = parse_exit_status(text); }},
    // A release that lacks one of the next two complains, and prints it empty. Where there is the first,
    // OverSubscribe is NO for an ordinary job too.
    {"Exclusive", k_third_planning,
     [](Text text, JobRow& job) {
         job.request.whole_nodes = unless_null(text).empty() ? job.request.whole_nodes : text == "NODE" || text == "TOPO";
     }},
    {"ExcNodes", k_third_planning, read_request<&ResourceRequest::excluded_nodes>},
    {"MinTime", k_third_planning,
     [](Text text, JobRow& job) {
         const auto time = parse_slurm_duration(text);
         job.request.least_time = time > 0 ? time : std::nullopt;
     }},
});

std::vector<Field> fields_for(JobQuery query) {
    std::vector<Field> fields;
    std::ranges::copy_if(k_fields, std::back_inserter(fields),
                         [&](const Field& field) { return (field.queries & bit_of(query)) != 0; });
    return fields;
}

}  // namespace

SlurmRequest jobs_request(JobQuery query, const std::string& token, JobPart part) {
    // A width of 0 prints a field whole; the default cuts it at 20 characters.
    std::vector<std::string> format;
    for (const Field& field : fields_for(query)) {
        format.push_back(std::string(field.name) + ":0" + token);
    }
    // PD leaves out pending jobs with a flag, such as SPECIAL_EXIT, and each release has other flags.
    const char* states = query == JobQuery::holders || part == JobPart::running  ? "--states=R,S,ST,CF,CG"
                         : query == JobQuery::queued || part == JobPart::pending ? "--states=PD"
                         : query == JobQuery::overview                           ? "--states=R,S,ST,CF,CG,PD"
                                                                                 : "--states=all";
    return {
        "jobs",
        {"squeue", "--all", "--local", "--noheader", "--sort=i", states, "--Format=" + join(format, ",")}};
}

std::vector<Job> parse_jobs(std::string_view text, JobQuery query, const std::string& token,
                            const std::string& cluster) {
    const std::vector<Field> fields = fields_for(query);
    const std::vector<std::string_view> values = split(text, token);
    if (values.size() % fields.size() != 1 || !trim(values.back()).empty()) {
        throw SourceError("squeue_printed_unexpected"_msg(quote(text)));
    }
    std::vector<Job> jobs(values.size() / fields.size());
    auto value = values.begin();
    for (Job& finished : jobs) {
        JobRow job;
        job.info.cluster = cluster;
        // The id follows the line break, and whatever else squeue prints between records.
        fields.front().read(value->substr(value->rfind('\n') + 1), job);
        for (auto field = fields.begin() + 1; ++value, field != fields.end(); ++field) {
            field->read(*value, job);
        }
        finished = std::move(static_cast<Job&>(job));
    }
    if (query == JobQuery::planning) {
        std::erase_if(jobs, [](const Job& job) { return job.is_over(); });
    }
    const auto id_of = [](const Job& job) { return job.info.id; };
    if (!std::ranges::is_sorted(jobs, {}, id_of)) {
        std::ranges::sort(jobs, {}, id_of);
    }
    return jobs;
}

}  // namespace gpu_report
