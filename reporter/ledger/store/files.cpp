#include "reporter/ledger/store/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <random>
#include <utility>

#include "reporter/ledger/index/record_codec.h"
#include "reporter/util/background_work.h"
#include "reporter/util/error.h"
#include "reporter/util/parallel.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

// After this, sync has stopped, and nobody looks for the lines of plugins that leave no marks.
constexpr Seconds k_marks_trusted_for = k_hour;
// So few files cost no more to look at than marks do.
constexpr size_t k_few_files = 12;
// Nothing shows that an old file was edited in place, so each sync looks at some of them.
constexpr size_t k_sampled_files = 200;
constexpr size_t k_files_a_batch = 20'000;
constexpr size_t k_portion_bytes = 256 << 10;
constexpr size_t k_portions_at_once = 16;
constexpr size_t k_reading_threads = 4;
constexpr int k_listings = 5;

// 0 while the directory could change again without its time showing it.
int64_t settled_time_of(const FileInfo& directory) {
    using namespace std::chrono;
    const nanoseconds tick = directory.modified_ns % 1'000'000'000 == 0 ? 2s : 20ms;
    const nanoseconds age = system_clock::now().time_since_epoch() - nanoseconds(directory.modified_ns);
    return abs(age) < tick ? 0 : directory.modified_ns;
}

}  // namespace

std::vector<Mark> list_marks(const std::string& state_dir) {
    std::vector<Mark> marks;
    for (const std::string& name : names_in_directory(state_dir + "/" + k_marks_directory)) {
        if (auto mark = Mark::named(name)) {
            marks.push_back(std::move(*mark));
        }
    }
    return marks;
}

LedgerFiles::LedgerFiles(std::string state_dir, Index& index, UnindexedRecords& records,
                         const LedgerOptions& options, const std::optional<MonthLog>& month_log)
    : m_state_dir(std::move(state_dir)),
      m_index(index),
      m_manifest(index.manifest),
      m_records(records),
      m_options(options),
      m_month_log(month_log) {
    if (m_index.exists() && m_options.writable == nullptr) {
        return;
    }
    m_pruning = Pruning::read(m_state_dir);
    if (std::exchange(m_manifest.head.pruned_before, m_pruning->before) != m_pruning->before &&
        m_index.exists()) {
        throw IndexUnusable("older_history_pruned"_msg);
    }
}

// Most queries meet no record that is old enough to need it.
const Pruning& LedgerFiles::pruning() {
    const std::lock_guard lock(m_mutex);
    return m_pruning ? *m_pruning : m_pruning.emplace(Pruning::read(m_state_dir));
}

LedgerFiles::Table& LedgerFiles::table_of(const std::string& month) {
    const auto [table, is_new] = m_tables.try_emplace(month);
    if (const auto known = m_manifest.months.find(month); is_new && known != m_manifest.months.end()) {
        table->second.files = month_files_from(m_index.read(known->second.files));
    }
    return table->second;
}

bool LedgerFiles::is_live(const std::string& month, const std::string* next) const {
    return next == nullptr || cluster_in(*next) != cluster_in(month) ||
           !is_finished(month, std::min(m_index.checked_at(), current_time()));
}

bool LedgerFiles::trusts_marks() const {
    if (!m_index.exists() || current_time() - m_index.checked_at() > k_marks_trusted_for) {
        return false;
    }
    size_t files = 0;
    const auto& months = m_manifest.months;
    for (auto month = months.rbegin(); month != months.rend() && files <= k_few_files; ++month) {
        files += is_live(month->first, month == months.rbegin() ? nullptr : &std::prev(month)->first)
                     ? month->second.file_count
                     : 0;
    }
    return files > k_few_files && path_exists(m_state_dir + "/" + k_marks_directory);
}

void LedgerFiles::read(std::vector<Mark> marks, ScanDepth depth) {
    const bool needs_scan = depth != ScanDepth::marked_files || !trusts_marks();
    std::set<std::string> months = std::exchange(m_forgotten_months, {});
    // The first scan of a ledger with no index reads every file anyway.
    if (m_index.exists() || !m_manifest.months.empty()) {
        months.merge(read_marked(marks));
    }
    if (needs_scan) {
        scan_months(depth, months);
    } else {
        read_months(std::move(months));
    }
    if (m_options.writable != nullptr) {
        for (Mark& mark : marks) {
            m_marks[mark.name()] = std::move(mark);
        }
    }
}

