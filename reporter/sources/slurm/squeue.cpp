#include "reporter/sources/slurm/squeue.h"

#include <algorithm>
#include <array>

#include "reporter/sources/slurm/fields.h"
#include "reporter/support/error.h"
#include "reporter/support/time_text.h"
#include "reporter/support/words.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

struct Field {
    std::string_view name;
    bool for_accounting_only;
    void (*read)(std::string_view text, Job& job);
};

// The parent comes first, and counts only if a position follows.
template <std::optional<Membership> JobInfo::*Member>
void read_parent(std::string_view text, Job& job) {
    if (const auto parent = parse_number<JobId>(text)) {
        job.info.*Member = Membership{*parent, 0};
    }
}

template <std::optional<Membership> JobInfo::*Member>
void read_position(std::string_view text, Job& job) {
    std::optional<Membership>& membership = job.info.*Member;
    if (const auto position = parse_number<uint32_t>(text); position && membership) {
        membership->position = *position;
    } else {
        membership.reset();
    }
}

template <std::string JobInfo::*Member>
void read_text(std::string_view text, Job& job) {
    job.info.*Member = unless_null(text);
}

template <std::optional<Time> Job::*Member>
void read_time(std::string_view text, Job& job) {
    job.*Member = parse_epoch(text);
}

using Text = std::string_view;

constexpr auto k_fields = std::to_array<Field>({
    {"JobID", false, [](Text text, Job& job) { job.info.id = parse_number<JobId>(text).value_or(0); }},
    {"ArrayJobID", false, read_parent<&JobInfo::array>},
    {"ArrayTaskID", false, read_position<&JobInfo::array>},
    {"HetJobID", false, read_parent<&JobInfo::het>},
    {"HetJobOffset", false, read_position<&JobInfo::het>},
    {"State", false, [](Text text, Job& job) { job.state = text; }},
    {"UserName", false, read_text<&JobInfo::user>},
    {"NodeList", false, [](Text text, Job& job) { job.nodes = unless_null(text); }},
    {"SubmitTime", false, read_time<&Job::submit>},
    {"StartTime", false, read_time<&Job::start>},
    {"EndTime", false, read_time<&Job::end>},
    {"tres-alloc", false,
     [](Text text, Job& job) { job.allocation = parse_tres(text).value_or(Allocation{}); }},
    {"Name", false, [](Text text, Job& job) { job.info.name = text; }},
    {"GroupName", true, read_text<&JobInfo::group>},
    {"Account", true, read_text<&JobInfo::account>},
    {"Partition", true, read_text<&JobInfo::partition>},
    {"QOS", true, read_text<&JobInfo::qos>},
    {"RestartCnt", true, [](Text text, Job& job) { job.info.restart = parse_number<uint32_t>(text); }},
    // squeue prints this time as if it were a duration, which gives "INVALID".
    {"ResizeTime", true, [](Text text, Job& job) { job.was_resized = !unless_null(text).empty(); }},
    {"TimeLimit", true, [](Text text, Job& job) { job.time_limit = parse_slurm_duration(text); }},
    {"TimeUsed", true, [](Text text, Job& job) { job.time_used = parse_slurm_duration(text).value_or(0); }},
});

std::vector<Field> fields_for(JobQuery query) {
    std::vector<Field> fields;
    std::ranges::copy_if(k_fields, std::back_inserter(fields), [&](const Field& field) {
        return query == JobQuery::accounting || !field.for_accounting_only;
    });
    return fields;
}

}  // namespace

SlurmRequest jobs_request(JobQuery query, const std::string& token) {
    // A width of 0 prints a field whole; the default cuts it at 20 characters.
    std::vector<std::string> format;
    for (const Field& field : fields_for(query)) {
        format.push_back(std::string(field.name) + ":0" + token);
    }
    const char* states = query == JobQuery::accounting ? "--states=all" : "--states=R,S,ST,CF,CG";
    return {
        "jobs",
        {"squeue", "--all", "--local", "--noheader", "--sort=i", states, "--Format=" + join(format, ",")}};
}

std::vector<Job> parse_jobs(std::string_view text, JobQuery query, const std::string& token,
                            const std::string& cluster) {
    const std::vector<Field> fields = fields_for(query);
    const std::vector<std::string_view> values = split(text, token);
    if (values.size() % fields.size() != 1 || !trim(values.back()).empty()) {
        throw SourceError("squeue printed something unexpected, beginning " + quote(text) +
                          "; check that the squeue on PATH is Slurm's own and not a wrapper");
    }
    std::vector<Job> jobs(values.size() / fields.size());
    auto value = values.begin();
    for (Job& job : jobs) {
        job.info.cluster = cluster;
        // The id follows the line break, and whatever else squeue prints between records.
        fields.front().read(value->substr(value->rfind('\n') + 1), job);
        for (auto field = fields.begin() + 1; ++value, field != fields.end(); ++field) {
            field->read(*value, job);
        }
    }
    std::ranges::sort(jobs, {}, [](const Job& job) { return job.info.id; });
    return jobs;
}

}  // namespace gpu_report
