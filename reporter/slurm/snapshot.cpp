#include "reporter/slurm/snapshot.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "reporter/slurm/free_text.h"
#include "reporter/util/error.h"
#include "reporter/util/path.h"
#include "spank/base/text.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

namespace fs = std::filesystem;

// Followed by the version, the token and the time.
constexpr std::string_view k_heading = "gpu-report-snapshot-";

std::vector<std::string> saved_clusters(const std::string& directory) {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(as_path(directory), error)) {
        if (read_file((entry.path() / "about.txt").string(), 4096).value_or("").starts_with(k_heading)) {
            names.push_back(entry.path().filename().string());
        }
    }
    std::ranges::sort(names);
    return names;
}

std::string path_for(const std::string& directory, std::string name) {
    std::ranges::replace(name, ' ', '-');
    return directory + "/" + name + ".txt";
}

void save(const std::string& path, std::string_view text) {
    if (!(std::ofstream(as_path(path), std::ios::binary) << text << std::flush)) {
        throw_errno("write", path);
    }
}

}  // namespace

void begin_snapshot(const std::string& directory) {
    std::error_code error;
    // An admin's snapshot holds what PrivateData keeps from users.
    if (fs::create_directories(as_path(directory), error)) {
        fs::permissions(as_path(directory), fs::perms::owner_all, error);
    }
    const auto saved = saved_clusters(directory);
    if (error || std::distance(fs::directory_iterator(as_path(directory)), {}) != std::ssize(saved)) {
        throw InputError("cannot_save_snapshot"_msg(
            directory, error ? verbatim(error.message()) : "holds_other_files"_msg));
    }
    for (const std::string& name : saved) {
        fs::remove_all(as_path(directory) / name);
    }
}

std::vector<std::string> snapshot_clusters(const std::string& directory) {
    auto names = saved_clusters(directory);
    if (names.empty()) {
        throw InputError("holds_no_snapshot"_msg(directory));
    }
    return names;
}

void save_in_snapshot(const std::string& directory, const std::string& cluster, const std::string& name,
                      std::string_view text) {
    save(path_for(directory + "/" + file_name_for(cluster), name), text);
}

std::optional<std::string> read_from_snapshot(const std::string& directory, const std::string& cluster,
                                              const std::string& name) {
    return read_file(path_for(directory + "/" + cluster, name), k_max_command_output);
}

RecordingSlurm::RecordingSlurm(std::unique_ptr<SlurmClient> real, const std::string& directory,
                               const std::string& name, bool keeps_free_text)
    : m_real(std::move(real)),
      m_directory(directory + "/" + file_name_for(name)),
      m_keeps_free_text(keeps_free_text) {
    m_token = m_real->token();
}

std::vector<CommandResult> RecordingSlurm::run(const std::vector<SlurmRequest>& requests) {
    std::vector<CommandResult> results = m_real->run(requests);
    fs::create_directory(as_path(m_directory));
    save(path_for(m_directory, "about"), fmt::format("{}{} {} {}\n", k_heading, format(), m_token, now()));
    for (size_t i = 0; i < requests.size(); ++i) {
        if (results[i].ok() || results[i].errors.empty()) {
            save(path_for(m_directory, requests[i].name),
                 m_keeps_free_text ? results[i].output
                                   : without_free_text(requests[i], results[i].output, m_token));
        }
    }
    return results;
}

ReplayedSlurm::ReplayedSlurm(const std::string& directory, const std::string& name)
    : m_directory(directory + "/" + name) {
    const std::string about = read_file(path_for(m_directory, "about")).value_or("");
    const auto words = split_words(about);
    if (words.size() != 3 || !words[0].starts_with(k_heading)) {
        throw InputError("snapshot_damaged"_msg(path_for(m_directory, "about")));
    }
    m_format = parse_number<int>(words[0].substr(k_heading.size())).value_or(0);
    if (m_format < 1 || m_format > k_newest_format) {
        throw InputError("snapshot_from_later_release"_msg(m_directory));
    }
    m_token = words[1];
    m_time = parse_number<Time>(words[2]).value_or(0);
}

std::vector<CommandResult> ReplayedSlurm::run(const std::vector<SlurmRequest>& requests) {
    std::vector<CommandResult> results;
    for (const SlurmRequest& request : requests) {
        const std::string path = path_for(m_directory, request.name);
        auto text = read_file(path, k_max_command_output);
        if (!text) {
            throw SourceError("snapshot_lacks_file"_msg(path));
        }
        // A snapshot that was mailed may come back with CRLF.
        std::erase(*text, '\r');
        results.emplace_back().output = std::move(*text);
    }
    return results;
}

}  // namespace gpu_report