std::set<std::string> LedgerFiles::read_marked(const std::vector<Mark>& marks) {
    std::map<std::pair<std::string, std::string>, FileProgress> files;
    for (const Mark& mark : marks) {
        const std::string month = mark.cluster + "/" + mark.month;
        const MonthFiles& known = table_of(month).files;
        const auto file = known.find(mark.file);
        const FileProgress progress = file == known.end() ? FileProgress{} : file->second;
        if (is_ledger_file(mark.file) && (progress.inode != mark.inode || progress.consumed < mark.size)) {
            files[{month, mark.file}] = progress;
        }
    }
    std::vector<Visit> visits;
    for (const auto& [place, progress] : files) {
        visits.push_back({place.first, place.second, progress});
    }
    return run(std::move(visits));
}

void LedgerFiles::scan_months(ScanDepth depth, const std::set<std::string>& also) {
    const MonthList list = list_months(m_state_dir);
    const std::vector<std::string>& paths = list.directories;
    m_unreadable_months = {list.archives.begin(), list.archives.end()};
    const std::set<std::string> present(paths.begin(), paths.end());
    for (const auto& [path, month] : m_manifest.months) {
        if (!present.contains(path) && m_index.exists()) {
            throw IndexUnusable("file_gone"_msg(path_of(path)));
        }
    }
    std::set<std::string> to_read;
    std::vector<std::string> at_rest;
    for (size_t i = 0; i < paths.size(); ++i) {
        const std::string& path = paths[i];
        const auto known = m_manifest.months.find(path);
        const auto has_changed = [&] {
            const auto info =
                depth == ScanDepth::marked_files ? info_of(path_of(path)) : fresh_info_of(path_of(path));
            return !info || info->modified_ns != known->second.modified_ns;
        };
        if (depth == ScanDepth::all_files || known == m_manifest.months.end() || also.contains(path) ||
            is_live(path, i + 1 < paths.size() ? &paths[i + 1] : nullptr) || has_changed()) {
            to_read.insert(path);
        } else {
            at_rest.push_back(path);
        }
    }
    read_months(std::move(to_read));
    if (depth == ScanDepth::live_months) {
        sample(std::move(at_rest));
    }
}

void LedgerFiles::sample(std::vector<std::string> months) {
    std::minstd_rand chance(std::random_device{}());
    std::ranges::shuffle(months, chance);
    std::vector<Fd> directories;
    std::vector<Visit> visits;
    for (auto month = months.begin(); month != months.end() && visits.size() < k_sampled_files; ++month) {
        // A sealed month is checked by its own checksums, whenever it is read.
        if (m_manifest.months.at(*month).unsealed_files == 0) {
            continue;
        }
        const int directory = directories.emplace_back(open_directory(path_of(*month))).get();
        std::vector<std::pair<std::string, FileProgress>> some;
        std::ranges::sample(table_of(*month).files, std::back_inserter(some),
                            static_cast<ptrdiff_t>(k_sampled_files - visits.size()), chance);
        for (const auto& [name, progress] : some) {
            visits.push_back({*month, name, progress, directory});
        }
    }
    read_months(run(std::move(visits)));
}

// `gpu-report ledger` may rename files meanwhile, so a month is listed again until all that it lists is
// there.
void LedgerFiles::read_months(std::set<std::string> months) {
    for (int listing = 1; !months.empty(); ++listing) {
        if (listing > k_listings) {
            throw SourceError("files_keep_vanishing"_msg(path_of(*months.begin())));
        }
        std::set<std::string> again;
        std::vector<Fd> directories;
        std::vector<Visit> visits;
        for (const std::string& month : months) {
            if (Fd directory = open_directory(path_of(month)); directory) {
                plan_month(month, directories.emplace_back(std::move(directory)).get(), visits);
            } else if (errno != ENOENT && errno != ENOTDIR) {
                throw_errno("read", path_of(month));
            } else if (m_manifest.months.contains(month) && m_index.exists()) {
                throw IndexUnusable("file_gone"_msg(path_of(month)));
            } else if (info_of_link(path_of(month))) {
                m_unreadable_months.insert(month);
            }
            if (visits.size() >= k_files_a_batch || directories.size() >= 64 || month == *months.rbegin()) {
                again.merge(run(std::exchange(visits, {})));
                directories.clear();
            }
        }
        months = std::move(again);
    }
}

