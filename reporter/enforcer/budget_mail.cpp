#include "reporter/enforcer/budget_mail.h"

#include <fmt/format.h>
#include <algorithm>
#include <chrono>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/enforcer/mails.h"
#include "reporter/ledger/store/bill_files.h"
#include "reporter/mail/mail.h"
#include "reporter/query/history.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/views/budgets_view.h"

namespace gpu_report {
namespace {

void tell_holder(const BudgetUse& budget, int threshold, const Settings& settings) {
    const Message subject = "mail_budget_used"_msg(budget.name, threshold, budget.period_name);
    const WordingScope for_the_table(default_wording());
    const std::string table = budget_table({budget}, {});
    std::vector<Message> lines{sentence(subject), {}};
    std::ranges::for_each(split(table, "\n"),
                          [&](std::string_view line) { lines.push_back(verbatim(line)); });
    lines.push_back("mail_committed_explained"_msg("title_committed"_msg));
    for (const Message& problem : budget.problems) {
        lines.push_back("mail_incomplete"_msg(problem));
    }
    if (budget.holder == Budget::Holder::user) {
        send_to_user({budget.name, subject, lines}, settings);
        return;
    }
    const auto addresses = settings.account_addresses.find(budget.name);
    if (addresses == settings.account_addresses.end() || addresses->second.empty()) {
        throw SourceError("account_has_no_address"_msg(budget.name));
    }
    CheckSettings::Email email = settings.check.email;
    email.to = addresses->second;
    send_mail(email, subject, lines);
}

void mail_due_budgets(const Settings& settings, Warnings& warnings) {
    const Time now = current_time();
    std::vector<BudgetUse> budgets;
    read_history(QueryContext::unrestricted(settings), now, {.with_tariff = true},
                 [&](History& history, const UsageContext& context, Warnings& unheard) {
                     budgets = find_budget_use(
                         history, [](const Budget&) { return true; }, now, false, context, unheard);
                 });
    const auto as_owner = [&](const auto& work) {
        const AsOwner owner(required_state_dir(settings));
        return work();
    };
    const BillDirectory directory = as_owner([&] { return BillDirectory(required_state_dir(settings)); });
    std::vector<std::string> sent = as_owner([&] { return directory.mails_sent(); });
    const auto save = [&] { as_owner([&] { directory.save_mails_sent(sent); }); };
    // A mailer that hangs must not hold up the next sync for long.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    for (const BudgetUse& budget : budgets) {
        const auto key_for = [&](int threshold) {
            return fmt::format("{} {} {} {} {} {}%",
                               budget.holder == Budget::Holder::user ? "user" : "account", budget.name,
                               budget.period_name, budget.limit, budget.unit(), threshold);
        };
        std::vector<int> passed = settings.budget_thresholds;
        std::erase_if(passed, [&](int threshold) {
            return budget.used <= 0 || budget.used * 100 < budget.limit * threshold ||
                   std::ranges::count(sent, key_for(threshold)) > 0;
        });
        if (passed.empty() || std::chrono::steady_clock::now() > deadline) {
            continue;
        }
        // It is noted before it is sent, so that a crash can lose it but never repeat it.
        std::ranges::transform(passed, std::back_inserter(sent), key_for);
        save();
        try {
            tell_holder(budget, passed.back(), settings);
        } catch (const SourceError& error) {
            sent.resize(sent.size() - passed.size());
            save();
            warnings.push_back("not_told_of_budget"_msg(budget.name, message_of(error)));
        }
    }
}

}  // namespace

void mail_about_budgets(const Settings& settings, Warnings& warnings) {
    try {
        if (!settings.budget_thresholds.empty() && !settings.budgets.empty()) {
            mail_due_budgets(settings, warnings);
        }
    } catch (const std::runtime_error& error) {
        warnings.push_back("budget_mail_failed"_msg(message_of(error)));
    }
}

}  // namespace gpu_report
