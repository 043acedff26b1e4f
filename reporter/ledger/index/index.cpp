#include "reporter/ledger/index/index.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "reporter/ledger/index/job_names.h"
#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/index/sums.h"
#include "reporter/util/compression.h"
#include "reporter/util/file_system.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

constexpr size_t k_calls_a_list = 8;
constexpr size_t k_ids_a_reading = 16384;
// Several such lists are unpacked in memory at once.
constexpr size_t k_entry_bytes_a_list = 2 << 20;
// Less is read before another thread has started.
constexpr uint64_t k_least_bytes_a_lane = 1 << 20;

// Blobs to read, by file, each with what the reader must remember of it.
template <typename Note>
class ReadingList {
public:
    void add(uint64_t file, const Blob& blob, Note note, uint64_t base = 0) {
        auto& [blobs, notes] = m_by_file[file];
        blobs.push_back({base + blob.offset, blob.size, blob.checksum});
        notes.push_back(note);
        m_bytes += blob.size;
    }

    size_t bytes() const { return m_bytes; }

    // Up to so many lists of about the same size, which together make as few calls as this one.
    std::vector<ReadingList> split(size_t most) && {
        std::vector<ReadingList> lists(std::clamp<size_t>(m_bytes / k_least_bytes_a_lane, 1, most));
        if (lists.size() == 1) {
            lists.front() = std::move(*this);
            return lists;
        }
        uint64_t bytes = 0;
        for (const auto& [file, entry] : m_by_file) {
            for (size_t i = 0; i < entry.first.size(); bytes += entry.first[i++].size) {
                ReadingList& list = lists[bytes * lists.size() / (m_bytes + 1)];
                list.add(file, entry.first[i], entry.second[i]);
                list.m_calls = m_calls / lists.size();
            }
        }
        return lists;
    }

    template <typename ReaderOf, typename Use>
    void read(const ReaderOf& reader_of, const Use& use) const {
        for (const auto& entry : m_by_file) {
            const size_t calls = std::max<size_t>(m_calls / m_by_file.size(), 1);
            reader_of(entry.first).read(entry.second.first, calls, [&](size_t i, std::string_view bytes) {
                use(entry.second.second[i], bytes);
            });
        }
    }

private:
    std::map<uint64_t, std::pair<std::vector<Blob>, std::vector<Note>>> m_by_file;
    uint64_t m_bytes = 0;
    size_t m_calls = k_calls_a_list;
};

template <typename Range>
bool may_hold(const Range& range, const RowSelection& selection) {
    return range.first_start < selection.window.to && range.last_end >= selection.window.from &&
           (!selection.open_only || range.has_open_runs != 0);
}

// The shortest part that will do.
SegmentInfo::Part part_for(const SegmentInfo& info, const RowSelection& selection) {
    const auto& cuts = selection.sums_between;
    const auto is_uncut = [&](Window time) {
        const auto next = std::ranges::upper_bound(cuts, time.from);
        return next == cuts.end() || time.to <= *next;
    };
    // One user's rows are fewer than the sums of all.
    if (cuts.empty() || selection.wants_user) {
        return SegmentInfo::row_blocks;
    }
    return info.sums_layout.rows > 0 && is_uncut(info.time()) ? SegmentInfo::sums
           : info.monthly_layout.rows > 0 && std::ranges::all_of(sure_months_in(info.time()), is_uncut)
               ? SegmentInfo::monthly_sums
               : SegmentInfo::row_blocks;
}

// Leaves out the blocks that cannot have one of the largest runs. `is_certain` tells that a block's rows all
// count.
void keep_largest(std::vector<std::pair<const SegmentInfo*, RowBlock>>& blocks, size_t runs, RunSize by,
                  Window window, const std::function<bool(uint32_t segment, const RowBlock&)>& is_certain) {
    const auto size_of = [by](const RowBlock& block) { return block.largest.at(static_cast<size_t>(by)); };
    std::vector<double> sizes;
    for (const auto& [info, block] : blocks) {
        if (block.has_open_runs == 0 && block.first_start >= window.from && block.last_end < window.to &&
            is_certain(info->number, block)) {
            sizes.push_back(size_of(block));
        }
    }
    if (runs > 0 && sizes.size() >= runs) {
        const auto last = sizes.begin() + static_cast<ptrdiff_t>(runs - 1);
        std::ranges::nth_element(sizes, last, std::greater{});
        std::erase_if(blocks, [&, least = *last * (1 - 1e-9) - 1e-3](const auto& entry) {
            return entry.second.has_open_runs == 0 && size_of(entry.second) < least;
        });
    }
}

}  // namespace