void LedgerFiles::plan_month(const std::string& month, int directory, std::vector<Visit>& visits) {
    const std::string path = path_of(month);
    FileInfo before;
    std::vector<std::string> names;
    for (int listing = 0; listing < k_listings; ++listing) {
        const FileInfo now = info_of(directory).value_or(FileInfo{});
        if (listing > 0 && now.modified_ns == before.modified_ns) {
            break;
        }
        before = now;
        names = list_directory(directory, path);
    }
    const MonthFiles& known = table_of(month).files;
    // While `gpu-report ledger` replaces files, a query goes on with what the index has of them.
    const bool may_be_replaced = m_options.writable == nullptr && std::ranges::any_of(names, is_replacement);
    for (const auto& [name, progress] : known) {
        if (!may_be_replaced && !std::ranges::binary_search(names, name)) {
            throw IndexUnusable("file_gone"_msg(fmt::format("{}/{}", path, name)));
        }
    }
    MonthInfo& info = m_manifest.months[month];
    const int64_t modified_ns = settled_time_of(before);
    m_has_changed = std::exchange(info.modified_ns, modified_ns) != modified_ns || m_has_changed;
    info.has_unreadable_files = has_archived_files(names) ? 1 : 0;
    for (std::string& name : names) {
        if (is_ledger_file(name)) {
            const auto file = known.find(name);
            visits.push_back(
                {month, std::move(name), file == known.end() ? FileProgress{} : file->second, directory});
        }
    }
}

std::set<std::string> LedgerFiles::run(std::vector<Visit> visits) {
    // The largest files are those that are not named after a node, and they must not be left for last.
    std::stable_partition(visits.begin(), visits.end(), [](const Visit& file) {
        return file.name.find('@') != std::string::npos || is_sealed(file.name);
    });
    const bool is_much = !m_index.exists() || visits.size() > k_sampled_files;
    for_each_in_parallel(visits.size(), is_much ? k_reading_threads : 1, [&](size_t i) { visit(visits[i]); });
    std::set<std::string> changed_months;
    for (const Visit& file : visits) {
        if (file.is_gone) {
            changed_months.insert(file.month);
            continue;
        }
        Table& table = table_of(file.month);
        MonthInfo& month = m_manifest.months[file.month];
        if (std::exchange(table.files[file.name], file.progress) != file.progress) {
            m_has_changed = table.has_changed = true;
        }
        month.contents.add(file.contents);
        month.has_masked_files |= file.progress.is_masked;
        month.has_unreadable_files |= file.progress.is_damaged;
        if (file.damage.lines > 0) {
            month.damaged_lines += file.damage.lines;
            m_manifest.damage.add(file.damage);
        }
        if (file.is_unfinished) {
            m_unfinished[path_of(file.month) + "/" + file.name] = file.progress.lines + 1;
        } else if (!m_unfinished.empty()) {
            m_unfinished.erase(path_of(file.month) + "/" + file.name);
        }
    }
    // Only one who looks at all files again needs what it has no index for.
    const bool keeps_tables = m_options.writable == nullptr && m_options.depth == ScanDepth::all_files;
    if (visits.size() >= k_files_a_batch && changed_months.empty() && !keeps_tables) {
        if (m_options.writable != nullptr) {
            store_tables();
        }
        std::erase_if(m_tables, [&](const auto& table) {
            return m_options.writable != nullptr || !m_month_log ||
                   !m_month_log->lists_writers_of(table.first);
        });
    }
    return changed_months;
}

