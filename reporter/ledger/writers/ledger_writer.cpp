#include "reporter/ledger/writers/ledger_writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "reporter/model/site.h"
#include "reporter/util/accounts.h"
#include "reporter/util/file_system.h"
#include "reporter/util/log.h"
#include "reporter/util/parallel.h"
#include "spank/base/random_id.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

StateDirectory open_state(const std::string& path) {
    if (!can_write(path)) {
        const int error = errno;
        throw SourceError(joined(
            {"cannot_write_state_directory"_msg(path, std::strerror(error)),
             error == ENOENT ? "mount_or_create_state_directory"_msg : "run_as_state_directory_owner"_msg},
            ". "));
    }
    return StateDirectory(path);
}

Fd take_lock(const StateDirectory& state) {
    Fd lock = state.enter("sync").open_lock("lock");
    if (!lock_file(lock.get(), false)) {
        log_note("waiting_for_other_writer"_msg);
        lock_file(lock.get(), true);
    }
    return lock;
}

}  // namespace

LedgerWriter::LedgerWriter(const std::string& state_dir, const std::string& role, TimeZone zone_of_files)
    : m_was_open(!info_of(state_dir).value_or(FileInfo{}).is_closed_to_others()),
      m_state(open_state(state_dir)),
      m_name(role + "@" + host_name()),
      m_lock(take_lock(m_state)),
      m_forgotten(state_dir),
      m_pruning(Pruning::read(state_dir)),
      m_zone_of_files(std::move(zone_of_files)) {
    maintain_privacy(m_state);
}

void LedgerWriter::follow_privacy(const SlurmPrivacy& slurm) {
    if (gpu_report::follow_privacy(m_state, slurm) == Secrecy::closed && std::exchange(m_was_open, false)) {
        log_note("state_directory_now_closed"_msg(state_dir()));
    }
}

void LedgerWriter::open_ledger(bool use_index) {
    // Before any file is looked at, so that what is written from now on has a mark.
    m_state.enter(k_marks_directory);
    m_state.enter("index");
    m_ledger.reset();
    m_ledger =
        std::make_unique<Ledger>(state_dir(), use_index,
                                 LedgerOptions{.depth = ScanDepth::live_months,
                                               .writable = &m_state,
                                               .mask = std::bind_front(&Forgotten::mask, &m_forgotten)});
}

void LedgerWriter::with_ledger(const std::function<void(Ledger&)>& use) {
    try {
        if (m_ledger) {
            m_ledger->catch_up(std::exchange(m_own_marks, {}));
        } else {
            open_ledger(true);
        }
        use(*m_ledger);
    } catch (const IndexUnusable& error) {
        rebuild_index(nullptr);
        log_note("rebuilt_index"_msg(error.message()));
        use(*m_ledger);
    }
}

// A writer that was killed can leave half a line. No reader has stepped past it, and its record comes again.
void LedgerWriter::drop_torn_line(const std::string& cluster, Time now) const {
    const StateDirectory month =
        m_state.enter("ledger").enter(file_name_for(cluster)).enter(ledger_month(now));
    const std::string name = file_name_for(m_name) + ".jsonl";
    const Fd writable = month.open_file(name);
    const Fd readable = open_regular_file(month.fd(), name);
    const uint64_t size = info_of(writable.get()).value_or(FileInfo{}).size;
    std::string tail(std::min<uint64_t>(size, 65536), '\0');
    read_at(readable.get(), tail.data(), tail.size(), size - tail.size(), month.path());
    const size_t last_break = tail.rfind('\n');
    const std::string_view last_line = std::string_view(tail).substr(last_break + 1);
    if (last_break != std::string::npos && !last_line.empty() && !parse_line(last_line).record &&
        !truncate_file(writable.get(), size - last_line.size())) {
        throw_errno("mend", month.path() + "/" + name);
    }
}

void LedgerWriter::append(std::vector<Record> records) {
    std::map<std::string, std::string> lines_by_cluster;
    // Counting on from one id spares a call to the kernel for each.
    const uint64_t first_id = std::stoull(random_id(), nullptr, 16);
    make_parts_in_order(records.size(), k_small_items_a_part, [&](size_t first, size_t end) {
        std::map<std::string, std::string> some;
        for (size_t i = first; i < end; ++i) {
            // Its memory is freed while that is still in the processor's cache.
            Record record = std::move(records[i]);
            record.id = fmt::format(FMT_COMPILE("{:016x}"), first_id + i);
            some[record.job.cluster].append(to_line(record)).push_back('\n');
        }
        return [&lines_by_cluster, some = std::move(some)] {
            for (const auto& [cluster, lines] : some) {
                lines_by_cluster[cluster] += lines;
            }
        };
    });
    const Time now = std::time(nullptr);
    for (const auto& [cluster, lines] : lines_by_cluster) {
        drop_torn_line(cluster, now);
        m_own_marks.push_back(append_to_ledger(m_state, cluster, m_name, lines, now));
    }
}

void LedgerWriter::add_new_records(std::vector<Record> records, RecordStore& store, RecordCounts& counts) {
    counts.pruned +=
        static_cast<int64_t>(std::erase_if(records, std::bind_front(&Pruning::drops, &m_pruning)));
    std::ranges::for_each(records, std::bind_front(&Forgotten::mask, &m_forgotten));
    append(deduplicate(std::move(records), store, m_zone_of_files, counts));
}

void LedgerWriter::add_site_changes(std::vector<Record> records, RecordStore& store) {
    if (records.empty()) {
        return;
    }
    std::ranges::for_each(records, std::bind_front(&Forgotten::mask, &m_forgotten));
    const Record model = records.front();
    const bool of_nodes = model.kind == RecordKind::node;
    auto last = Site(store.records_of(0)).latest(model.job.cluster, model.kind);
    std::erase_if(records, [&](const Record& record) {
        const auto known = last.extract(subject_of(record));
        return known && known.mapped().installed == record.installed &&
               known.mapped().parent_account == record.parent_account &&
               known.mapped().usage_factor == record.usage_factor;
    });
    // What is left is gone from Slurm. An account keeps its place, so that its old jobs do.
    for (auto& [name, record] : last) {
        if (of_nodes && !record.installed.empty()) {
            record.installed.clear();
            record.time = model.time;
            records.push_back(std::move(record));
        }
    }
    append(std::move(records));
}

void LedgerWriter::update_index(Warnings* warnings, bool tidy) {
    with_ledger([&](Ledger& ledger) {
        ledger.update_index(tidy);
        if (warnings != nullptr) {
            ledger.add_warnings(*warnings);
        }
    });
}

void LedgerWriter::rebuild_index(Warnings* warnings) {
    open_ledger(false);
    m_ledger->update_index(true);
    if (warnings != nullptr) {
        m_ledger->add_warnings(*warnings);
    }
}

}  // namespace gpu_report
