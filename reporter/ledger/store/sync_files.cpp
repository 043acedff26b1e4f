#include "reporter/ledger/store/sync_files.h"

#include <cjson/cJSON.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "spank/base/json.h"
#include "spank/base/text.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

constexpr const char* k_site_copy = "site.jsonl";
constexpr const char* k_database_privacy = "slurmdbd.json";
constexpr std::string_view k_names_suffix = ".names.json";
constexpr size_t k_max_sync_file = 1 << 30;

constexpr std::array k_name_lists = {
    std::pair("types", &KnownNames::types), std::pair("partitions", &KnownNames::partitions),
    std::pair("qos", &KnownNames::qos), std::pair("accounts", &KnownNames::accounts)};

std::vector<std::string> name_files_in(const std::string& state_dir) {
    Fd directory = open_directory(state_dir + "/sync");
    std::vector<std::string> files =
        directory ? list_directory(std::move(directory), state_dir + "/sync") : std::vector<std::string>{};
    std::erase_if(files, [](const std::string& file) { return !file.ends_with(k_names_suffix); });
    return files;
}

void add_names_in(const std::string& state_dir, const std::string& file, KnownNames& names) {
    const JsonTree lists = parse_json(read_sync_file(state_dir, file).value_or(""));
    for (const auto& [key, list] : k_name_lists) {
        const std::vector<std::string> found = texts_in(lists.get(), key);
        (names.*list).insert(found.begin(), found.end());
    }
}

std::string text_of(const KnownNames& names) {
    Json lists = Json::object();
    for (const auto& [key, list] : k_name_lists) {
        lists.set(key, std::vector((names.*list).begin(), (names.*list).end()));
    }
    return lists.print() + "\n";
}

}  // namespace

std::optional<std::string> read_sync_file(const std::string& state_dir, const std::string& name) {
    return read_file(state_dir + "/sync/" + name, k_max_sync_file);
}

void write_sync_file(const StateDirectory& state, const std::string& name, std::string_view text,
                     mode_t allowed) {
    if (read_sync_file(state.path(), name) == text) {
        return;
    }
    const StateDirectory directory = state.enter("sync");
    AtomicFile file = directory.new_file(directory.path() + "/" + name, name + ".unfinished", allowed);
    file.write(text);
    file.commit(name);
}

JsonTree read_vital_sync_file(const std::string& state_dir, const std::string& name, const char* key) {
    const auto text = read_sync_file(state_dir, name);
    if (!text && errno == ENOENT) {
        return nullptr;
    }
    const int error = errno;
    JsonTree file = parse_json(text.value_or(""));
    if (cJSON_GetObjectItemCaseSensitive(file.get(), key) == nullptr) {
        throw SourceError(
            "cannot_read"_msg(state_dir + "/sync/" + name,
                              text ? "damaged_restore_from_backup"_msg : verbatim(std::strerror(error))));
    }
    return file;
}

int64_t whole_number_in(const cJSON* object, const char* key) {
    return static_cast<int64_t>(std::clamp(number_in(object, key).value_or(0), 0.0, 1e15));
}

std::vector<Record> read_site_copy(const std::string& state_dir) {
    const std::string text = read_sync_file(state_dir, k_site_copy).value_or("");
    std::vector<Record> records;
    for (const std::string_view line : split(text, "\n")) {
        if (auto record = parse_line(line).record) {
            records.push_back(std::move(*record));
        }
    }
    return records;
}

void save_site_copy(const StateDirectory& state, const std::vector<Record>& records) {
    std::set<std::string> seen;
    std::string text;
    for (const Record& record : records) {
        if (const auto [line, is_new] = seen.insert(to_line(record)); is_new) {
            text.append(*line).push_back('\n');
        }
    }
    write_sync_file(state, k_site_copy, text);
}

void add_slurm_names(const std::string& state_dir, KnownNames& names) {
    for (const std::string& file : name_files_in(state_dir)) {
        add_names_in(state_dir, file, names);
    }
}

void edit_slurm_names(const StateDirectory& state, const std::function<void(KnownNames&)>& edit) {
    for (const std::string& file : name_files_in(state.path())) {
        KnownNames names;
        add_names_in(state.path(), file, names);
        edit(names);
        write_sync_file(state, file, text_of(names));
    }
}

void save_slurm_names(const StateDirectory& state, const std::string& cluster, const KnownNames& names) {
    write_sync_file(state, file_name_for(cluster) + std::string(k_names_suffix), text_of(names));
}

std::optional<PrivateData> remembered_database_privacy(const std::string& state_dir) {
    const JsonTree file = parse_json(read_sync_file(state_dir, k_database_privacy).value_or(""));
    const std::string_view setting = text_in(file.get(), "private_data");
    return setting.empty() ? std::nullopt : std::optional(PrivateData::read(setting));
}

void save_database_privacy(const StateDirectory& state, const PrivateData& privacy) {
    write_sync_file(state, k_database_privacy,
                    Json::object().set("private_data", privacy.text()).print() + "\n");
}

}  // namespace gpu_report
