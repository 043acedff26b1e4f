#include "reporter/ledger/store/read_log.h"

#include <algorithm>

#include "reporter/ledger/index/blob.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/util/file_system.h"

namespace gpu_report {
namespace {

constexpr const char* k_read_log_suffix = ".read.json";
constexpr const char* k_until_suffix = ".until";

// Version 0.1 kept only how far sync had got.
std::optional<Time> time_in_until_file(const std::string& state_dir, const std::string& cluster) {
    constexpr uint64_t k_until_format = 0x6770'7572'6570'0004;
    const std::string path = state_dir + "/sync";
    try {
        return path_exists(path + "/" + cluster + k_until_suffix)
                   ? std::optional(RootedFile(open_directory(path).get(), cluster + k_until_suffix, path,
                                              k_until_format)
                                       .root<Time>())
                   : std::nullopt;
    } catch (const IndexUnusable&) {
        return std::nullopt;
    }
}

}  // namespace

ReadLog::ReadLog(const std::string& state_dir, std::string cluster) : m_cluster(std::move(cluster)) {
    const JsonTree file = read_vital_sync_file(state_dir, m_cluster + k_read_log_suffix, "read");
    for (const cJSON* item : items_in(file.get(), "read")) {
        m_entries.push_back(
            {{whole_number_in(item, "from"), whole_number_in(item, "to")}, whole_number_in(item, "import")});
    }
    if (const auto until = file ? std::nullopt : time_in_until_file(state_dir, m_cluster)) {
        m_entries.push_back({{0, *until}});
    }
}

std::optional<Time> ReadLog::synced_until() const {
    std::optional<Time> until;
    for (const Entry& entry : m_entries) {
        until = entry.import == 0 ? std::max(until, std::optional(entry.during.to)) : until;
    }
    return until;
}

void ReadLog::add(const StateDirectory& state, Entry entry) {
    // Should the clock have been set back, sync goes on from the time that it shows now.
    std::erase_if(m_entries, [&](const Entry& other) {
        const bool is_joined = other.import == entry.import && other.during.to >= entry.during.from;
        entry.during.from = is_joined ? std::min(entry.during.from, other.during.from) : entry.during.from;
        return is_joined;
    });
    m_entries.push_back(entry);
    save(state);
}

void ReadLog::undo_import(const StateDirectory& state, Time import, bool was_from_slurmdbd) {
    for (Entry& entry : m_entries) {
        if (entry.import == 0 && was_from_slurmdbd) {
            entry.during = {std::min(entry.during.from, import), std::min(entry.during.to, import)};
        }
    }
    if (std::erase_if(m_entries, [&](const Entry& entry) { return entry.import == import; }) > 0 ||
        was_from_slurmdbd) {
        save(state);
    }
}

void ReadLog::save(const StateDirectory& state) const {
    Json list = Json::array();
    for (const auto& [during, import] : m_entries) {
        list.add(Json::object().set("from", during.from).set("to", during.to).set("import", import));
    }
    write_sync_file(state, m_cluster + k_read_log_suffix, Json::object().set("read", list).print() + "\n");
    remove_file(state.path() + "/sync/" + m_cluster + k_until_suffix);
}

}  // namespace gpu_report
