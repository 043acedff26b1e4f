#include "reporter/query/closed_bills.h"

#include <algorithm>

#include "reporter/accounting/bills/adjustments.h"
#include "reporter/ledger/store/bill_files.h"
#include "reporter/ledger/store/record_digests.h"

namespace gpu_report {

const std::vector<ClosedPeriod>& ClosedBills::periods() {
    return m_periods ? *m_periods : m_periods.emplace(list_closed_periods(required_state_dir(m_settings)));
}

std::vector<Bill> ClosedBills::bills(const std::function<bool(const Bill&)>& needs_statements) {
    std::vector<Bill> found;
    for (const ClosedPeriod& period : periods()) {
        Bill& bill = found.emplace_back(
            period.read_whole_bill && needs_statements(period.bill) ? period.read_whole_bill() : period.bill);
        std::erase_if(bill.statements, [&](const Statement& statement) { return !shows(statement.account); });
        if (m_scope.user) {
            bill.problems.clear();
            for (const Statement& statement : bill.statements) {
                std::ranges::copy(statement.problems, std::back_inserter(bill.problems));
            }
            bill.problems = distinct(std::move(bill.problems));
        }
    }
    return found;
}

// From the whole ledger, since a job that is hidden must not be taken for one that has changed.
const Adjustments& ClosedBills::adjustments(UsageContext context, Warnings& warnings) {
    if (m_adjustments) {
        return *m_adjustments;
    }
    context.site = [&]() -> const Site& { return m_ledger.site(); };
    context.record_digests = [&](std::vector<JobId> ids) {
        return read_record_digests(m_ledger, std::move(ids));
    };
    Warnings of_all_accounts;
    Adjustments& found = m_adjustments.emplace(find_adjustments(
        m_ledger, periods(), zone_of_site(m_settings), context, m_scope.user ? of_all_accounts : warnings));
    if (m_scope.user) {
        found.bases.clear();
        std::erase_if(found.lines, [&](const BillLine& line) {
            return !shows(line.account) && std::ranges::none_of(line.parents, [&](const std::string& parent) {
                return shows(parent);
            });
        });
    }
    return found;
}

}  // namespace gpu_report