void LedgerFiles::visit(Visit& file) {
    const std::string path = path_of(file.month) + "/" + file.name;
    FileProgress& progress = file.progress;
    const bool is_writer = m_options.writable != nullptr;
    if (file.directory >= 0 && progress.inode != 0) {
        const auto listed =
            is_writer ? fresh_info_of(file.directory, file.name) : info_of(file.directory, file.name);
        if (listed && is_unchanged(*listed, progress)) {
            return;
        }
    }
    const Fd opened = open_regular_file(path);
    const auto info = opened ? info_of(opened.get()) : std::nullopt;
    if (!info) {
        const int error = errno;
        // A link that leads nowhere stands for records that cannot be read.
        file.is_gone = means_file_is_gone(error) && !info_of_link(path).value_or(FileInfo{}).is_link;
        errno = error;
        return file.is_gone ? void() : throw_errno("read", path);
    }
    // NFS can show a file as it was before the index read it. One that was really cut has a newer ctime.
    const bool looks_older =
        info->inode == progress.inode && info->size <= progress.size &&
        (is_writer ? info->changed_ns <= progress.changed_ns && info->size < progress.size
                   : info->size < progress.size || info->modified_ns < progress.modified_ns);
    if (!info->is_regular || looks_older || is_unchanged(*info, progress)) {
        return;
    }
    FileEnd end = read_lines(opened.get(), *info, path, file);
    // A marked file that `gpu-report ledger` has just replaced is not worth a large site's index. Repeats do
    // no harm.
    if (end == FileEnd::rewritten && !is_writer && file.directory < 0 && info->inode != progress.inode) {
        progress = {};
        end = read_lines(opened.get(), *info, path, file);
    }
    if (end == FileEnd::rewritten) {
        throw IndexUnusable("file_rewritten"_msg(path));
    }
    file.is_unfinished = end == FileEnd::unfinished;
}

FileEnd LedgerFiles::read_lines(int fd, const FileInfo& info, const std::string& path, Visit& file) {
    // Some of the file's lines, and what they come to. Those of a large file are parsed side by side.
    struct Portion {
        std::string text;
        std::vector<std::pair<size_t, uint64_t>> lines;  // the size and number of each
        UnindexedRecords::Batch batch;
        MonthContents contents;
        WriterTally tally;
        Damage damage;
        bool is_masked = false;
    };
    // A query that spelled out no UUIDs would have to read the table of them.
    const bool has_table = m_options.writable != nullptr || !m_index.exists();
    struct alignas(128) Encoder : RecordEncoder {};
    std::vector<Encoder> encoders(k_lanes, {RecordEncoder(has_table ? &m_index.devices() : nullptr)});
    const bool is_imported = file.name.starts_with(k_import_prefix);
    const Time known_until = m_month_log ? m_month_log->latest_of(file.month, stem_of(file.name)) : 0;
    const auto parse = [&](Portion& portion, RecordEncoder& encoder, std::string_view line, uint64_t number) {
        ParsedLine parsed = parse_line(line);
        if (!parsed.record) {
            portion.damage.add(path, number, parsed.problem);
            return;
        }
        Record& record = *parsed.record;
        portion.is_masked = (m_options.mask && m_options.mask(record)) || portion.is_masked;
        if (earliest_time_in(record) < m_manifest.head.pruned_before && pruning().drops(record)) {
            return;
        }
        portion.contents.add(record, is_imported);
        portion.tally.add({1, record.time <= known_until ? 1U : 0U, record.time, portion.contents.from});
        encoder.append_entry({&record, 1}, portion.batch.entries);
        if (const auto& membership = record.job.array ? record.job.array : record.job.het) {
            portion.batch.members.push_back({membership->parent, record.job.id});
        }
    };
    WriterTally tally;
    bool is_masked = false;
    const auto take = [&](std::vector<Portion> portions) {
        make_in_order(portions.size(), k_lanes, [&](size_t i, size_t thread) {
            Portion& portion = portions[i];
            if ((m_bytes_read += portion.text.size()) > m_options.max_unindexed_bytes) {
                throw TooMuchUnindexed();
            }
            for (size_t at = 0; const auto& [size, number] : portion.lines) {
                parse(portion, encoders[thread],
                      std::string_view(portion.text).substr(std::exchange(at, at + size), size), number);
            }
            return [&] {
                m_records.add(std::exchange(portion.batch, {}));
                file.damage.add(portion.damage);
                file.contents.add(portion.contents);
                tally.add(portion.tally);
                is_masked = is_masked || portion.is_masked;
            };
        });
    };
    std::vector<Portion> filling;
    BackgroundWork taking;
    const FileEnd end =
        read_new_lines(fd, info, path, file.progress, [&](std::string_view line, uint64_t number) {
            if (filling.empty() || filling.back().text.size() + line.size() > k_portion_bytes) {
                if (filling.size() == k_portions_at_once) {
                    taking.start([&, full = std::exchange(filling, {})]() mutable { take(std::move(full)); });
                }
                filling.emplace_back().text.reserve(k_portion_bytes);
            }
            filling.back().text += line;
            filling.back().lines.emplace_back(line.size(), number);
        });
    taking.wait();
    take(std::move(filling));
    file.progress.tally.add(tally);
    file.progress.is_masked |= is_masked ? 1 : 0;
    return end;
}

