#include "reporter/ledger/writers/rewrite.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "reporter/ledger/index/checksum.h"
#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/writers/import_log.h"
#include "reporter/util/compression.h"
#include "reporter/util/error.h"
#include "reporter/util/parallel.h"
#include "spank/base/random_id.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

constexpr size_t k_frame_bytes = k_checked_frame_bytes - k_max_line_bytes - 2;
constexpr int k_sealing_level = 9;
// Readers pass over a hidden name.
constexpr const char* k_unfinished_file = ".unfinished";

using TextSink = std::function<void(std::string_view line)>;

// Gives the lines after `progress`, a torn last one too. False if the file is gone.
bool read_rest(const std::string& path, FileProgress& progress, const TextSink& sink) {
    const Fd file = open_regular_file(path);
    auto info = file ? info_of(file.get()) : std::nullopt;
    if (!info) {
        return errno == ENOENT ? false : (throw_errno("read", path), false);
    }
    info->modified_ns = 0;
    const auto give = [&](std::string_view line, uint64_t) { sink(line); };
    if (info->is_regular && !is_unchanged(*info, progress) &&
        read_new_lines(file.get(), *info, path, progress, give) == FileEnd::rewritten) {
        read_new_lines(file.get(), *info, path, progress = {}, give);
    }
    if (progress.is_damaged != 0) {
        throw SourceError("damaged_file_left_alone"_msg(path));
    }
    return true;
}

Edit edit_line(const Editor& editor, const std::string& month, std::string_view line, const TextSink& sink) {
    auto record = parse_line(line).record;
    const Edit edit = record ? editor.edit(month, *record)
                      : editor.drops_damaged_line && editor.drops_damaged_line(line) ? Edit::drop
                                                                                     : Edit::keep;
    if (edit != Edit::drop && sink) {
        sink(edit == Edit::change ? to_line(record.value()) : line);
    }
    return edit;
}

std::string unused_name(const std::string& stem, std::string_view suffix) {
    return fmt::format("{}+{}{}", stem, random_id().substr(0, 8), suffix);
}

// A new ledger file. If it gets no line, it never appears.
class NewFile {
public:
    NewFile(const StateDirectory& month, std::string name) : m_month(month), m_name(std::move(name)) {}

    void add(std::string_view line) {
        m_checksum += checksum_of(line.data(), line.size(), ++m_lines);
        if (m_frames.empty() || m_frames.back().size() >= k_frame_bytes) {
            if (m_frames.size() == k_lanes) {
                flush();
            }
            m_frames.emplace_back();
        }
        m_frames.back().append(line).push_back('\n');
    }

    // Reads it back, since the files that it stands for are about to be removed.
    void commit() {
        if (m_lines == 0) {
            return;
        }
        flush();
        m_file.value().commit(m_name);
        FileProgress progress;
        uint64_t lines = 0;
        read_rest(path(), progress, [&](std::string_view line) {
            m_checksum -= checksum_of(line.data(), line.size(), ++lines);
        });
        if (m_checksum != 0) {
            remove_file(m_month.fd(), m_name);
            throw SourceError("file_did_not_read_back"_msg(path()));
        }
    }

private:
    std::string path() const { return m_month.path() + "/" + m_name; }

    void flush() {
        AtomicFile& file = m_file ? *m_file : m_file.emplace(m_month.new_file(path(), k_unfinished_file));
        for_each_in_parallel(is_sealed(m_name) ? m_frames.size() : 0, k_lanes,
                             [&](size_t i) { m_frames[i] = compress_zstd(m_frames[i], k_sealing_level); });
        for (const std::string& frame : std::exchange(m_frames, {})) {
            file.write(frame);
        }
    }

    const StateDirectory& m_month;
    std::string m_name;
    std::optional<AtomicFile> m_file;
    std::vector<std::string> m_frames;  // that are not written yet
    uint64_t m_lines = 0;
    uint64_t m_checksum = 0;
};

class MonthRewriter {
public:
    // Gives a line, changed or not, to the sink, or leaves it out.
    using Filter = std::function<void(std::string_view line, const TextSink& sink)>;

    MonthRewriter(const StateDirectory& state, const std::string& month)
        : m_cluster(state.enter("ledger").enter(cluster_in(month))),
          m_name(month.substr(month.find('/') + 1)),
          m_month(m_cluster.enter(m_name)),
          m_is_finished(is_finished(month, current_time())) {}

    // A writer then starts a new file. One that had the old one open is given time to finish. Returns the new
    // names.
    std::vector<std::string> move_aside(std::vector<std::string> names) const {
        for (std::string& name : names) {
            if (!is_replacement(name) && !is_sealed(name)) {
                const std::string former = std::exchange(name, unused_name(stem_of(name), k_plain_suffix));
                if (!rename_file(m_month.fd(), former, name)) {
                    throw_errno("rename", m_month.path() + "/" + former);
                }
            }
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(m_is_finished ? 50 : 1000));
        return names;
    }

    void replace(const std::vector<std::string>& sources, const std::string& target,
                 const Filter& filter) const {
        std::vector<FileProgress> progress(sources.size());
        const auto copy = [&](size_t i, NewFile& file) {
            const TextSink add = std::bind_front(&NewFile::add, &file);
            read_rest(m_month.path() + "/" + sources[i], progress[i],
                      [&](std::string_view line) { filter(line, add); });
        };
        NewFile file(m_month, target);
        for (size_t i = 0; i < sources.size(); ++i) {
            copy(i, file);
        }
        file.commit();
        for (size_t i = 0; i < sources.size(); ++i) {
            NewFile late(m_month, unused_name(stem_of(sources[i]), k_plain_suffix));
            copy(i, late);
            late.commit();
            if (!remove_file(m_month.fd(), sources[i])) {
                throw_errno("remove", m_month.path() + "/" + sources[i]);
            }
        }
    }

