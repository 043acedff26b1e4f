#include "spank/spool/record_enricher.h"

#include <pwd.h>

#include <algorithm>
#include <utility>

#include "spank/base/random_id.h"
#include "spank/child.h"
#include "spank/node/controller.h"
#include "spank/node/driver.h"
#include "spank/node/observation.h"
#include "spank/node/slurm_settings.h"
#include "spank/record/hostlist.h"
#include "spank/record/line.h"
#include "spank/record/state_directory.h"
#include "spank/spool/job_map.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;

constexpr auto k_lookup_limit = 4s;
constexpr auto k_driver_limit = 2s;
constexpr auto k_name_limit = 2s;
constexpr auto k_pause_after_failure = 5s;
constexpr auto k_on_disk = Durability::on_disk;

bool share_a_whole_gpu(const Record& a, const Record& b) {
    return a.node == b.node && std::ranges::any_of(a.gpus, [&](const HeldGpu& gpu) {
               const auto other = std::ranges::find(b.gpus, gpu.index, &HeldGpu::index);
               return other != b.gpus.end() && (gpu.share == 1.0 || other->share == 1.0);
           });
}

// A name can be found at one moment and not at the next. Older releases of the plugin recorded no uid.
bool has_same_user(const Record& a, const Record& b) {
    return a.job.uid && b.job.uid ? a.job.uid == b.job.uid : a.job.user == b.job.user;
}

// A restarted slurmd can run a job's prolog a second time.
bool is_same_run(const Record& a, const Record& b) {
    if (a.slurm && b.slurm) {
        return a.slurm->start == b.slurm->start;
    }
    return has_same_user(a, b) && a.job.restart == b.job.restart &&
           std::ranges::equal(a.gpus, b.gpus, {}, &HeldGpu::index, &HeldGpu::index);
}

Record devices_of(const Record& seen, const Layout& layout, const std::string& driver_dir) {
    Record devices;
    devices.id = random_id();
    devices.kind = RecordKind::devices;
    devices.time = seen.time;
    devices.job.cluster = seen.job.cluster;
    devices.node = seen.node;
    for (int index = 0; static_cast<size_t>(index) < layout.gpu_count() && index <= k_max_gpu_index;
         ++index) {
        devices.gpus.push_back({index, layout.type_of(index), {}, {}});
    }
    for (const HeldGpu& gpu : seen.gpus) {
        if (gpu.uuid.empty()) {
            continue;
        }
        const auto device = std::ranges::find(devices.gpus, gpu.index, &HeldGpu::index);
        (device == devices.gpus.end() ? devices.gpus.emplace_back(gpu) : *device).uuid = gpu.uuid;
    }
    identify_gpus(devices.gpus, layout, {driver_dir, slurm_plugin_dirs()});
    // The list must not depend on which job saw it.
    for (HeldGpu& gpu : devices.gpus) {
        if (gpu.bus_id.empty() && gpu.uuid.starts_with("MIG-")) {
            gpu.uuid.clear();
        }
    }
    return devices;
}

// An end repeats its start. The epilog's own restart count is not used: after a requeue it is the next run's.
Record end_of(const Record& start, Time time, std::string id) {
    Record end = start;
    end.id = std::move(id);
    end.kind = RecordKind::end;
    end.time = time;
    end.start = start.time;
    return end;
}

}  // namespace

void RecordEnricher::finish_observed(const WorkerSettings& settings, Time before) {
    for (const std::string& name : m_spool.observed().names()) {
        if (auto record = m_spool.observed().get(name); record && record->time < before) {
            const std::string node = record->node;
            if (record->kind == RecordKind::start) {
                finish_start(std::move(*record), settings);
            } else {
                finish_end(std::move(*record), settings);
            }
            m_spool.observed().remove(name);
            update_job_map(m_spool, node, settings.options);
        }
    }
}

void RecordEnricher::finish_start(Record start, const WorkerSettings& settings) {
    enrich(start, settings, !start.slurm && (is_first_node(start) || !start.complete));
    const std::string name = open_name(start.node, start.job.id);
    if (const auto earlier = m_spool.open().get(name)) {
        if (is_same_run(*earlier, start)) {
            return;
        }
        close_lost(*earlier, start.time);
    }
    close_displaced_by(start);
    publish(start);
    m_spool.open().put(name, start, k_on_disk);
}

void RecordEnricher::finish_end(Record end, const WorkerSettings& settings) {
    const std::string name = open_name(end.node, end.job.id);
    const bool is_told_nodes = !end.job_nodes.empty();
    const std::optional<SlurmView> requeue = std::exchange(end.slurm, {});
    if (const auto start = m_spool.open().get(name); start && has_same_user(*start, end)) {
        const Record epilog = std::exchange(end, end_of(*start, end.time, end.id));
        end.job_nodes = is_told_nodes ? epilog.job_nodes : start->job_nodes;
        // The controller has only the next run's times by now.
        if (requeue && end.slurm) {
            end.slurm->state = requeue->state;
            end.slurm->end = std::max(end.time, end.slurm->start);
            end.slurm->seen.reset();
        }
        end.job.uid = epilog.job.uid ? epilog.job.uid : start->job.uid;
        for (const HeldGpu& gpu : epilog.gpus) {
            if (!end.complete && std::ranges::find(end.gpus, gpu.index, &HeldGpu::index) == end.gpus.end()) {
                end.gpus.push_back(gpu);
            }
        }
        std::ranges::sort(end.gpus, {}, &HeldGpu::index);
    }
    enrich(end, settings, !is_told_nodes || is_first_node(end));
    // An epilog on a node that a shrinking job has released is told that node alone.
    if (!is_told_nodes && end.slurm && end.slurm->resized && !end.slurm->end && !end.slurm->nodes.empty() &&
        std::ranges::count(hosts_in(end.slurm->nodes), end.node) == 0) {
        end.job_nodes = end.node;
    }
    if (!end.start && !end.slurm) {
        end.job.restart.reset();
    }
    publish(end);
    m_spool.open().remove(name);
}