// NFS looks at a directory afresh when it is opened, so the manifest that we then find is the newest.
Index::Index(const std::string& state_dir, bool is_wanted)
    : m_path(state_dir + "/index"), m_directory(open_directory(m_path)) {
    if (!is_wanted || (!m_directory && errno == ENOENT)) {
        return;
    }
    if (!m_directory) {
        throw IndexUnusable(about(m_path, verbatim(std::strerror(errno))));
    }
    try {
        const RootedFile file(m_directory.get(), "manifest", m_path + "/manifest");
        manifest = Manifest(file);
        m_checked_at = file.modified();
        m_published_files = manifest.files();
    } catch (const IndexUnusable&) {
        if (path_exists(m_path + "/manifest") || errno != ENOENT) {
            throw;
        }
    }
}

BlobReader Index::open(uint64_t file) const {
    return {m_directory.get(), index_file_name(file), m_path + "/" + index_file_name(file)};
}

const BlobReader& Index::reader_of(uint64_t file) {
    const std::lock_guard lock(m_mutex);
    const auto known = m_readers.find(file);
    return (known != m_readers.end() ? known : m_readers.emplace(file, open(file)).first)->second;
}

void Index::reopen() {
    m_directory = open_directory(m_path);
    m_checked_at = current_time();
    m_published_files = manifest.files();
    m_readers.clear();
    m_held = {};
    m_devices.reset();
}

uint64_t Index::size_of(uint64_t file) const {
    return info_of(m_directory.get(), index_file_name(file)).value_or(FileInfo{}).size;
}

const SegmentInfo* Index::find_segment(uint32_t number) const {
    const auto info = std::ranges::lower_bound(manifest.segments, number, {}, &SegmentInfo::number);
    return info != manifest.segments.end() && info->number == number ? &*info : nullptr;
}

void Index::read_parts(const Segments& segments, SegmentInfo::Part part, const PartSink& sink) {
    ReadingList<const SegmentInfo*> list;
    for (const SegmentInfo* info : segments) {
        list.add(info->file, info->parts[part], info);
    }
    list.read(std::bind_front(&Index::reader_of, this),
              [&](const SegmentInfo* info, std::string_view bytes) { sink(*info, bytes); });
}

void Index::scan(const RowSelection& selection, std::span<const NameId> users, const Outdated& outdated,
                 size_t most_lanes, const LaneSink& sink) {
    std::set<uint32_t> to_filter = outdated.segments;
    for (const JobId id : manifest.replaced) {
        to_filter.insert(id / k_segment_ids);
    }
    Segments by_rows;
    using Note = std::pair<RowLayout, uint32_t>;
    ReadingList<Note> of_sums;
    for (const SegmentInfo& info : manifest.segments) {
        if (!may_hold(info, selection)) {
            continue;
        }
        if (const auto part = part_for(info, selection);
            part == SegmentInfo::row_blocks || to_filter.contains(info.number)) {
            by_rows.push_back(&info);
        } else {
            of_sums.add(info.file, info.parts.at(part),
                        {part == SegmentInfo::sums ? info.sums_layout : info.monthly_layout, info.number});
        }
    }
    std::vector<std::pair<const SegmentInfo*, RowBlock>> blocks;
    read_parts(by_rows, SegmentInfo::row_blocks, [&](const SegmentInfo& info, std::string_view bytes) {
        for (const RowBlock& block : items_of<RowBlock>(bytes)) {
            const auto user = std::ranges::lower_bound(users, block.first_user);
            if ((block.serves & RowBlock::bit_of(selection.measures)) != 0 &&
                (block.has_gpu_jobs != 0 || selection.cpu_jobs_too) && may_hold(block, selection) &&
                (!selection.wants_user || (user != users.end() && *user <= block.last_user))) {
                blocks.emplace_back(&info, block);
            }
        }
    });
    if (selection.largest_runs) {
        keep_largest(blocks, selection.largest_runs->first, selection.largest_runs->second, selection.window,
                     [&](uint32_t segment, const RowBlock& block) {
                         return !to_filter.contains(segment) &&
                                (!selection.wants_user || block.first_user == block.last_user);
                     });
    }
    ReadingList<Note> list;
    for (const auto& [info, block] : std::exchange(blocks, {})) {
        list.add(info->file, block.blob, {block.layout, info->number}, info->body.offset);
    }
    const auto is_current = [&](JobId job, uint32_t segment) {
        return !outdated.has_job(job) &&
               (segment == k_recent_segment || !std::ranges::binary_search(manifest.replaced, job));
    };
    const std::array lists{std::move(of_sums).split(most_lanes), std::move(list).split(most_lanes)};
    for_each_in_parallel(std::max(lists[0].size(), lists[1].size()), most_lanes, [&](size_t lane) {
        std::vector<UsageRow> kept;
        const auto use = [&](const Note& note, std::string_view bytes) {
            const RowBatch rows = note.first.batch_in(bytes);
            if (!to_filter.contains(note.second)) {
                sink(lane, rows);
                return;
            }
            kept.clear();
            std::ranges::copy_if(rows, std::back_inserter(kept),
                                 [&](const UsageRow& row) { return is_current(row.job, note.second); });
            sink(lane, {kept, rows.columns});
        };
        for (const auto& by_lane : lists) {
            if (lane < by_lane.size()) {
                by_lane[lane].read(std::bind_front(&Index::reader_of, this), use);
            }
        }
    });
}

