#include "reporter/reports/live_query.h"

#include <algorithm>
#include <utility>

#include "reporter/model/history.h"
#include "reporter/model/names.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

void keep_holders(Cluster& cluster, const std::function<bool(const JobInfo&)>& is_kept) {
    for (Node& node : cluster.nodes) {
        for (Gpu& gpu : node.gpus) {
            std::erase_if(gpu.holders, [&](size_t job) { return !is_kept(cluster.jobs[job].info); });
        }
    }
}

}  // namespace

NodeFilter node_filter(const Options& options) {
    return {options.list("type"), options.list("partition"), nodes_in(options)};
}

LimitQuery limits_for_accounts(const Options& options, LimitQuery otherwise) {
    return options.has("account") ? LimitQuery::of_everyone : otherwise;
}

std::string other_user_in(const ReportContext& context) {
    const auto users = context.options.list("user");
    if (users.size() + (context.options.has("me") ? 1 : 0) > 1) {
        throw InputError("name_only_one_user"_msg);
    }
    if (users.empty() || users.front() == context.user) {
        return {};
    }
    const auto name = find_user(users.front());
    return name ? *name : throw InputError("no_user_on_this_machine"_msg(quote(users.front())));
}

LiveQuery::LiveQuery(const ReportContext& context, const LiveNeeds& needs, const JobRequest& request,
                     Counts counts)
    : m_context(context) {
    const NodeFilter& filter = request.filter;
    reports.zone = context.zone;
    reports.idle_below_percent = context.settings.idle_below_percent;
    const PollResults poll = context.poll(needs, warnings);
    for (const PollResult& polled : poll) {
        take(polled,
             poll.size() > 1 || std::ranges::count(context.settings.hosts, polled.name, &SshHost::alias) > 0,
             needs);
    }
    if (m_clusters.empty()) {
        throw SourceError(joined(warnings, "; "));
    }

    std::vector<const Cluster*> clusters;
    for (const auto& cluster : m_clusters) {
        clusters.push_back(cluster.get());
        Scheduler& scheduler = m_schedulers.try_emplace(cluster.get(), *cluster, context.zone).first->second;
        FreeReport& report = reports.clusters.emplace_back(
            counts == Counts::nothing ? FreeReport{} : find_free(scheduler, request));
        report.cluster = cluster.get();
        if (counts != Counts::nothing && needs.lists_queue() && !cluster->is_host) {
            const Queue& queue = scheduler.queue();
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
    const auto warn = [&](const Message& text) {
        warnings.push_back(is_one_of_several ? about(polled.name, text) : text);
    };
    std::shared_ptr<const Cluster> cluster = polled.cluster;
    if (!cluster) {
        reports.unreachable.emplace_back(polled.name, polled.problem);
        warn(polled.problem);
        return;
    }
    const bool lacks_user = needs.limits == LimitQuery::of_caller && cluster->limits &&
                            m_context.user.empty() && needs.user.empty();
    if (m_context.shows_only_mine || lacks_user || !needs.user.empty() ||
        (needs.with_holders && picks_jobs(m_context.options))) {
        const auto copy = std::make_shared<Cluster>(*cluster);
        if (!needs.user.empty()) {
            copy->caller = {needs.user, groups_of(needs.user)};
        }
        if (lacks_user) {
            copy->limits.reset();
            warn("log_in_have_your_own"_msg);
        }
        m_own_copies.push_back(copy.get());
        cluster = copy;
    }
    if (cluster->is_stale) {
        warn(joined({"this_stale_data_from"_msg(format_local(cluster->time, m_context.zone)), polled.problem},
                    ": "));
    }
    std::ranges::for_each(polled.warnings, warn);
    if (needs.with_telemetry) {
        std::ranges::for_each(polled.telemetry_warnings, warn);
    }
    m_clusters.push_back(std::move(cluster));
}

void LiveQuery::apply_only_mine() {
    for (Cluster* cluster : m_context.shows_only_mine ? m_own_copies : std::vector<Cluster*>{}) {
        keep_holders(*cluster, [&](const JobInfo& job) { return job.user == cluster->caller.user; });
    }
}

void LiveQuery::keep_picked_holders() {
    for (Cluster* cluster : m_own_copies) {
        keep_holders(*cluster, job_filter(*cluster));
    }
}

std::function<bool(const JobInfo&)> LiveQuery::job_filter(const Cluster& cluster) const {
    const Options& options = m_context.options;
    return [&cluster, users = users_in(cluster), accounts = options.list("account"),
            qos = options.list("qos"), names = options.list("name")](const JobInfo& job) {
        return (users.empty() || std::ranges::count(users, job.user) > 0) && is_selected(qos, job.qos) &&
               is_job_name_selected(names, job.name) &&
               (is_selected(accounts, job.account) ||
                (cluster.limits && any_among(cluster.limits->lineage(job.account), accounts)));
    };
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
            user = name ? *name : throw InputError("there_no_user_on_this"_msg(quote(user)));
        }
    }
    const std::string& me = cluster.caller.user;
    if (m_context.shows_only_mine) {
        return {me};
    }
    if (m_context.options.has("me")) {
        users.push_back(me);
    }
    return distinct(std::move(users));
}

void LiveQuery::warn(const Message& text, const Cluster& cluster) {
    warnings.push_back(reports.is_of_several() ? about(cluster.name, text) : text);
}

void LiveQuery::warn_of_what_is_free() {
    for (const FreeReport& report : reports.clusters) {
        for (const Message& text : report.caveats.texts()) {
            warn("answer_may_be_wrong_for"_msg(text), *report.cluster);
        }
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
