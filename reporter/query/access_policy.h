// Who may see what. This is the only place that decides it, for every report, route and format.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reporter/config/settings.h"
#include "reporter/model/access_scope.h"
#include "reporter/model/cluster.h"
#include "reporter/reports/report.h"

namespace gpu_report {

struct Viewer {
    std::string user;  // empty for someone who has not logged in
    bool is_admin = false;
    // The process's own user, from whom Slurm and file modes already hide what they must.
    bool is_self = false;
    bool is_vouched_for = false;  // by a peer, which may have visitors who are not logged in

    static Viewer self(const Settings& settings);
};

using AccountsLed = std::optional<std::vector<std::string>>;

// Every function that refuses throws AccessError.
class AccessPolicy {
public:
    // `accounts_led` are those that the viewer coordinates, if that is known.
    AccessPolicy(const Settings& settings, Viewer viewer, SitePrivacy site = {},
                 AccountsLed accounts_led = std::vector<std::string>{});

    const Viewer& viewer() const { return m_viewer; }

    // With the viewer as its caller.
    std::shared_ptr<const Cluster> visible_part(std::shared_ptr<const Cluster> cluster) const;
    bool hides_part_of(const Cluster& cluster) const;
    // Whether GPUs name no other user's job, because the site asks that of all but its admins.
    bool shows_only_mine() const;
    // For whoever draws the reports themselves: another sidecar, or Prometheus.
    Cluster exported_part(const std::shared_ptr<const Cluster>& cluster) const;

    // Refuses what only the cluster as a whole would tell, and no report does.
    void check_export(const Cluster& cluster) const;

    bool history_is_private() const;
    // For a peer whose own history is private. It can only take away.
    void narrow_to(const std::string& user);
    // Nothing for a visitor who may see no job at all.
    std::optional<AccessScope> history_scope() const;
    AccessScope required_history_scope() const;
    // Refuses a --me or --user that the viewer may not give.
    void check_people(const Report& report, const Options& options, bool only_mine) const;
    // Of a cluster as visible_part() gives it.
    void check(const LiveNeeds& needs, const Cluster& cluster) const;
    // Refuses a report that would pass off a part as the whole. Else it warns of what is left out.
    void check(const HistoryNeeds& needs, const UsageContext& context, Warnings& warnings) const;

private:
    bool sees_everything() const { return m_viewer.is_self || m_viewer.is_admin; }
    bool hides_live_jobs(const Cluster& cluster) const;
    bool hides_live_usage(const Cluster& cluster) const;
    bool hides_associations(const Cluster& cluster) const;
    // The consequence, after why the history is private.
    Message since_history_is_private(const Message& consequence) const;

    const Settings& m_settings;
    Viewer m_viewer;
    SitePrivacy m_site;
    std::vector<std::string> m_accounts_led;
    bool m_knows_accounts_led;
    std::optional<std::string> m_only_user;
};

}  // namespace gpu_report