void Index::read_entries(const Segments& segments, SegmentInfo::Part part, std::span<const JobId> ids,
                         const EntrySink& sink) {
    struct Note {
        JobId base;
        JobId last;
        uint32_t segment;
        size_t first_id;
    };
    ReadingList<Note> list;
    read_parts(segments, part, [&](const SegmentInfo& info, std::string_view bytes) {
        for (const RecordBlock& block : items_of<RecordBlock>(bytes)) {
            if (const auto id = std::ranges::lower_bound(ids, block.first);
                id != ids.end() && *id <= block.last) {
                list.add(info.file, block.blob,
                         {block.first, block.last, info.number, static_cast<size_t>(id - ids.begin())},
                         info.body.offset);
            }
        }
    });
    struct Found {
        size_t place_of_id;
        size_t size;
        uint32_t segment;
    };
    const size_t most_lists = std::max(k_lanes, list.bytes() / k_entry_bytes_a_list);
    const auto lists = std::move(list).split(most_lists);
    make_in_order(lists.size(), k_lanes, [&](size_t number, size_t) {
        std::string bytes;
        std::vector<Found> found;
        lists[number].read(std::bind_front(&Index::reader_of, this), [&](const Note& note,
                                                                         std::string_view frame) {
            const std::string entries = decompress_zstd(frame);
            size_t i = note.first_id;
            for (std::string_view rest = entries; !rest.empty() && i < ids.size() && ids[i] <= note.last;) {
                const RecordEntry entry = take_entry(rest, note.base);
                while (i < ids.size() && ids[i] < entry.job) {
                    ++i;
                }
                if (i < ids.size() && ids[i] == entry.job) {
                    bytes += entry.records;
                    found.push_back({i++, entry.records.size(), note.segment});
                }
            }
        });
        return [&sink, bytes = std::move(bytes), found = std::move(found)] {
            for (size_t at = 0; const auto& [place_of_id, size, segment] : found) {
                sink(place_of_id, std::string_view(bytes).substr(std::exchange(at, at + size), size),
                     segment);
            }
        };
    });
}

void Index::read_entries(SegmentInfo::Part part, std::span<const JobId> ids, const EntrySink& sink) {
    std::vector<bool> is_recent(ids.size());
    if (const SegmentInfo* recent = find_segment(k_recent_segment)) {
        read_entries({recent}, part, ids, [&](size_t i, std::string_view entry, uint32_t segment) {
            is_recent[i] = true;
            sink(i, entry, segment);
        });
    }
    Segments others;
    std::vector<JobId> other_ids;
    std::vector<size_t> places;
    for (size_t i = 0; i < ids.size(); ++i) {
        // One that is replaced may have no runs any more.
        if (is_recent[i] || ids[i] == 0 || std::ranges::binary_search(manifest.replaced, ids[i])) {
            continue;
        }
        if (others.empty() || others.back()->number != ids[i] / k_segment_ids) {
            const SegmentInfo* info = find_segment(ids[i] / k_segment_ids);
            if (info == nullptr) {
                continue;
            }
            others.push_back(info);
        }
        other_ids.push_back(ids[i]);
        places.push_back(i);
    }
    read_entries(others, part, other_ids, [&](size_t i, std::string_view entry, uint32_t segment) {
        sink(places[i], entry, segment);
    });
}

void Index::hold(SegmentInfo::Part part, std::span<const JobId> ids) {
    HeldEntries held(ids);
    read_entries(part, ids, [&](size_t i, std::string_view entry, uint32_t) { held.add(i, entry); });
    m_held.at(part) = std::move(held);
    devices();
}

void Index::find_entries(SegmentInfo::Part part, std::span<const JobId> ids, const EntrySink& sink) {
    size_t found = 0;
    m_held.at(part).read(ids, [&](size_t i, std::string_view entry) {
        ++found;
        sink(i, entry, 0);
    });
    if (found < ids.size()) {
        read_entries(part, ids, sink);
    }
}

std::vector<IndexedJob> Index::fetch(std::span<const JobId> ids) {
    std::vector<IndexedJob> jobs(ids.size());
    find_entries(SegmentInfo::record_blocks, ids, [&](size_t i, std::string_view entry, uint32_t segment) {
        jobs[i] = {std::string(entry), segment};
    });
    return jobs;
}

