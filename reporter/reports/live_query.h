#pragma once

#include <memory>
#include <vector>

#include "reporter/reports/report.h"
#include "reporter/views/cluster_view.h"

namespace gpu_report {

NodeFilter node_filter(const Options& options);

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

    // From --me, --user and --only-mine; empty for everyone. Throws InputError for a user who is not known.
    std::vector<std::string> users_in(const Cluster& cluster) const;
    Scheduler& scheduler_of(const Cluster& cluster) { return m_schedulers.at(&cluster); }
    void warn(const std::string& text, const Cluster& cluster);
    void warn_of_what_is_free();

    Answer answer(const Answer::Forms& forms);

    LiveReports reports;  // points into the clusters
    Warnings warnings;

private:
    void take(const PollResult& polled, bool is_one_of_several, const LiveNeeds& needs);

    const ReportContext& m_context;
    std::vector<std::shared_ptr<const Cluster>> m_clusters;
    std::vector<Cluster*> m_own_copies;
    std::map<const Cluster*, Scheduler> m_schedulers;
};

}  // namespace gpu_report
