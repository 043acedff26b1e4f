#include "reporter/query/scoped_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

namespace gpu_report {
namespace {

constexpr const char* k_private_node = "(private)";

// Several nodes stay several, so that their GPUs still add up.
void hide_nodes(Run& run) {
    std::map<std::string, size_t> numbers;
    for (const Holding& holding : run.holdings) {
        numbers.try_emplace(holding.node, numbers.size() + 1);
    }
    for (Holding& holding : run.holdings) {
        holding.node = numbers.size() == 1 ? k_private_node
                                           : fmt::format("{}{}", k_private_node, numbers.at(holding.node));
        for (HeldGpu& gpu : holding.devices) {
            gpu.uuid.clear();
            gpu.bus_id.clear();
        }
    }
}

}  // namespace

ScopedHistory::ScopedHistory(History& whole, AccessScope scope) : m_whole(whole), m_scope(std::move(scope)) {
    take_new_labels();
}

bool ScopedHistory::shows(const std::string& cluster, const std::string& user, const std::string& account) {
    // Only a coordinator's scope is worth reading the site for.
    return m_scope.accounts.empty() ? m_scope.has_all_of_user(user)
                                    : m_scope.has_job(m_whole.site(), cluster, user, account);
}

void ScopedHistory::take_new_labels() {
    const Dictionary& whole = m_whole.dictionary();
    while (m_visible.size() < whole.labels().size()) {
        const Labels& labels = whole.labels()[m_visible.size()];
        const std::string& user = whole.name(labels.user);
        if (!shows(whole.name(labels.cluster), user, whole.name(labels.account))) {
            m_visible.emplace_back();
            continue;
        }
        m_visible.emplace_back(Visible{m_dictionary.add(labels, whole), m_scope.has_nodes_of(user)});
    }
}

void ScopedHistory::scan(const RowSelection& selection, const RowSink& sink) {
    RowSelection narrower = selection;
    narrower.largest_runs.reset();
    if (m_scope.user && m_scope.accounts.empty()) {
        narrower.wants_user = [&](const std::string& user) { return m_scope.has_all_of_user(user); };
    }
    std::vector<UsageRow> kept;
    std::vector<NameId> nodes;
    m_whole.scan(narrower, [&](const RowBatch& rows) {
        take_new_labels();
        nodes.resize(m_whole.dictionary().names().size());
        kept.clear();
        uint16_t begins_job = 0;
        for (const UsageRow& row : rows) {
            begins_job |= row.flags & UsageRow::first_of_job;
            if (const std::optional<Visible>& visible = m_visible[row.labels]) {
                if (visible->names_nodes && nodes[row.node] == 0) {
                    nodes[row.node] = m_dictionary.add(m_whole.dictionary().name(row.node));
                }
                UsageRow& copy = kept.emplace_back(row);
                copy.flags |= std::exchange(begins_job, 0);
                copy.labels = visible->labels;
                copy.node = visible->names_nodes ? nodes[row.node] : 0;
            }
        }
        sink({kept, rows.columns});
    });
    take_new_labels();
}

void ScopedHistory::read_runs(std::span<const JobId> ids, const RunSink& sink) {
    m_whole.read_runs(ids, [&](std::vector<Run>& runs) {
        std::erase_if(runs,
                      [&](const Run& run) { return !shows(run.job.cluster, run.job.user, run.job.account); });
        for (Run& run : runs) {
            if (!m_scope.has_nodes_of(run.job.user)) {
                hide_nodes(run);
            }
        }
        sink(runs);
    });
}

// A coordinator sees the accounts that are below theirs today, and reports count those that were at the time.
std::vector<Gap> ScopedHistory::gaps() const {
    std::vector<Gap> found = m_whole.gaps();
    if (m_scope.accounts.empty() || m_whole.site().moves().empty()) {
        return found;
    }
    const Site& site = m_whole.site();
    std::map<std::string, Time> hidden_until;
    for (const Record& record : site.account_history()) {
        const auto was_led = [&](Time time) {
            return std::ranges::any_of(m_scope.accounts, [&](const std::string& led) {
                return site.is_within(record.job.cluster, record.job.account, led, time);
            });
        };
        if (was_led(record.time - 1) && !was_led(k_max_time)) {
            Time& until = hidden_until[record.job.cluster];
            until = std::max(until, record.time);
        }
    }
    for (const auto& [cluster, until] : hidden_until) {
        found.push_back({Gap::Kind::hidden, cluster, {0, until}});
    }
    return found;
}

const Site& ScopedHistory::site() {
    const std::lock_guard lock(m_site_mutex);
    if (!m_site) {
        const Site& whole = m_whole.site();
        Site& part = m_site.emplace(whole);
        part.hide_accounts(
            [&](const std::string& account) { return !m_scope.has_all_of_account(whole, account); });
        if (m_scope.nodes_of) {
            part.hide_nodes();
        }
    }
    return *m_site;
}

}  // namespace gpu_report
