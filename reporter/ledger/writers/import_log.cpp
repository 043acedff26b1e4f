#include "reporter/ledger/writers/import_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "reporter/ledger/store/sync_files.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_log_prefix = "import-";
constexpr std::string_view k_undo_prefix = "undo-import-";

std::string log_name(std::string_view prefix, Time time) {
    return fmt::format("{}{}.json", prefix, time);
}

std::vector<Time> times_of_logs(const std::string& state_dir, std::string_view prefix) {
    std::vector<Time> times;
    for (const std::string& name : names_in_directory(state_dir + "/sync")) {
        const auto time = name.starts_with(prefix)
                              ? parse_number<Time>(name.substr(prefix.size(), name.find('.') - prefix.size()))
                              : std::nullopt;
        if (time && name == log_name(prefix, *time)) {
            times.push_back(*time);
        }
    }
    return times;
}

// "1-5,9-9"
std::string ranges_of(const std::vector<JobId>& ids) {
    std::string text;
    for (auto first = ids.begin(); first != ids.end();) {
        const auto gap = std::adjacent_find(first, ids.end(), [](JobId a, JobId b) { return b != a + 1; });
        const auto last = gap == ids.end() ? gap - 1 : gap;
        text += fmt::format("{}{}-{}", text.empty() ? "" : ",", *first, *last);
        first = last + 1;
    }
    return text;
}

std::vector<JobId> ids_in_ranges(std::string_view text) {
    std::vector<JobId> ids;
    for (const std::string_view range : split(text, ",")) {
        const auto ends = split(range, "-");
        const auto last = parse_number<JobId>(ends.back());
        for (uint64_t id = parse_number<JobId>(ends.front()).value_or(UINT32_MAX); last && id <= *last;
             ++id) {
            ids.push_back(static_cast<JobId>(id));
        }
    }
    return ids;
}

}  // namespace

std::vector<ImportLog> ImportLog::read_all(const std::string& state_dir) {
    std::vector<ImportLog> logs;
    for (const Time time : times_of_logs(state_dir, k_log_prefix)) {
        const JsonTree file =
            parse_json(read_sync_file(state_dir, log_name(k_log_prefix, time)).value_or(""));
        ImportLog& log = logs.emplace_back(ImportLog{
            time, std::string(text_in(file.get(), "source")), {}, whole_number_in(file.get(), "left_out")});
        for (const cJSON* item : items_in(file.get(), "repeated")) {
            log.repeated[std::string(text_in(item, "cluster"))] = ids_in_ranges(text_in(item, "jobs"));
        }
    }
    return logs;
}

Time ImportLog::unused_time(const std::string& state_dir) {
    Time time = std::time(nullptr);
    for (const Time taken : times_of_logs(state_dir, k_log_prefix)) {
        time += taken == time ? 1 : 0;
    }
    return time;
}

void ImportLog::save(const StateDirectory& state) const {
    Json list = Json::array();
    for (const auto& [cluster, ids] : repeated) {
        list.add(Json::object().set("cluster", cluster).set("jobs", ranges_of(ids)));
    }
    write_sync_file(
        state, log_name(k_log_prefix, time),
        Json::object().set("source", source).set("left_out", left_out).set("repeated", list).print() + "\n");
}

std::optional<Time> import_being_undone(const std::string& state_dir) {
    const std::vector<Time> times = times_of_logs(state_dir, k_undo_prefix);
    return times.empty() ? std::nullopt : std::optional(times.front());
}

void begin_undoing(const StateDirectory& state, Time time) {
    write_sync_file(state, log_name(k_undo_prefix, time), "{}\n");
}

void end_undoing(const StateDirectory& state, Time time) {
    const StateDirectory directory = state.enter("sync");
    remove_file(directory.fd(), log_name(k_log_prefix, time));
    remove_file(directory.fd(), log_name(k_undo_prefix, time));
}

}  // namespace gpu_report
