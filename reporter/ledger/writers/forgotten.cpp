#include "reporter/ledger/writers/forgotten.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/ledger/index/checksum.h"
#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/store/sync_files.h"
#include "spank/base/random_id.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_forgotten_file = "forgotten.json";
constexpr unsigned k_owner_only = 0700;

}  // namespace

void replace_owner(JobInfo& job, const std::string& pseudonym) {
    job.user = pseudonym;
    job.uid.reset();
    job.name.clear();
}

Forgotten::Forgotten(const std::string& state_dir) {
    const JsonTree file = read_vital_sync_file(state_dir, k_forgotten_file, "salt");
    m_salt = file ? std::string(text_in(file.get(), "salt")) : random_id();
    for (const cJSON* item : items_in(file.get(), "people")) {
        const auto names = texts_in(item, "names");
        const auto uids = texts_in(item, "uids");
        Person& person = people.emplace_back(Person{std::string(text_in(item, "pseudonym")),
                                                    whole_number_in(item, "at"),
                                                    {names.begin(), names.end()},
                                                    {uids.begin(), uids.end()},
                                                    flag_in(item, "group"),
                                                    flag_in(item, "account")});
        for (const cJSON* job : items_in(item, "jobs")) {
            person.jobs.emplace(
                std::pair(text_in(job, "cluster"), static_cast<JobId>(whole_number_in(job, "job"))),
                Window{whole_number_in(job, "from"), whole_number_in(job, "to")});
        }
        // Version 0.1 finished with the ledger alone.
        person.is_finished = flag_in(item, "finished_everywhere");
    }
}

void Forgotten::save(const StateDirectory& state) const {
    Json list = Json::array();
    for (const Person& person : people) {
        Json jobs = Json::array();
        for (const auto& [job, time] : person.jobs) {
            jobs.add(Json::object()
                         .set("cluster", job.first)
                         .set("job", job.second)
                         .set("from", time.from)
                         .set("to", time.to));
        }
        Json item = Json::object();
        item.set("pseudonym", person.pseudonym)
            .set("at", person.at)
            .set("finished_everywhere", person.is_finished);
        item.set("names", std::vector(person.names.begin(), person.names.end()))
            .set("uids", std::vector(person.uids.begin(), person.uids.end()));
        list.add(item.set("group", person.owns_group).set("account", person.owns_account).set("jobs", jobs));
    }
    write_sync_file(state, k_forgotten_file,
                    Json::object().set("salt", m_salt).set("people", list).print() + "\n", k_owner_only);
}

std::string Forgotten::hash(std::string_view name) const {
    return fmt::format("{:016x}",
                       checksum_of(name.data(), name.size(), checksum_of(m_salt.data(), m_salt.size())));
}

bool Forgotten::owns(const Person& person, const Record& record) const {
    const JobInfo& job = record.job;
    // A uid alone proves nothing, since it can be given out again.
    const auto uid = is_true_name(job.user) ? std::nullopt : uid_of(job);
    const bool is_named =
        person.names.contains(hash(job.user)) || (uid && person.uids.contains(hash(std::to_string(*uid))));
    if (is_named && earliest_time_in(record) <= person.at) {
        return true;
    }
    const auto [first, last] = person.jobs.equal_range({job.cluster, job.id});
    return std::any_of(first, last, [&](const auto& known) {
        return is_named || known.second.overlaps(earliest_time_in(record), latest_time_in(record));
    });
}

bool Forgotten::mask(Record& record) const {
    JobInfo& job = record.job;
    bool has_changed = false;
    for (const Person& person : people) {
        const auto replace = [&](std::string& name) {
            if (!name.empty() && person.names.contains(hash(name))) {
                name = person.pseudonym;
                has_changed = true;
            }
        };
        if (is_about_a_job(record.kind)) {
            if (job.user != person.pseudonym && !owns(person, record)) {
                continue;
            }
            has_changed = has_changed || job.user != person.pseudonym || job.uid || !job.name.empty();
            replace_owner(job, person.pseudonym);
        }
        if (person.owns_group) {
            replace(job.group);
        }
        if (person.owns_account) {
            replace(job.account);
            replace(record.parent_account);
        }
    }
    return has_changed;
}

bool Forgotten::is_named_in(std::string_view line) const {
    return std::ranges::any_of(split(line, "\""), [&](std::string_view text) {
        return std::ranges::any_of(people,
                                   [&](const Person& person) { return person.names.contains(hash(text)); });
    });
}

void hide_forgotten_accounts(const Forgotten& forgotten, std::set<std::string>& accounts) {
    for (const Forgotten::Person& person : forgotten.people) {
        std::erase_if(accounts, [&](const std::string& account) {
            return person.owns_account && person.names.contains(forgotten.hash(account));
        });
    }
}

}  // namespace gpu_report