// The extern step notes every job, since only the controller knows which have GPUs. If it never told, the job
// is left to sync.
void RecordEnricher::publish(const Record& record) const {
    if (!record.gpus.empty() || (!record.complete && record.slurm)) {
        m_spool.ready().put(observed_name(record), record, k_on_disk);
    }
}

void RecordEnricher::enrich(Record& record, const WorkerSettings& settings, bool wants_lookup) {
    if (record.complete && record.gpus.empty()) {
        return;
    }
    Layout layout = Layout::read(settings.slurm_conf, record.node);
    const auto ask_controller = [&](const std::function<bool()>& ask) {
        if (settings.options.lookup && Clock::now() >= m_next_lookup && !ask()) {
            m_next_lookup = Clock::now() + k_pause_after_failure;
        }
    };
    if (wants_lookup) {
        ask_controller([&] { return look_up(record, layout, k_lookup_limit); });
    }
    name_user(record.job);
    if (record.gpus.empty() || (record.kind == RecordKind::end && record.start && record.complete)) {
        return;
    }
    if (layout.is_dynamic()) {
        ask_controller([&] {
            const auto registered = look_up_layout(record.node, layout, k_lookup_limit);
            layout = registered.value_or(layout);
            return registered.has_value();
        });
    }
    identify(record, layout, settings.options.driver_dir);
}

void RecordEnricher::name_user(JobInfo& job) {
    if (!lacks_user_name(job) || Clock::now() < m_next_name_lookup) {
        return;
    }
    const auto name = ask_child(k_name_limit, [&] {
        const passwd* account = getpwuid(job.uid.value());
        return account == nullptr ? "" : account->pw_name;
    });
    if (!name) {
        m_next_name_lookup = Clock::now() + k_pause_after_failure;
    } else if (!name->empty()) {
        job.user = *name;
    }
}

// Also records the node's whole list of devices when that is new, so that telemetry can be matched to idle
// GPUs too. It is repeated each month, since old months may be archived.
void RecordEnricher::identify(Record& record, const Layout& layout, const std::string& driver_dir) {
    if (Clock::now() < m_next_driver_read) {
        return;
    }
    // A child that a hanging driver holds cannot be killed, and one such is enough.
    Fd lock = m_spool.try_lock("driver.lock");
    if (!lock) {
        return;
    }
    const auto answer = ask_child(
        k_driver_limit, [&] { return to_line(devices_of(record, layout, driver_dir)); }, std::move(lock));
    const auto devices = parse_line(answer.value_or("")).record;
    if (!devices) {
        m_next_driver_read = Clock::now() + k_pause_after_failure;
        return;
    }
    for (HeldGpu& gpu : record.gpus) {
        const auto device = std::ranges::find(devices->gpus, gpu.index, &HeldGpu::index);
        if (device != devices->gpus.end() && !device->bus_id.empty()) {
            gpu.uuid = gpu.uuid.empty() ? device->uuid : gpu.uuid;
            gpu.bus_id = device->bus_id;
        }
    }
    const std::string name = file_name_for(record.node);
    const auto last = m_spool.devices().get(name);
    const bool is_known =
        last && ledger_month(last->time) == ledger_month(devices->time) &&
        std::ranges::equal(last->gpus, devices->gpus, [](const HeldGpu& known, const HeldGpu& now) {
            return known == now || (now.bus_id.empty() && known.type == now.type);
        });
    if (!is_known && devices->gpus.size() == layout.gpu_count() &&
        !std::ranges::all_of(devices->gpus, &std::string::empty, &HeldGpu::bus_id)) {
        m_spool.ready().put(observed_name(*devices), *devices, k_on_disk);
        m_spool.devices().put(name, *devices, k_on_disk);
    }
}

// A job whose GPU has gone to another job is over, though its epilog never came.
void RecordEnricher::close_displaced_by(const Record& start) const {
    for (const std::string& name : m_spool.open().names()) {
        if (const auto other = m_spool.open().get(name); other && share_a_whole_gpu(*other, start)) {
            close_lost(*other, start.time);
        }
    }
}

void RecordEnricher::close_those_before(Time boot) const {
    for (const std::string& name : m_spool.open().names()) {
        if (const auto start = m_spool.open().get(name); start && start->time < boot) {
            close_lost(*start, boot);
        }
    }
}

void RecordEnricher::close_lost(const Record& start, Time latest_end) const {
    Record end = end_of(start, latest_end, random_id());
    end.estimated = true;
    publish(end);
    m_spool.open().remove(open_name(start.node, start.job.id));
}

}  // namespace gpu_report::spank
