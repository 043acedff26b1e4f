#pragma once

#include <optional>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/config/settings.h"
#include "reporter/ledger/store/ledger.h"

namespace gpu_report {

// What one viewer may see of the closed periods. It is read on first use.
class ClosedBills {
public:
    ClosedBills(Ledger& ledger, const Settings& settings, const AccessScope& scope)
        : m_ledger(ledger), m_settings(settings), m_scope(scope) {}

    std::vector<Bill> bills(const std::function<bool(const Bill&)>& needs_statements);
    const Adjustments& adjustments(UsageContext context, Warnings& warnings);

private:
    bool shows(const std::string& account) const {
        return m_scope.has_all_of_account(m_ledger.site(), account);
    }
    const std::vector<ClosedPeriod>& periods();

    Ledger& m_ledger;
    const Settings& m_settings;
    const AccessScope& m_scope;
    std::optional<std::vector<ClosedPeriod>> m_periods;
    std::optional<Adjustments> m_adjustments;
};

}  // namespace gpu_report
