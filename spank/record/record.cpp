#include "spank/record/record.h"

#include <algorithm>

namespace gpu_report {

std::optional<ExitStatus> ExitStatus::of_wait_status(uint32_t status) {
    const auto signal = static_cast<int>(status & 0x7FU);
    return status >= 0xFFFF'FFFE
               ? std::nullopt
               : std::optional(ExitStatus{signal != 0 ? 0 : static_cast<int>(status >> 8U & 0xFFU), signal});
}

void StepUse::include(const StepUse& other) {
    for (const auto figure : {&StepUse::cpu_seconds, &StepUse::peak_memory_mib,
                              &StepUse::peak_gpu_utilisation, &StepUse::peak_gpu_memory_mib}) {
        this->*figure = std::max(this->*figure, other.*figure);
    }
    ran_out_of_memory = ran_out_of_memory || other.ran_out_of_memory;
}

void StepUse::add(const StepUse& other) {
    const auto before = cpu_seconds;
    include(other);
    cpu_seconds = before && other.cpu_seconds ? *before + *other.cpu_seconds : cpu_seconds;
}

void SlurmView::set_queue_times(std::optional<Time> submitted, std::optional<Time> became_eligible) {
    submit = submitted > 0 && submitted <= start ? submitted : std::nullopt;
    eligible =
        became_eligible > 0 && became_eligible <= start ? std::max(became_eligible, submit) : std::nullopt;
}

Time earliest_time_in(const Record& record) {
    return record.slurm ? record.slurm->start : record.start.value_or(record.time);
}

Time latest_time_in(const Record& record) {
    const auto& view = record.slurm;
    return record.kind == RecordKind::run && view ? view->end.value_or(view->seen.value_or(view->start))
                                                  : record.time;
}

void fill_blanks(JobInfo& job, const JobInfo& other) {
    for (const auto text : {&JobInfo::user, &JobInfo::group, &JobInfo::account, &JobInfo::partition,
                            &JobInfo::qos, &JobInfo::name}) {
        if ((job.*text).empty()) {
            job.*text = other.*text;
        }
    }
    job.uid = job.uid ? job.uid : other.uid;
    job.array = job.array ? job.array : other.array;
    job.het = job.het ? job.het : other.het;
    job.restart = job.restart ? job.restart : other.restart;
}

}  // namespace gpu_report
