#include <fmt/format.h>
#include <algorithm>
#include <filesystem>

#include "reporter/accounting/bills/bill.h"
#include "reporter/cli/commands.h"
#include "reporter/config/slurm_files.h"
#include "reporter/ledger/store/bill_files.h"
#include "reporter/mail/mail.h"
#include "reporter/query/history.h"
#include "reporter/reports/bill/bill_view.h"
#include "reporter/reports/flags.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"

namespace gpu_report {
namespace {

// As a question, which a sidecar can answer too.
Bill ask_for_bill(Invocation& call) {
    Options options;
    for (const auto& [name, value] : call.options.entries()) {
        if (name == "period" || name == "account" || name == "cluster") {
            options.add(name, value);
        }
    }
    options.add("bill");
    options.add("json");
    const Answer answer = ask_question(options, call);
    call.warnings = answer.warnings;
    return answer.bill ? *answer.bill : throw SourceError("cannot_read_sidecars_bill"_msg);
}

std::string closing_text(const Bill& bill, bool is_dry_run) {
    const auto money = [&](std::optional<Cents> amount) {
        return std::string(trim(format_money(amount) + " " + bill.currency));
    };
    const size_t count = bill.statements.size();
    std::string text =
        whole_line(is_dry_run ? "would_close_period"_msg(bill.period, count, money(bill.total()))
                              : "closed_period"_msg(bill.period, count, money(bill.total())));
    for (const BillLine* line : bill.distinct_lines()) {
        if (!line->adjusts.empty()) {
            text += "  " + whole_line("closing_adjustment"_msg(line->account, line->item, money(line->amount),
                                                               line->note));
        }
    }
    return text;
}

void require_closable(const Bill& bill, const Options& options, const Warnings& warnings) {
    if (!bill.is_over) {
        throw InputError("period_not_over"_msg(bill.period, bill.to));
    }
    if (!bill.problems.empty() && !options.has("force")) {
        throw InputError("period_not_closed"_msg(bill.period, joined(bill.problems, ". Also, ")));
    }
    if (options.has("strict") && !warnings.empty()) {
        throw SourceError("period_not_closed_strict"_msg(bill.period, joined(warnings, "; ")));
    }
}

ExitCode close_period(Invocation& call) {
    call.allow_only(
        {"close", "period", "force", "dry-run", "json", "strict", "config", "state-dir", "timezone"},
        "close_fixes_all_accounts"_msg);
    if (!call.options.has("period")) {
        throw InputError("close_needs_period"_msg);
    }
    const Settings& settings = call.settings;
    const AsOwner owner(required_state_dir(settings));
    const bool is_dry_run = call.options.has("dry-run");
    const auto directory =
        is_dry_run ? std::nullopt : std::make_optional<BillDirectory>(required_state_dir(settings));
    const Time now = current_time();
    const TimeZone zone = zone_of_site(settings);
    const BillRequest request{
        window_in(call.options, now, zone), zone, {}, settings.bill_issuer, local_cluster_name()};
    Bill bill;
    std::vector<NewBasis> bases;
    // The bill and its basis must come from one reading of the ledger.
    const auto read = [&](History& history, const UsageContext& context, Warnings& warnings) {
        bill = find_bill(history, request, context, warnings);
        if (bill.closed.empty() && !is_dry_run && bill.is_over &&
            (bill.problems.empty() || call.options.has("force"))) {
            bases = find_bases(history, bill, context);
        }
    };
    call.warnings =
        read_history(QueryContext::unrestricted(settings), now, {.with_tariff = true}, read).warnings;
    if (!bill.closed.empty()) {
        return call.confirm("period_closed_already"_msg(bill.period, bill.closed.substr(0, 10)),
                            bill_json(bill));
    }
    require_closable(bill, call.options, call.warnings);
    bill.closed = format_iso(std::time(nullptr), zone);
    if (directory) {
        directory->add(bill, bases);
    }
    return call.print(
        {[&] { return closing_text(bill, is_dry_run); }, [&] { return bill_json(bill); }, nullptr});
}

std::string statement_file_name(const Bill& one, std::string_view ending) {
    return fmt::format("{}-{}.{}", file_name_for(one.statements.front().account), one.period, ending);
}

// Returns the file's path.
std::string write_statement(const Bill& one, const Invocation& call) {
    const Format format = format_in(call.options);
    std::string path = call.options.text("out").value() + "/" +
                       statement_file_name(one, format == Format::csv    ? "csv"
                                                : format == Format::json ? "json"
                                                                         : "html");
    if (!call.options.has("dry-run")) {
        replace_private_file(path, format == Format::csv    ? bill_csv(one)
                                   : format == Format::json ? bill_json(one).print() + "\n"
                                                            : bill_html(one));
    }
    return path;
}

void mail_statement(const Bill& one, const std::vector<std::string>& addresses, const Invocation& call) {
    const Statement& statement = one.statements.front();
    if (!statement.is_complete() && one.closed.empty() && !call.options.has("force")) {
        throw SourceError("statement_incomplete_for_mail"_msg);
    }
    if (call.options.has("dry-run")) {
        return;
    }
    CheckSettings::Email email = call.settings.check.email;
    email.to = addresses;
    const std::string text = bill_text(one, {});
    std::vector<Message> lines;
    for (const std::string_view line : split(text, "\n")) {
        lines.push_back(verbatim(line));
    }
    send_mail(email,
              one.closed.empty() ? "subject_draft_statement"_msg(statement.account, one.period)
                                 : "statement_title"_msg(statement.account, one.period),
              lines, HtmlAttachment{statement_file_name(one, "html"), bill_html(one)});
}

ExitCode deliver_statements(Invocation& call) {
    Bill one = ask_for_bill(call);
    const bool is_dry_run = call.options.has("dry-run");
    std::string text = one.statements.empty() ? whole_line("no_statement_for"_msg(one.period)) : "";
    Json list = Json::array();
    bool has_failed = false;
    for (Statement& statement : std::exchange(one.statements, {})) {
        const std::string account = statement.account;
        one.statements = {std::move(statement)};
        Json item = Json::object();
        item.set("account", account);
        if (call.options.has("out")) {
            const std::string path = write_statement(one, call);
            text += whole_line(is_dry_run ? "would_write_file"_msg(path) : "wrote_file"_msg(path));
            item.set("file", path);
        }
        const auto& addresses = call.settings.account_addresses[account];
        if (call.options.has("mail") && addresses.empty()) {
            call.warnings.push_back("statement_has_no_address"_msg(account));
        } else if (call.options.has("mail")) {
            try {
                mail_statement(one, addresses, call);
                const std::string to = join(addresses, ", ");
                text += whole_line(is_dry_run ? "would_mail_statement"_msg(account, to)
                                              : "mailed_statement"_msg(account, to));
                item.set("mailed_to", addresses);
            } catch (const SourceError& error) {
                call.warnings.push_back("statement_not_mailed"_msg(account, error.message()));
                has_failed = true;
            }
        }
        list.add(item);
    }
    const ExitCode code = call.print(
        {[&] { return text; },
         [&] { return std::move(Json::object().set("dry_run", is_dry_run).set("statements", list)); },
         [&] { return text; }, [&] { return text; }});
    return has_failed ? ExitCode::source_failed : code;
}

ExitCode run_bill(Invocation& call) {
    Options& options = call.options;
    for (const auto& [one, other] : {std::pair("json", "csv"), {"json", "html"}, {"csv", "html"}}) {
        options.refuse_both(one, other);
    }
    if (options.has("close")) {
        return close_period(call);
    }
    if (options.text("out") == "") {
        throw InputError("out_needs_directory"_msg);
    }
    if (options.has("out") || options.has("mail")) {
        return deliver_statements(call);
    }
    if (options.has("dry-run") || options.has("force")) {
        throw InputError("dry_run_needs_bill_action"_msg);
    }
    options.add("bill");
    return call.print(ask_question(options, call));
}

}  // namespace

Verb bill_verb() {
    return {"bill",
            with_document_flags({{"--close", Flag::on_off},
                                 {"--force", Flag::on_off},
                                 {"--out"},
                                 {"--mail", Flag::on_off},
                                 {"--dry-run", Flag::on_off}}),
            0, run_bill};
}

}  // namespace gpu_report
