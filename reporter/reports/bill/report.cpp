#include "reporter/reports/report.h"
#include <algorithm>

#include "reporter/accounting/bills/bill.h"
#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/bill/bill_view.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/usage_filter.h"

namespace gpu_report {
namespace {

Answer answer_bill(const ReportContext& context) {
    const Settings& settings = context.settings;
    Options options = context.options;
    if (!options.has("period")) {
        options.add("period", "last-month");
    }
    const UsageFilter filter = usage_filter(context);
    const TimeZone zone = zone_of_site(settings);
    const BillRequest request{window_in(options, context.now, zone), zone, filter.accounts,
                              settings.bill_issuer};
    Bill bill;
    Answer result = context.read_history(
        {.filter = filter, .with_tariff = true, .is_total = !filter.accounts.empty()},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            bill = find_bill(history, request, usage, warnings);
            history.scan(RowSelection::nothing(), [](const RowBatch&) {});
            // A closed bill can have an account of which the ledger no longer knows.
            UsageFilter unused = filter;
            std::erase_if(unused.accounts, [&](const std::string& account) {
                const auto statement =
                    std::ranges::find(bill.statements, to_lower(account), &Statement::account);
                return statement != bill.statements.end() && !statement->lines.empty();
            });
            check_filter(unused, history, usage);
            if (!filter.clusters.empty() &&
                filter.clusters.size() < history.dictionary().values_of(&Labels::cluster).size()) {
                throw InputError("bill_covers_all_clusters_ledger"_msg);
            }
            if (usage.scope.user && filter.accounts.empty()) {
                warnings.emplace_back("jobs_private_here_so_you"_msg);
            }
        });
    const Format format = format_in(options);
    result.draw(format, {[&] { return bill_text(bill, context.style); }, [&] { return bill_json(bill); },
                         [&] { return bill_csv(bill); }, [&] { return bill_html(bill); }});
    if (format == Format::json) {
        result.bill = std::make_shared<const Bill>(std::move(bill));
    }
    return result;
}

}  // namespace

Report bill_report() {
    return {.title = "report_bill"_msg,
            .flags = report_flags(
                {}, {{"--bill", Flag::on_off}, {"--html", Flag::on_off}, {"--period"}, {"-A,--account"}}),
            .chosen_by = {"bill"},
            .routes = {{"bill", "bill"}},
            .answer = answer_bill};
}

}  // namespace gpu_report
