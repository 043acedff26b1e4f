#include "reporter/ledger/writers/forget_files.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "reporter/ledger/store/bill_files.h"
#include "reporter/ledger/store/live_files.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

// Each function returns whether it changed its argument.
class NameRemover {
public:
    NameRemover(const Forgotten& forgotten, const Forgotten::Person& person)
        : m_forgotten(forgotten), m_person(person) {}

    // The name may be someone else's afterwards.
    bool covers(Time time) const { return time <= m_person.at; }

    bool from_user(std::string& name) const {
        const bool is_named = m_person.names.contains(m_forgotten.hash(name));
        name = is_named ? m_person.pseudonym : name;
        return is_named;
    }

    bool from_account(std::string& name) const { return m_person.owns_account && from_user(name); }

    // A word may hold the signs that names do, and may stand before one.
    bool from_text(std::string& text) const {
        const auto is_of_word = [](char c) {
            return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.' ||
                   static_cast<unsigned char>(c) > 127;
        };
        std::string mended;
        for (auto at = text.begin(); at != text.end();) {
            auto end = std::find_if_not(at, text.end(), is_of_word);
            end = end - at > 1 && *(end - 1) == '.' ? end - 1 : std::max(end, at + 1);
            std::string word(at, end);
            if (std::string lower = to_lower(word); !from_user(word) && from_user(lower)) {
                word = lower;
            }
            mended += word;
            at = end;
        }
        return std::exchange(text, mended) != mended;
    }

    bool from_bill(Bill& bill) const {
        if (!covers(bill.window.from)) {
            return false;
        }
        const std::string before = stored_bill_json(bill).print();
        for (Statement& statement : bill.statements) {
            from_account(statement.account);
            from_account(statement.parent);
            std::ranges::for_each(statement.users, [&](BillShare& user) { from_user(user.name); });
            for (BillLine& line : statement.lines) {
                from_accounts(line.account, line.parents);
                // Its ids hold the name too, so only the English is kept.
                if (std::string item = line.item.english(); line.kind == "credit" && from_text(item)) {
                    line.item = verbatim(item);
                }
            }
        }
        return stored_bill_json(bill).print() != before;
    }

    bool from_prices(PriceList& prices) const {
        return std::ranges::count_if(prices.credits,
                                     [&](Credit& credit) { return from_account(credit.account); }) > 0;
    }

    bool from_basis(BillBasis& basis) const {
        const auto lines = std::ranges::count_if(
            basis.lines, [&](BillBasis::Line& line) { return from_accounts(line.account, line.parents); });
        const auto accounts =
            std::ranges::count_if(basis.accounts, [&](Record& record) { return m_forgotten.mask(record); });
        return from_prices(basis.prices) || lines + accounts > 0;
    }

    // "user alice 2026-Q4 ..." or "account alice ..."
    bool from_mail_key(std::string& key) const {
        const auto parts = split(key, " ");
        std::vector<std::string> words(parts.begin(), parts.end());
        const bool is_named =
            words.size() > 1 && (words[0] == "user" ? from_user(words[1]) : from_account(words[1]));
        key = join(words, " ");
        return is_named;
    }

    // Of the waste policy's log, or of its list of mails.
    bool from_waste_line(std::string& line) const {
        JsonTree tree = parse_json(line);
        if (!tree) {
            return from_text(line);
        }
        const auto time = parse_timestamp(text_in(tree.get(), "time"), {});
        bool has_changed = false;
        const auto mend = [&](const cJSON* item, bool is_free_text) {
            std::string text = cJSON_IsString(item) != 0 ? item->valuestring : "";
            if (is_free_text ? from_text(text) : from_user(text)) {
                has_changed = cJSON_SetValuestring(const_cast<cJSON*>(item), text.c_str()) != nullptr;
            }
        };
        if (!time || covers(time->earlier)) {
            mend(cJSON_GetObjectItemCaseSensitive(tree.get(), "user"), false);
            mend(cJSON_GetObjectItemCaseSensitive(tree.get(), "error"), true);
            std::ranges::for_each(items_in(tree.get(), "mailed_about_week"),
                                  [&](const cJSON* user) { mend(user, false); });
        }
        line = has_changed ? Json(tree).print() : line;
        return has_changed;
    }

private:
    bool from_accounts(std::string& account, std::vector<std::string>& parents) const {
        const auto changed =
            std::ranges::count_if(parents, [&](std::string& parent) { return from_account(parent); });
        return from_account(account) || changed > 0;
    }