void Index::read_runs(std::span<const JobId> ids, GpuNames names, const RunSink& sink) {
    const DeviceTable* table = nullptr;  // kept, since devices() takes a lock
    std::function<const DeviceTable&()> table_of;
    if (names == GpuNames::given) {
        table_of = [&]() -> const DeviceTable& {
            if (table == nullptr) {
                table = &devices();
            }
            return *table;
        };
    }
    std::string bytes;
    std::vector<std::pair<size_t, size_t>> entries;  // the offset and size of each
    std::vector<Run> runs;
    for (size_t first = 0; first < ids.size(); first += k_ids_a_reading) {
        const auto some = ids.subspan(first, std::min(ids.size() - first, k_ids_a_reading));
        bytes.clear();
        entries.assign(some.size(), {});
        find_entries(SegmentInfo::run_blocks, some, [&](size_t i, std::string_view entry, uint32_t) {
            entries[i] = {bytes.size(), entry.size()};
            bytes += entry;
        });
        for (size_t i = 0; i < some.size(); ++i) {
            if (const auto [offset, size] = entries[i]; size > 0) {
                decode_runs(some[i], std::string_view(bytes).substr(offset, size), table_of, runs);
                sink(runs);
            }
        }
    }
}

std::vector<JobId> Index::recent_ids() {
    std::vector<JobId> ids;
    if (const SegmentInfo* recent = find_segment(k_recent_segment)) {
        const SegmentBytes segment = read(*recent);
        for (const RecordBlock& block : items_of<RecordBlock>(segment.parts[SegmentInfo::record_blocks])) {
            const std::string entries =
                decompress_zstd(std::string_view(segment.body).substr(block.blob.offset, block.blob.size));
            for (std::string_view rest = entries; !rest.empty();) {
                ids.push_back(take_entry(rest, block.first).job);
            }
        }
    }
    return ids;
}

std::vector<JobId> Index::members_of(JobId parent) {
    Segments segments;
    for (const SegmentInfo& info : manifest.segments) {
        if (info.first_parent <= parent && parent <= info.last_parent) {
            segments.push_back(&info);
        }
    }
    std::vector<JobId> jobs;
    read_parts(segments, SegmentInfo::members, [&](const SegmentInfo&, std::string_view frame) {
        const std::string members = decompress_zstd(frame);
        for (const Member& member : items_of<Member>(members)) {
            if (member.parent == parent) {
                jobs.push_back(member.job);
            }
        }
    });
    return jobs;
}

std::vector<JobId> Index::jobs_named(const std::function<bool(const std::string&)>& is_wanted,
                                     Window window) {
    Segments segments;
    for (const SegmentInfo& info : manifest.segments) {
        if (may_hold(info, {window})) {
            segments.push_back(&info);
        }
    }
    std::vector<JobId> jobs;
    read_parts(segments, SegmentInfo::names, [&](const SegmentInfo&, std::string_view frame) {
        JobNames::find(decompress_zstd(frame), is_wanted, jobs);
    });
    return distinct(std::move(jobs));
}

DeviceTable& Index::devices() {
    const std::lock_guard lock(m_mutex);
    if (!m_devices) {
        m_devices = std::make_unique<DeviceTable>(read(manifest.head.devices));
    }
    return *m_devices;
}

std::string Index::read(const StoredBlob& stored) const {
    return stored.file == 0 ? std::string() : decompress_zstd(open(stored.file).read(stored.blob));
}

SegmentBytes Index::read(const SegmentInfo& info) {
    const BlobReader& reader = reader_of(info.file);
    SegmentBytes segment{info, reader.read(info.body), {}};
    reader.read(info.parts, 1, [&](size_t part, std::string_view bytes) { segment.parts.at(part) = bytes; });
    return segment;
}

void Index::verify(bool all_files) {
    const int64_t published_ns = info_of(m_directory.get(), "manifest").value_or(FileInfo{}).modified_ns;
    std::set<uint64_t> files;
    for (const uint64_t file : m_published_files) {
        const auto info = all_files ? std::nullopt : info_of(m_directory.get(), index_file_name(file));
        if (!info || info->modified_ns > published_ns) {
            files.insert(file);
        }
    }
    for (const SegmentInfo& info : manifest.segments) {
        if (files.contains(info.file)) {
            read(info);
        }
    }
    std::vector<StoredBlob> blobs{manifest.head.devices};
    for (const auto& [path, month] : manifest.months) {
        blobs.push_back(month.files);
    }
    for (const StoredBlob& stored : blobs) {
        if (files.contains(stored.file)) {
            read(stored);
        }
    }
}

StoredBlob store_blob(const StateDirectory& index, std::string_view bytes) {
    BlobWriter writer(index);
    const Blob blob = writer.add(compress_zstd(bytes, 1));
    return {writer.commit(), blob};
}

}  // namespace gpu_report
