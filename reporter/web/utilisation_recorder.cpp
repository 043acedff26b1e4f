#include "reporter/web/utilisation_recorder.h"

#include <ctime>

#include "reporter/ledger/store/live_files.h"
#include "reporter/util/accounts.h"
#include "spank/record/line.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

// Past this, measurements that cannot be written are dropped, and their time counts as unmeasured.
constexpr size_t k_max_unwritten_bytes = 16 << 20;

}  // namespace

UtilisationRecorder::UtilisationRecorder(const Settings& settings)
    : m_settings(settings),
      m_sampler(settings.serve.poll_every, settings.exporter_lag, settings.idle_below_percent,
                settings.zone) {}

void UtilisationRecorder::observe(const Cluster& cluster) {
    if (m_settings.state_dir) {
        const std::lock_guard lock(m_mutex);
        m_cluster = cluster.name;
        record(m_sampler.take(cluster), std::chrono::seconds(2));
        publish_unwritten();
    }
}

void UtilisationRecorder::publish_unwritten() {
    const std::vector<Record> records = m_sampler.unwritten();
    if (m_is_failing || (!std::exchange(m_has_published, !records.empty()) && records.empty())) {
        return;
    }
    try {
        TimedTask<bool>(
            [directory = m_settings.state_dir.value(), cluster = m_cluster,
             text = live_file_text({std::time(nullptr)}, records)] {
                write_live_file(StateDirectory(directory), cluster, k_sidecars_live_file, text);
                return true;
            },
            std::chrono::seconds(2), m_settings.state_dir_breakers.of("publish utilisation"))
            .get();
    } catch (const std::runtime_error& error) {
        m_problems.note(message_of(error));
    }
}

void UtilisationRecorder::finish() {
    const std::lock_guard lock(m_mutex);
    record(m_sampler.finish(), std::chrono::seconds(10));
}

void UtilisationRecorder::await_write() {
    if (m_write) {
        m_unwritten.erase(0, m_write->get());
        m_write.reset();
    }
}

void UtilisationRecorder::record(const std::vector<Record>& records, std::chrono::seconds wait) {
    for (const Record& measure : records) {
        m_unwritten += m_unwritten.size() < k_max_unwritten_bytes ? to_line(measure) + "\n" : "";
    }
    Message problem;
    try {
        await_write();
        if (!m_unwritten.empty()) {
            m_write.emplace(
                [directory = m_settings.state_dir.value(), cluster = m_cluster, lines = m_unwritten] {
                    append_to_ledger(StateDirectory(directory), cluster, "serve@" + host_name(), lines,
                                     std::time(nullptr));
                    return lines.size();
                },
                wait, m_settings.state_dir_breakers.of("record utilisation"));
            await_write();
        }
    } catch (const TaskTimeout& error) {
        // It may yet finish, and a file has one writer at a time.
        problem = message_of(error);
    } catch (const std::runtime_error& error) {
        problem = message_of(error);
        m_write.reset();
    }
    m_problems.note(problem);
    m_is_failing = !problem.empty();
}

}  // namespace gpu_report
