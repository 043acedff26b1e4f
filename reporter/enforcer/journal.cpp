#include "reporter/enforcer/journal.h"

#include <cerrno>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

namespace {

constexpr const char* k_mailed_file = "mailed.json";
constexpr const char* k_log_file = "actions.jsonl";

}  // namespace

WasteJournal::WasteJournal(const std::string& state_dir, const std::string& cluster)
    : m_directory(StateDirectory(state_dir).enter("waste").enter(file_name_for(cluster))),
      m_lock(m_directory.open_lock("lock")) {
    if (!lock_file(m_lock.get(), false)) {
        throw SourceError("waste_round_under_way"_msg);
    }
    const auto text = read_file(m_directory.fd(), k_mailed_file, 64 << 20);
    if (!text && errno == ENOENT) {
        return;
    }
    const JsonTree file = parse_json(text.value_or(""));
    if (number_in(file.get(), "v") != 1) {
        throw SourceError("cannot_read_waste_journal"_msg(m_directory.path() + "/" + k_mailed_file));
    }
    const auto time_in = [](const cJSON* object, const char* key) {
        return number_in(object, key, k_max_time);
    };
    for (const cJSON* item : items_in(file.get(), "warnings")) {
        warnings[static_cast<JobId>(time_in(item, "job").value_or(0))] = {
            time_in(item, "start").value_or(0),
            time_in(item, "idle_since").value_or(0),
            number_in(item, "busy_seconds").value_or(0),
            time_in(item, "sent").value_or(k_max_time),
            time_in(item, "cancel_at"),
            flag_in(item, "delivered")};
    }
    const std::vector<std::string> findings = texts_in(file.get(), "told");
    told = {findings.begin(), findings.end()};
    week = time_in(file.get(), "week").value_or(0);
    const std::vector<std::string> users = texts_in(file.get(), "mailed_about_week");
    mailed_about_week = {users.begin(), users.end()};
}

void WasteJournal::save() const {
    Json list = Json::array();
    for (const auto& [job, warning] : warnings) {
        Json item = Json::object();
        item.set("job", job)
            .set("start", warning.job_start)
            .set("idle_since", warning.idle_since)
            .set("busy_seconds", warning.busy_seconds);
        list.add(item.set("sent", warning.sent)
                     .set("cancel_at", warning.cancel_at)
                     .set("delivered", warning.is_delivered));
    }
    Json all = Json::object();
    all.set("v", 1)
        .set("warnings", list)
        .set("told", std::vector(told.begin(), told.end()))
        .set("week", week)
        .set("mailed_about_week", std::vector(mailed_about_week.begin(), mailed_about_week.end()));
    m_directory.replace_file(k_mailed_file, all.print() + "\n");
}

void WasteJournal::log(const Json& action) const {
    if (const std::string line = action.print() + "\n";
        write_all(m_directory.open_file(k_log_file).get(), line) != line.size()) {
        throw_errno("write", m_directory.path() + "/" + k_log_file);
    }
}

}  // namespace gpu_report
