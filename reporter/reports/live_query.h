#pragma once

#include <memory>
#include <vector>

#include "reporter/reports/report.h"
#include "reporter/views/cluster_view.h"

namespace gpu_report {

NodeFilter node_filter(const Options& options);

// Only the associations tell an account's sub-accounts.
LimitQuery limits_for_accounts(const Options& options, LimitQuery otherwise);

// From --user, for a question that is answered as that user would find things. Empty if it names no other
// than the viewer.
std::string other_user_in(const ReportContext& context);

// The chosen clusters as they are now, through the filters. Every live report begins with this.
class LiveQuery {
public:
    enum class Counts { nothing, free_gpus };

    // The request has the filters. Throws InputError for a name that no cluster has, and SourceError if no
    // cluster answers.
    LiveQuery(const ReportContext& context, const LiveNeeds& needs, const JobRequest& request, Counts counts);
    LiveQuery(const ReportContext& context, const LiveNeeds& needs, Counts counts = Counts::free_gpus)
        : LiveQuery(context, needs, {.filter = node_filter(context.options)}, counts) {}

    // Until this or answer() is called, the GPUs name all the holders that the viewer may see.
    void apply_only_mine();
    // The jobs stay, but the GPUs name only those that job_filter() picks.
    void keep_picked_holders();

    // From --me, --user and --only-mine; empty for everyone. Throws InputError for a user who is not known.
    std::vector<std::string> users_in(const Cluster& cluster) const;
    // By those users, and by --account with its sub-accounts, --qos and --name.
    std::function<bool(const JobInfo&)> job_filter(const Cluster& cluster) const;
    Scheduler& scheduler_of(const Cluster& cluster) { return m_schedulers.at(&cluster); }
    void warn(const Message& text, const Cluster& cluster);
    void warn_of_what_is_free();

    Answer answer(const Answer::Forms& forms);

    LiveReports reports;  // points into the clusters
    Warnings warnings;

private:
    void take(const PollResult& polled, bool is_one_of_several, const LiveNeeds& needs);

    const ReportContext& m_context;
    std::vector<std::shared_ptr<const Cluster>> m_clusters;
    std::vector<Cluster*> m_own_copies;  // whose holders may be taken off
    std::map<const Cluster*, Scheduler> m_schedulers;
};

}  // namespace gpu_report