    void rewrite(const std::vector<std::string>& names, const Filter& filter) const {
        for (const std::string& name : move_aside(names)) {
            const std::string target =
                unused_name(stem_of(name), is_sealed(name) ? k_sealed_suffix : k_plain_suffix);
            replace({name}, target, filter);
            if (!is_sealed(name)) {
                rename_unless_taken(m_month.fd(), target, stem_of(name) + std::string(k_plain_suffix));
            }
        }
        if (m_is_finished) {
            remove_empty_directory(m_cluster.fd(), m_name);
        }
    }

private:
    StateDirectory m_cluster;
    std::string m_name;
    StateDirectory m_month;
    bool m_is_finished;
};

}  // namespace

FileList list_ledger_files(const std::string& state_dir, std::string_view prefix) {
    FileList files;
    for (const std::string& month : list_months(state_dir).directories) {
        std::vector<std::string>& names = files[month] =
            names_in_directory(fmt::format("{}/ledger/{}", state_dir, month));
        std::erase_if(names, [&](const std::string& name) {
            return !is_ledger_file(name) || !name.starts_with(prefix);
        });
    }
    return files;
}

uint64_t size_of_files(const std::string& state_dir, const std::string& month,
                       const std::vector<std::string>& names) {
    const Fd directory = open_directory(fmt::format("{}/ledger/{}", state_dir, month));
    uint64_t bytes = 0;
    for (const std::string& name : names) {
        bytes += info_of(directory.get(), name).value_or(FileInfo{}).size;
    }
    return bytes;
}

int64_t EditPlan::file_count() const {
    int64_t count = 0;
    for (const auto& [month, names] : files) {
        count += std::ssize(names);
    }
    return count;
}

std::vector<std::string> EditPlan::months() const {
    std::vector<std::string> paths;
    for (const auto& [month, names] : files) {
        paths.push_back(month);
    }
    return paths;
}

void EditPlan::refuse_links(const std::string& state_dir) const {
    for (const auto& [month, names] : files) {
        std::vector<std::string> paths{"", "/" + cluster_in(month), "/" + month};
        for (const std::string& name : names) {
            paths.push_back(fmt::format("/{}/{}", month, name));
        }
        for (const std::string& path : paths) {
            if (info_of_link(state_dir + "/ledger" + path).value_or(FileInfo{}).is_link) {
                throw SourceError(
                    "nothing_changed_because_link"_msg(fmt::format("{}/ledger{}", state_dir, path)));
            }
        }
    }
}

EditPlan plan_edits(const std::string& state_dir, const FileList& files, const Editor& editor) {
    EditPlan plan;
    std::mutex mutex;
    const Editor one_at_a_time{[&](const std::string& month, Record& record) {
                                   const std::lock_guard lock(mutex);
                                   return editor.edit(month, record);
                               },
                               editor.drops_damaged_line};
    const std::vector<FileList::value_type> months(files.begin(), files.end());
    for_each_in_parallel(months.size(), k_lanes, [&](size_t i) {
        const std::string& month = months[i].first;
        for (const std::string& name : months[i].second) {
            int64_t records = 0;
            FileProgress progress;
            read_rest(fmt::format("{}/ledger/{}/{}", state_dir, month, name), progress,
                      [&](std::string_view line) {
                          records += edit_line(one_at_a_time, month, line, nullptr) == Edit::keep ? 0 : 1;
                      });
            if (const std::lock_guard lock(mutex); records > 0) {
                plan.records += records;
                plan.files[month].push_back(name);
            }
        }
    });
    return plan;
}

void rewrite_files(const StateDirectory& state, const FileList& files, const Editor& editor) {
    // What a killed run left may hold the very records that are to go.
    for (const std::string& month : list_months(state.path()).directories) {
        remove_file(fmt::format("{}/ledger/{}/{}", state.path(), month, k_unfinished_file));
    }
    for (const auto& entry : files) {
        MonthRewriter(state, entry.first)
            .rewrite(entry.second, [&](std::string_view line, const TextSink& sink) {
                edit_line(editor, entry.first, line, sink);
            });
    }
}

void seal_month(const StateDirectory& state, const std::string& month,
                const std::vector<std::string>& names) {
    // A run that was killed has left lines both sealed and plain.
    const bool may_repeat = std::ranges::any_of(names, is_sealed);
    std::set<std::pair<uint64_t, uint64_t>> seen;
    const auto once = [&](std::string_view line, const TextSink& sink) {
        if (!may_repeat ||
            seen.emplace(checksum_of(line.data(), line.size(), 1), checksum_of(line.data(), line.size(), 2))
                .second) {
            sink(line);
        }
    };
    const MonthRewriter rewriter(state, month);
    // Imports stay apart, so that they can be undone.
    std::map<std::string, std::vector<std::string>> sources;
    for (std::string& name : rewriter.move_aside(names)) {
        sources[name.starts_with(k_import_prefix) ? std::string(k_import_prefix) + "all" : "all"].push_back(
            std::move(name));
    }
    for (const auto& [stem, some] : sources) {
        if (some.size() > 1 || !is_sealed(some.front())) {
            rewriter.replace(some, unused_name(stem, k_sealed_suffix), once);
        }
    }
}

}  // namespace gpu_report
