#include "reporter/diagnosis/job_end.h"

#include <cmath>

#include "reporter/model/history.h"
#include "reporter/model/host_figures.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

Message signal_text(int number) {
    // As Linux numbers them on x86 and Arm.
    static const std::map<int, const char*> names{
        {1, "SIGHUP"},  {2, "SIGINT"},   {4, "SIGILL"},   {6, "SIGABRT"},  {7, "SIGBUS"},   {8, "SIGFPE"},
        {9, "SIGKILL"}, {10, "SIGUSR1"}, {11, "SIGSEGV"}, {12, "SIGUSR2"}, {13, "SIGPIPE"}, {15, "SIGTERM"}};
    const Message signal = "signal_number"_msg(number);
    return names.contains(number) ? "with_particulars"_msg(signal, names.at(number)) : signal;
}

Message exit_text(const Run& run) {
    const auto [code, signal] = run.exit.value_or(ExitStatus{});
    const int behind = signal_behind(run);
    if (signal != 0) {
        return behind != 0 ? "killed_by_signal"_msg(signal_text(behind)) : Message();
    }
    constexpr int k_not_found = 127;
    return code == 0             ? Message()
           : behind != 0         ? "exit_code_of_signal"_msg(code, signal_text(behind))
           : code == k_not_found ? "exit_code_of_no_command"_msg(code)
                                 : "exit_code_is"_msg(code);
}

Message running_text(const Run& run, const std::string& id, Time now) {
    const std::string length = format_duration(std::max<Seconds>(now - run.start.value_or(now), 0));
    if (run.state == "SUSPENDED") {
        return "job_is_suspended"_msg(id);
    }
    return run.ending == Ending::at_limit && run.end > now && run.time_limit < k_no_real_limit
               ? "job_runs_with_time_left"_msg(id, length, format_duration(run.end - now))
               : "job_runs"_msg(id, length);
}

Message sentence_of(const Run& run, const JobVerdict::End& end, Time now) {
    const std::string id = display_id(run.job);
    const Message after = run.start && run.ending == Ending::recorded
                              ? "after_time"_msg(format_duration(run.end - *run.start))
                              : "after_unknown_time"_msg;
    switch (end.cause) {
    case Cause::running:
        return running_text(run, id, now);
    case Cause::completed:
        return "job_completed"_msg(id, after);
    case Cause::time_limit:
        return run.state == "DEADLINE" ? "job_reached_deadline"_msg(id, after)
               : run.time_limit        ? "job_reached_limit"_msg(id, format_duration(*run.time_limit))
                                       : "job_ran_out_of_time"_msg(id, after);
    case Cause::host_memory:
        return end.is_inferred ? "job_probably_lacked_memory"_msg(id, after)
                               : "job_lacked_memory"_msg(id, after);
    case Cause::gpu_memory:
        return "job_probably_lacked_gpu_memory"_msg(id, after);
    case Cause::gpu_fault:
        return "job_probably_killed_by_fault"_msg(id, after);
    case Cause::node_failure:
        return "job_lost_node"_msg(id, after);
    case Cause::preempted:
        return "job_was_preempted"_msg(id, after);
    case Cause::cancelled:
        return "job_was_cancelled"_msg(id, after);
    case Cause::launch_failed:
        return end.is_inferred ? "job_probably_lacked_output_file"_msg(id) : "job_was_not_launched"_msg(id);
    case Cause::error:
        return joined({"job_failed"_msg(id, after), exit_text(run)}, ": ");
    case Cause::unknown:
        break;
    }
    return run.state == "REQUEUED"     ? "job_was_requeued"_msg(id, after)
           : run.state == "COMPLETING" ? "job_is_ending"_msg(id)
                                       : "job_end_unknown"_msg(id);
}

std::string mebibytes(double mib) {
    return with_commas(std::llround(mib));
}

void add_memory_evidence(const Run& run, JobVerdict::End& end) {
    const HostFigures host = host_figures_of(run);
    if (run.steps && run.steps->ran_out_of_memory && run.state != "OUT_OF_MEMORY") {
        end.evidence.emplace_back("step_ran_out_of_memory"_msg);
    }
    if (end.cause == Cause::host_memory && host.memory_mib) {
        // A last rise between two readings is not seen.
        end.evidence.push_back(
            host.peak_memory_mib
                ? "host_memory_reached"_msg(mebibytes(*host.peak_memory_mib), mebibytes(*host.memory_mib))
                : "host_memory_was"_msg(mebibytes(*host.memory_mib)));
    }
    if (const auto gpu = run.state == "FAILED" ? full_gpu_of(run) : std::nullopt) {
        const std::string peak = mebibytes(gpu->peak_mib);
        end.evidence.push_back(gpu->place.empty()
                                   ? "gpus_were_full"_msg(peak, mebibytes(gpu->total_mib))
                                   : "gpu_was_full"_msg(gpu->place, peak, mebibytes(gpu->total_mib)));
    }
}

}  // namespace

JobVerdict::End explain_end(const Run& run, const JobVerdict& verdict, const FaultHits& faults, Cause of_log,
                            const VerdictContext& context) {
    JobVerdict::End end{is_open(run.ending) && run.state.empty() ? Cause::unknown : own_cause_of(run)};
    const std::vector<FaultHit> hits = hits_of(run, faults, context.now);
    if (can_be_of_a_fault(end.cause) && std::ranges::any_of(hits, &FaultHit::can_have_killed)) {
        end.cause = Cause::gpu_fault;
    } else if (can_be_of_a_fault(end.cause) && of_log != Cause::unknown) {
        end.cause = of_log;
        end.evidence.emplace_back("log_points_to_it"_msg);
    }
    end.is_inferred = run.state == "FAILED" && end.cause != Cause::error && !run.launch_failed &&
                      !(end.cause == Cause::host_memory && run.steps && run.steps->ran_out_of_memory);
    end.sentence = sentence_of(run, end, context.now);
    for (const FaultHit& hit : hits) {
        end.evidence.push_back(describe(hit, context.zone));
        if (hit.can_have_killed() && !hit.episode->cleared) {
            end.sick_nodes.push_back(hit.episode->node);
        }
    }
    end.sick_nodes = distinct(std::move(end.sick_nodes));
    add_memory_evidence(run, end);
    for (const JobVerdict::Remark& finding : verdict.findings) {
        end.evidence.push_back(tells_of_end(finding) ? finding.text : Message());
    }
    end.evidence.push_back(run.state == "FAILED" && end.cause != Cause::error ? exit_text(run) : Message());
    std::erase_if(end.evidence, std::mem_fn(&Message::empty));
    return end;
}

}  // namespace gpu_report
