#include "reporter/web/sync_service.h"

#include <chrono>
#include <thread>

#include "reporter/accounting/usage/usage.h"
#include "reporter/enforcer/budget_mail.h"
#include "reporter/enforcer/enforcer.h"
#include "reporter/hosts/host_list.h"
#include "reporter/hosts/queue_ledger.h"
#include "reporter/ledger/writers/sync.h"
#include "reporter/query/history.h"
#include "reporter/query/queue_recorder.h"
#include "reporter/util/subprocess.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

void add_totals(const Settings& settings, SyncService::Status& status) {
    const Time now = current_time();
    UsageRequest request;
    request.window = {0, now};
    request.keys = {UsageKey::cluster, UsageKey::user, UsageKey::account};
    read_history(QueryContext::unrestricted(settings), now, {},
                 [&](History& history, const UsageContext& context, Warnings& warnings) {
                     status.totals = find_usage(history, request, context, warnings).rows;
                     status.site = history.site();
                 });
}

void sync_with_slurm(const Settings& settings, Warnings& warnings) {
    const SyncOptions options{{}, settings.max_open_run, settings.slurm_timeout, retention_in(settings)};
    const SyncResult result = sync_ledger(settings.state_dir.value(), options, warnings);
    record_queue(settings, warnings);
    mail_about_budgets(settings, warnings);
    if (!result.database_problem.empty()) {
        throw SourceError(result.database_problem);
    }
}

// Its failure is no failure of sync.
void enforce_waste_policy(Settings settings, Warnings& warnings) {
    try {
        // A new exemption must not wait for a restart.
        settings.waste = load_settings({settings.config_flag, {}, {}}).waste;
        for (const WasteAction& action : enforce_round(settings, warnings)) {
            if (action.outcome == "done" || action.outcome == "dry_run") {
                log_note(action.describe(settings));
            }
        }
    } catch (const std::runtime_error& error) {
        warnings.push_back("waste_policy_failed"_msg(message_of(error)));
    }
}

}  // namespace

void SyncService::start_syncing() {
    if (!m_settings.state_dir) {
        log_warning("no_state_directory_so_no_history"_msg);
        return;
    }
    std::thread([this] {
        ProblemLog problems(verbatim("sync"));
        for (;; std::this_thread::sleep_for(std::chrono::seconds(m_settings.serve.sync_every))) {
            sync_once(problems);
        }
    }).detach();
}

void SyncService::sync_once(ProblemLog& problems) {
    const std::string& state_dir = m_settings.state_dir.value();
    Warnings warnings;
    // `ui` is one user's, and a site that has only servers has no Slurm to sync with.
    const bool has_slurm =
        !m_settings.serve.is_personal() && (m_settings.hosts.empty() || is_on_path("scontrol"));
    Status next = *status();
    Message failure;
    const auto succeeds = [&](const auto& work) {
        try {
            work();
            return true;
        } catch (const std::exception& error) {
            failure = failure.empty() ? message_of(error) : failure;
            return false;
        }
    };
    if (succeeds([&] { m_privacy.refreshed(); })) {
        // The watcher may know from slurmdbd what sync, with the controller down, would not learn.
        if (const SlurmPrivacy slurm = m_privacy.latest().slurm; has_slurm && slurm.hides_history()) {
            succeeds([&] { return StateDirectory(state_dir, slurm); });
        }
        succeeds([&] { record_queues(m_settings, load_hosts(m_settings), warnings); });
        if (has_slurm) {
            succeeds([&] { sync_with_slurm(m_settings, warnings); });
        }
        if (has_slurm && (m_settings.waste.is_on() || m_settings.waste.cancel_after)) {
            enforce_waste_policy(m_settings, warnings);
        }
        succeeds([&] {
            Status with_totals = next;
            add_totals(m_settings, with_totals);
            // The directory may have been mounted since the first look.
            m_privacy.refreshed();
            next = std::move(with_totals);
        });
    }
    problems.note(failure.empty() ? joined(warnings, "; ") : failure);
    next.sync_is_failing = !failure.empty();
    next.failed_syncs += failure.empty() ? 0 : 1;
    next.last_sync = failure.empty() ? std::time(nullptr) : next.last_sync;
    const std::lock_guard lock(m_status_mutex);
    m_status = std::make_shared<const Status>(std::move(next));
}

std::shared_ptr<const SyncService::Status> SyncService::status() const {
    const std::lock_guard lock(m_status_mutex);
    return m_status;
}

}  // namespace gpu_report
