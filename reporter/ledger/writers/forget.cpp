#include "reporter/ledger/writers/forget.h"

#include <algorithm>

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/ledger/writers/forget_files.h"
#include "reporter/ledger/writers/import_log.h"
#include "reporter/util/display_text.h"
#include "spank/base/random_id.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Names = std::set<std::string>;

Names names_of(const std::string& user, const UserAliases& aliases, const std::vector<std::string>& users) {
    Names names{user, aliases.present_name(user)};
    std::ranges::copy_if(users, std::inserter(names, names.end()), [&](const std::string& other) {
        return aliases.present_name(other) == aliases.present_name(user);
    });
    // slurmdbd turns names into lower case.
    if (!std::ranges::binary_search(users, to_lower(user))) {
        names.insert(to_lower(user));
    }
    return names;
}

// Whether no one else has used a group or an account of one of these names.
bool is_own(const Dictionary& dictionary, NameId Labels::*label, const Names& names,
            const std::string& pseudonym) {
    return std::ranges::none_of(dictionary.labels(), [&](const Labels& labels) {
        const std::string& user = dictionary.name(labels.user);
        return names.contains(dictionary.name(labels.*label)) && !names.contains(user) && user != pseudonym &&
               is_true_name(user);
    });
}

int64_t note_jobs(Ledger& ledger, const Names& names, const Forgotten& forgotten, Forgotten::Person& person) {
    std::vector<JobId> ids;
    ledger.scan(
        {.wants_user = [&](const std::string& user) { return names.contains(user); }, .cpu_jobs_too = true},
        [&](const RowBatch& rows) {
            const Dictionary& dictionary = ledger.dictionary();
            for (const UsageRow& row : rows) {
                if (row.has(UsageRow::first_of_job) &&
                    names.contains(dictionary.name(dictionary.labels()[row.labels].user))) {
                    ids.push_back(row.job);
                }
            }
        });
    ledger.read_records(distinct(ids), [&](JobId id, std::vector<Record>& records) {
        for (const Run& run : merge_records(records)) {
            const Window time{run.start.value_or(run.end), (is_open(run.ending) ? person.at : run.end) + 1};
            const auto has_other_name = [&](const Record& record) {
                return record.job.cluster == run.job.cluster && !names.contains(record.job.user) &&
                       compare_owners(record.job, run.job) != Owners::different &&
                       time.overlaps(earliest_time_in(record), latest_time_in(record));
            };
            if (names.contains(run.job.user) && run.job.uid) {
                person.uids.insert(forgotten.hash(std::to_string(*run.job.uid)));
            }
            if (names.contains(run.job.user) && (is_open(run.ending) || time.to > person.at ||
                                                 std::ranges::any_of(records, has_other_name))) {
                person.jobs.emplace(std::pair(run.job.cluster, id), time);
            }
        }
    });
    return std::ssize(ids);
}

Editor editor_for(const Forgotten& forgotten) {
    return {[&](const std::string&, Record& record) {
                return forgotten.mask(record) ? Edit::change : Edit::keep;
            },
            std::bind_front(&Forgotten::is_named_in, &forgotten)};
}

void apply_forgetting(LedgerWriter& writer, const EditPlan& edits, Warnings* warnings) {
    Forgotten& forgotten = writer.forgotten();
    rewrite_files(writer.state(), edits.files, editor_for(forgotten));
    forget_in_files(writer.state(), forgotten);
    writer.rebuild_index(warnings);
    edit_slurm_names(writer.state(),
                     [&](KnownNames& names) { hide_forgotten_accounts(forgotten, names.accounts); });
    for (Forgotten::Person& person : forgotten.people) {
        person.is_finished = true;
    }
    forgotten.save(writer.state());
}

}  // namespace

