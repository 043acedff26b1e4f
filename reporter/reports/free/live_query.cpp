#include "reporter/reports/free/live_query.h"

#include <algorithm>
#include <utility>

#include "reporter/model/history.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {

NodeFilter node_filter(const Options& options) {
    return {options.list("type"), options.list("partition"), nodes_in(options)};
}

LiveQuery::LiveQuery(const ReportContext& context, const LiveNeeds& needs, const NodeFilter& filter)
    : m_context(context) {
    reports.zone = context.zone;
    reports.idle_below_percent = context.settings.idle_below_percent;
    const PollResults poll = context.poll(needs, warnings);
    for (const PollResult& polled : poll) {
        take(polled,
             poll.size() > 1 || std::ranges::count(context.settings.hosts, polled.name, &SshHost::alias) > 0,
             needs);
    }
    if (m_clusters.empty()) {
        throw SourceError(join(warnings, "; "));
    }

    std::vector<const Cluster*> clusters;
    for (const auto& cluster : m_clusters) {
        clusters.push_back(cluster.get());
        FreeReport& report = reports.clusters.emplace_back(find_free(*cluster, filter));
        if (needs.lists_queue() && !cluster->is_host) {
            const Queue& queue = m_queues.try_emplace(cluster.get(), *cluster).first->second;
            report.queued = count_queued(queue, job_selector(queue, filter));
        }
    }
    // A cluster that did not answer may have what the others lack.
    if (reports.unreachable.empty()) {
        check_filter(filter, clusters);
    }
    std::ranges::stable_sort(reports.clusters, {}, [](const FreeReport& report) {
        return std::pair(report.cluster->is_stale, -report.counts.free);
    });
}

void LiveQuery::take(const PollResult& polled, bool is_one_of_several, const LiveNeeds& needs) {
    const auto warn = [&](const std::string& text) {
        warnings.push_back(is_one_of_several ? polled.name + ": " + text : text);
    };
    std::shared_ptr<const Cluster> cluster = polled.cluster;
    if (!cluster) {
        reports.unreachable.emplace_back(polled.name, polled.problem);
        warn(polled.problem);
        return;
    }
    const bool lacks_user =
        needs.limits == LimitQuery::of_caller && cluster->limits && m_context.user.empty();
    if (m_context.shows_only_mine || lacks_user) {
        const auto copy = std::make_shared<Cluster>(*cluster);
        if (lacks_user) {
            copy->limits.reset();
            warn("log in to have your own accounts and limits checked");
        }
        m_own_copies.push_back(copy.get());
        cluster = copy;
    }
    if (cluster->is_stale) {
        warn("this is stale data, from " + format_local(cluster->time, m_context.zone) +
             (polled.problem.empty() ? "" : ": " + polled.problem));
    }
    std::ranges::for_each(polled.warnings, warn);
    if (needs.with_telemetry) {
        std::ranges::for_each(polled.telemetry_warnings, warn);
    }
    m_clusters.push_back(std::move(cluster));
}

// The jobs stay, but no GPU names another user's.
void LiveQuery::apply_only_mine() {
    if (!m_context.shows_only_mine) {
        return;
    }
    for (Cluster* cluster : std::exchange(m_own_copies, {})) {
        for (Node& node : cluster->nodes) {
            for (Gpu& gpu : node.gpus) {
                std::erase_if(gpu.holders, [&](size_t job) {
                    return cluster->jobs[job].info.user != cluster->caller.user;
                });
            }
        }
    }
}

std::vector<std::string> LiveQuery::users_in(const Cluster& cluster) const {
    std::vector<std::string> users = m_context.options.list("user");
    for (std::string& user : users) {
        const auto knows = [&](const std::shared_ptr<const Cluster>& one) {
            return one->caller.user == user ||
                   std::ranges::any_of(one->jobs, [&](const Job& job) { return job.info.user == user; }) ||
                   (one->limits &&
                    std::ranges::count(one->limits->associations, user, &Association::user) > 0);
        };
        if (std::ranges::none_of(m_clusters, knows)) {
            const auto name = find_user(user);
            user = name ? *name
                        : throw InputError("there is no user " + quote(user) +
                                           " on this machine or in Slurm; check the name");
        }
    }
    const std::string& me = cluster.caller.user;
    if (m_context.shows_only_mine &&
        std::ranges::any_of(users, [&](const std::string& user) { return user != me; })) {
        throw AccessError("only your own jobs are shown here (--only-mine, or only_mine in the config)");
    }
    if (m_context.options.has("me") && me.empty()) {
        throw AccessError("--me needs you to be logged in");
    }
    if (m_context.options.has("me") || m_context.shows_only_mine) {
        users.push_back(me);
    }
    return distinct(std::move(users));
}

void LiveQuery::warn_of(const Caveats& caveats, const Cluster& cluster) {
    for (const std::string& text : caveats.warnings()) {
        warnings.push_back(reports.is_of_several() ? cluster.name + ": " + text : text);
    }
}

void LiveQuery::warn_of_what_is_free() {
    for (const FreeReport& report : reports.clusters) {
        warn_of(report.caveats, *report.cluster);
    }
}

Answer LiveQuery::answer(const Answer::Forms& forms) {
    apply_only_mine();
    Answer result{{}, warnings};
    result.draw(format_in(m_context.options), forms);
    for (const auto& cluster : m_clusters) {
        result.as_of = std::min(result.as_of.value_or(k_max_time), cluster->time);
    }
    return result;
}

}  // namespace gpu_report