    const Forgotten& m_forgotten;
    const Forgotten::Person& m_person;
};

void edit_lines(const StateDirectory& directory, const std::string& name,
                const std::function<bool(std::string&)>& edit) {
    constexpr size_t k_largest_file = size_t{4} << 30U;
    const std::string path = directory.path() + "/" + name;
    const auto text = read_file(directory.fd(), name, k_largest_file);
    if (!text) {
        return errno == ENOENT ? void() : throw_errno("read", path);
    }
    const auto parts = split(*text, "\n");
    if (std::vector<std::string> lines(parts.begin(), parts.end()); std::ranges::count_if(lines, edit) > 0) {
        directory.replace_file(name, join(lines, "\n"));
    }
}

void for_each_cluster(const StateDirectory& state, const std::string& name,
                      const std::function<void(const StateDirectory&)>& use) {
    for (const std::string& cluster : names_in_directory(state.path() + "/" + name)) {
        if (info_of(state.path() + "/" + name + "/" + cluster).value_or(FileInfo{}).is_directory) {
            use(state.enter(name).enter(cluster));
        }
    }
}

void forget_in_bills(const std::string& state_dir, const NameRemover& remover) {
    const BillDirectory bills(state_dir);
    bills.edit({std::bind_front(&NameRemover::from_bill, &remover),
                std::bind_front(&NameRemover::from_basis, &remover),
                std::bind_front(&NameRemover::from_prices, &remover)});
    if (std::vector<std::string> keys = bills.mails_sent();
        std::ranges::count_if(keys, std::bind_front(&NameRemover::from_mail_key, &remover)) > 0) {
        bills.save_mails_sent(keys);
    }
}

}  // namespace

std::set<std::string> users_in_closed_bills(const std::string& state_dir,
                                            const std::set<std::string>& accounts) {
    std::set<std::string> users;
    for (const ClosedPeriod& period : read_closed_periods(state_dir)) {
        for (const Statement& statement : period.bill.statements) {
            if (accounts.empty() || accounts.contains(statement.account)) {
                std::ranges::transform(statement.users, std::inserter(users, users.end()), &BillShare::name);
            }
        }
    }
    return users;
}

void forget_in_files(const StateDirectory& state, const Forgotten& forgotten) {
    for (const Forgotten::Person& person : forgotten.people) {
        if (person.is_finished) {
            continue;
        }
        const NameRemover remover(forgotten, person);
        if (path_exists(state.path() + "/bills")) {
            forget_in_bills(state.path(), remover);
        }
        for_each_cluster(state, "waste", [&](const StateDirectory& directory) {
            const Fd lock = directory.open_lock("lock");
            lock_file(lock.get(), true);
            // A log that was rotated in place is among them.
            for (const std::string& name : names_in_directory(directory.path())) {
                if (name.find(".json") != std::string::npos) {
                    edit_lines(directory, name, std::bind_front(&NameRemover::from_waste_line, &remover));
                }
            }
        });
    }
    const auto from_record = [&](std::string& line) {
        auto record = parse_line(line).record;
        const bool is_masked = record && forgotten.mask(*record);
        line = is_masked ? to_line(*record) : line;
        return is_masked;
    };
    for_each_cluster(state, k_live_directory, [&](const StateDirectory& directory) {
        for (const std::string& name : names_in_directory(directory.path())) {
            edit_lines(directory, name, from_record);
        }
    });
    std::vector<Record> site = read_site_copy(state.path());
    if (std::ranges::count_if(site, [&](Record& record) { return forgotten.mask(record); }) > 0) {
        save_site_copy(state, site);
    }
}

}  // namespace gpu_report