ForgetPlan plan_forget(Ledger& ledger, const std::string& state_dir, const std::string& user,
                       const UserAliases& aliases, Forgotten& forgotten, Warnings& warnings) {
    ledger.scan(RowSelection::nothing(), [](const RowBatch&) {});
    const Names billed = users_in_closed_bills(state_dir);
    std::vector<std::string> users = ledger.dictionary().values_of(&Labels::user);
    users.insert(users.end(), billed.begin(), billed.end());
    users = distinct(std::move(users));
    const Names names = names_of(user, aliases, users);
    auto person = std::ranges::find_if(
        forgotten.people, [&](const auto& known) { return known.names.contains(forgotten.hash(user)); });
    const bool is_new = person == forgotten.people.end();
    if (is_new) {
        person =
            forgotten.people.insert(person, {std::string(k_pseudonym_prefix) + random_id().substr(0, 8)});
    }
    person->at = current_time();
    person->is_finished = false;
    for (const std::string& name : names) {
        person->names.insert(forgotten.hash(name));
    }
    person->owns_group = is_own(ledger.dictionary(), &Labels::group, names, person->pseudonym);
    person->owns_account =
        is_own(ledger.dictionary(), &Labels::account, names, person->pseudonym) &&
        std::ranges::all_of(users_in_closed_bills(state_dir, names), [&](const std::string& other) {
            return names.contains(other) || other == person->pseudonym || !is_true_name(other);
        });
    if (!person->owns_group || !person->owns_account) {
        warnings.push_back("shared_name_stays"_msg(person->owns_group ? "account_3"_msg : "group"_msg));
    }
    ForgetPlan plan{person->pseudonym, note_jobs(ledger, names, forgotten, *person)};
    plan.edits = plan_edits(state_dir, list_ledger_files(state_dir), editor_for(forgotten));
    plan.edits.refuse_links(state_dir);
    for (const Gap& gap : ledger.lost_times()) {
        warnings.push_back("name_stays_in_missing_records"_msg(gap.cause));
    }
    if (is_new && plan.edits.records == 0 && !billed.contains(user)) {
        throw InputError(with_suggestion(sentence("ledger_has_no_user"_msg(quote(user))), user, users));
    }
    return plan;
}

ForgetPlan forget(LedgerWriter& writer, const std::string& user, const UserAliases& aliases,
                  Warnings& warnings) {
    ForgetPlan plan;
    // The index is to mask nothing before the ledger's files do.
    Forgotten next = writer.forgotten();
    writer.update_index(nullptr);
    writer.with_ledger([&](Ledger& ledger) {
        plan = plan_forget(ledger, writer.state_dir(), user, aliases, next, warnings);
    });
    (writer.forgotten() = next).save(writer.state());
    for (ImportLog& log : ImportLog::read_all(writer.state_dir())) {
        if (to_lower(log.source).find(to_lower(user)) != std::string::npos) {
            log.source.clear();
            log.save(writer.state());
        }
    }
    apply_forgetting(writer, plan.edits, &warnings);
    return plan;
}

void finish_forgetting(LedgerWriter& writer) {
    const Forgotten& forgotten = writer.forgotten();
    if (!std::ranges::all_of(forgotten.people, &Forgotten::Person::is_finished)) {
        apply_forgetting(
            writer,
            plan_edits(writer.state_dir(), list_ledger_files(writer.state_dir()), editor_for(forgotten)),
            nullptr);
    }
    bool has_rewritten = false;
    if (!forgotten.people.empty()) {
        writer.with_ledger([&](Ledger& ledger) {
            // The index has these records masked already, so it need not be rebuilt.
            const FileList files = ledger.files().masked_files();
            has_rewritten = !files.empty();
            if (has_rewritten) {
                rewrite_files(writer.state(), files, editor_for(forgotten));
            }
            for (const auto& [month, names] : files) {
                ledger.files().forget_month(month);
            }
        });
    }
    if (has_rewritten) {
        writer.update_index(nullptr);
    }
}

}  // namespace gpu_report