void LedgerFiles::forget_month(const std::string& path) {
    Damage& damage = m_manifest.damage;
    damage.lines -= std::exchange(m_manifest.months[path], {}).damaged_lines;
    std::erase_if(damage.examples,
                  [&](const std::string& example) { return example.starts_with(path_of(path) + "/"); });
    std::erase_if(m_unfinished,
                  [&](const auto& file) { return file.first.starts_with(path_of(path) + "/"); });
    m_tables[path] = {{}, true};
    m_forgotten_months.insert(path);
    m_has_changed = true;
}

void LedgerFiles::store_tables() {
    for (auto& [path, table] : m_tables) {
        if (std::exchange(table.has_changed, false)) {
            MonthInfo& month = m_manifest.months[path];
            month.files = store_blob(m_options.writable->enter("index"), to_bytes(table.files));
            month.file_count = static_cast<uint32_t>(table.files.size());
            month.unsealed_files = static_cast<uint32_t>(
                std::ranges::count_if(table.files, [](const auto& file) { return !is_sealed(file.first); }));
        }
    }
}

void LedgerFiles::note_published() {
    m_has_changed = false;
    m_bytes_read = 0;
    const StateDirectory marks = m_options.writable->enter(k_marks_directory);
    for (const auto& [name, mark] : std::exchange(m_marks, {})) {
        const MonthFiles& known = table_of(mark.cluster + "/" + mark.month).files;
        const auto file = known.find(mark.file);
        // This host may not see yet all that the other has written.
        const bool is_ahead =
            file != known.end() && file->second.inode == mark.inode && file->second.consumed < mark.size &&
            info_of(marks.fd(), name).value_or(FileInfo{}).modified() > current_time() - k_marks_trusted_for;
        if (!is_ahead) {
            remove_file(marks.fd(), name);
        }
    }
}

std::optional<std::map<std::string, WriterTally>> LedgerFiles::tallies_of(const std::string& month) {
    std::map<std::string, WriterTally> tallies;
    for (const auto& [name, progress] : table_of(month).files) {
        if (is_sealed(name)) {
            return std::nullopt;
        }
        tallies[stem_of(name)].add(progress.tally);
    }
    return tallies;
}

std::map<std::string, std::vector<std::string>> LedgerFiles::masked_files() {
    std::map<std::string, std::vector<std::string>> files;
    for (const auto& [path, month] : m_manifest.months) {
        if (month.has_masked_files == 0) {
            continue;
        }
        for (const auto& [name, progress] : table_of(path).files) {
            if (progress.is_masked != 0) {
                files[path].push_back(name);
            }
        }
    }
    return files;
}

std::set<std::string> LedgerFiles::unreadable_months() const {
    std::set<std::string> months = m_unreadable_months;
    for (const auto& [path, month] : m_manifest.months) {
        if (month.has_unreadable_files != 0) {
            months.insert(path);
        }
    }
    return months;
}

}  // namespace gpu_report
