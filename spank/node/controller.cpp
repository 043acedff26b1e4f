#include "spank/node/controller.h"

#include <slurm/slurm.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "spank/base/text.h"
#include "spank/child.h"
#include "spank/node/observation.h"
#include "spank/record/hostlist.h"
#include "spank/record/job_state.h"
#include "spank/record/line.h"

namespace gpu_report::spank {
namespace {

std::string text_of(const char* text) {
    return text == nullptr ? "" : text;
}

JobInfo info_of(const slurm_job_info_t& job) {
    JobInfo info;
    info.uid = job.user_id;
    info.name = text_of(job.name);
    info.account = text_of(job.account);
    info.partition = text_of(job.partition);
    info.qos = text_of(job.qos);
    if (job.array_job_id != 0 && job.array_task_id != NO_VAL) {
        info.array = {job.array_job_id, job.array_task_id};
    }
    if (job.het_job_id != 0) {
        info.het = {job.het_job_id, job.het_job_offset};
    }
    return info;
}

// After a requeue the controller describes the next run, and after a cold start perhaps another job.
bool describes_this_run(const slurm_job_info_t& job, const Record& record) {
    if ((job.job_state & JOB_STATE_BASE) == JOB_PENDING || (job.job_state & JOB_REQUEUE) != 0 ||
        job.start_time == 0 || job.start_time > record.time + k_clock_tolerance) {
        return false;
    }
    if (record.slurm) {
        return record.slurm->start == job.start_time;
    }
    return record.job.restart.value_or(job.restart_cnt) == job.restart_cnt;
}

// sacct does not tell this apart from a requeue that the user asked for.
bool launch_has_failed(const slurm_job_info_t& job, const Record& record) {
    if (describes_this_run(job, record)) {
        return job.state_reason == FAIL_LAUNCH;
    }
    return text_of(job.state_desc).starts_with("launch failed") && record.job.restart &&
           job.restart_cnt == *record.job.restart + 1;
}

// Empty if those were only the nodes of the step that set off the prolog.
std::string nodes_told_to_hook(const slurm_job_info_t& job, const Record& record) {
    const std::string tres = text_of(job.tres_alloc_str);
    const std::string count = "node=" + std::to_string(hosts_in(record.job_nodes).size());
    return std::ranges::count(split_list(tres), count) > 0 ? record.job_nodes : "";
}

SlurmView view_of(const slurm_job_info_t& job, const Record& record) {
    SlurmView view;
    view.start = job.start_time;
    view.set_queue_times(job.submit_time, job.eligible_time);
    if (job.resize_time > job.start_time) {
        view.resized = job.resize_time;
    }
    const uint32_t state = job.job_state & JOB_STATE_BASE;
    view.state = state < k_base_job_states ? k_job_states.at(state).name : "";
    if (state > JOB_SUSPENDED) {
        view.end = job.end_time;
        view.exit = ExitStatus::of_wait_status(job.exit_code);
    } else {
        view.seen = std::max<Time>(std::time(nullptr), view.start);
    }
    if (job.suspend_time != 0 && state != JOB_SUSPENDED && view.end) {
        // pre_sus_time is the time run up to the last suspension, and suspend_time that of the resumption.
        view.suspended = std::max<Seconds>(job.suspend_time - job.start_time - job.pre_sus_time, 0);
    }
    // While a job completes, its nodes and num_cpus count down. The TRES string does not.
    view.nodes = (job.job_state & JOB_COMPLETING) != 0 ? nodes_told_to_hook(job, record) : text_of(job.nodes);
    const Allocation tres = parse_tres(text_of(job.tres_alloc_str)).value_or(Allocation{});
    view.cpus = tres.cpus;
    view.memory_mib = tres.memory_mib;
    view.billing = tres.billing_as_slurm_told();
    const Allocation total =
        allocation_of(parse_gres(text_of(job.gres_total)).value_or(std::vector<GresEntry>{}));
    view.gpus = total.gpus;
    view.shards = total.shards;
    if (job.time_limit != INFINITE && job.time_limit != NO_VAL) {
        view.time_limit = Seconds{job.time_limit} * 60;
    }
    return view;
}

void prepare_slurm_library() {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
    // These releases no longer load their plugins on first use, and a hook's process has loaded none.
    slurm_init(nullptr);
#endif
}

// Empty if the controller does not tell.
std::string registered_gres(const std::string& node) {
    node_info_msg_t* reply = nullptr;
    std::string name = node;
    return slurm_load_node_single(&reply, name.data(), SHOW_ALL) == SLURM_SUCCESS && reply->record_count == 1
               ? text_of(reply->node_array[0].gres)
               : "";
}

void take_exact_gpus(const slurm_job_info_t& job, const Layout& layout, Record& record) {
    const auto nodes = hosts_in(text_of(job.nodes));
    const auto node = std::ranges::find(nodes, record.node);
    if (node == nodes.end() || nodes.size() != job.gres_detail_cnt) {
        return;
    }
    auto exact = held_gpus(text_of(job.gres_detail_str[node - nodes.begin()]),
                           [&](int index) { return layout.units_of(index); });
    if (!exact) {
        return;
    }
    // What the hook was told is always part of the truth.
    for (const HeldGpu& told : record.gpus) {
        const auto same = std::ranges::find(*exact, told.index, &HeldGpu::index);
        if (same == exact->end()) {
            return;
        }
        same->uuid = told.uuid;
    }
    for (HeldGpu& gpu : *exact) {
        gpu.type = gpu.type.empty() ? layout.type_of(gpu.index) : gpu.type;
    }
    record.complete = std::ranges::all_of(*exact, [](const HeldGpu& gpu) { return gpu.share.has_value(); });
    record.gpus = std::move(*exact);
}

void take_run(const slurm_job_info_t& job, const Layout& layout, Record& record) {
    const SlurmView& view = record.slurm.emplace(view_of(job, record));
    if (record.kind == RecordKind::start && record.job_nodes.empty()) {
        // The extern step is told neither.
        record.job_nodes = view.nodes;
        record.job.restart = job.restart_cnt;
    }
    if (record.complete) {
        return;
    }
    if (record.gpus.empty() && view.gpus.empty() && view.shards == 0) {
        record.complete = true;
    } else if (layout.is_dynamic() && view.shards > 0) {
        take_exact_gpus(job, layout.with_gres(registered_gres(record.node)), record);
    } else {
        take_exact_gpus(job, layout, record);
    }
}

// Empty unless the run was requeued and its epilogs are not done.
std::string cause_of_requeue(const slurm_job_info_t& job, const Record& end) {
    if (job.job_id != end.job.id || (job.job_state & JOB_STATE_BASE) != JOB_PENDING ||
        (job.job_state & JOB_COMPLETING) == 0) {
        return {};
    }
    // With other nodes, one of those may have failed.
    const bool is_alone = nodes_told_to_hook(job, end) == end.node;
    return job.preempt_time != 0 ? "PREEMPTED" : is_alone ? "REQUEUED" : "";
}

int load_job(job_info_msg_t** reply, JobId id) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
    const slurm_step_id_t job{.sluid = 0, .job_id = id, .step_het_comp = NO_VAL, .step_id = NO_VAL};
#else
    const JobId job = id;
#endif
    return slurm_load_job(reply, job, SHOW_DETAIL | SHOW_ALL);
}

// Runs in a child that exits at once, so the reply is never freed.
std::string ask(Record record, const Layout& layout) {
    prepare_slurm_library();
    job_info_msg_t* reply = nullptr;
    if (load_job(&reply, record.job.id) != SLURM_SUCCESS) {
        return errno == ESLURM_INVALID_JOB_ID ? to_line(record) : "";
    }
    // An array's own id brings all of its tasks.
    for (uint32_t i = 0; i < reply->record_count; ++i) {
        const slurm_job_info_t& job = reply->job_array[i];
        if (job.job_id != record.job.id || record.job.uid.value_or(job.user_id) != job.user_id) {
            continue;
        }
        fill_blanks(record.job, info_of(job));
        if (const std::string user = text_of(job.user_name);
            lacks_user_name(record.job) && !user.empty() && user != "nobody") {
            record.job.user = user;
        }
        record.launch_failed = record.kind == RecordKind::end && launch_has_failed(job, record);
        if (describes_this_run(job, record)) {
            take_run(job, layout, record);
        }
    }
    return to_line(record);
}

}  // namespace

bool look_up(Record& record, const Layout& layout, std::chrono::milliseconds limit) {
    const auto answer = ask_child(limit, [&] { return ask(record, layout); });
    auto enriched = parse_line(answer.value_or("")).record;
    if (enriched) {
        record = std::move(*enriched);
    }
    return enriched.has_value();
}

std::string look_up_requeue(const Record& end, std::chrono::milliseconds limit) {
    const auto ask_for_cause = [&] {
        prepare_slurm_library();
        job_info_msg_t* reply = nullptr;
        std::string cause;
        const uint32_t jobs = load_job(&reply, end.job.id) == SLURM_SUCCESS ? reply->record_count : 0;
        for (uint32_t i = 0; i < jobs && cause.empty(); ++i) {
            cause = cause_of_requeue(reply->job_array[i], end);
        }
        return cause;
    };
    return ask_child(limit, ask_for_cause).value_or("");
}

std::optional<Layout> look_up_layout(const std::string& node, const Layout& configured,
                                     std::chrono::milliseconds limit) {
    const auto gres = ask_child(limit, [&] {
        prepare_slurm_library();
        return registered_gres(node);
    });
    return gres ? std::optional(configured.with_gres(*gres)) : std::nullopt;
}

}  // namespace gpu_report::spank
