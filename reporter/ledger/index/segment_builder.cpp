#include "reporter/ledger/index/segment_builder.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>
#include <utility>

#include "reporter/ledger/index/sums.h"
#include "reporter/model/history.h"
#include "reporter/util/compression.h"
#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

constexpr size_t k_rows_a_block = 512;
// Each block costs a scan as much as a dozen rows do.
constexpr size_t k_least_rows_a_block = 256;
constexpr size_t k_record_block_bytes = 48 << 10;
constexpr size_t k_run_block_bytes = 4 << 10;
// A list of one user's runs unpacks many blocks.
constexpr int k_zstd_level_of_runs = -8;

struct JobRows {
    bool is_cpu_job;
    NameId user;
    uint32_t start;
    std::span<const UsageRow> rows;
};

std::string pack_rows(std::vector<UsageRow> rows, const RowColumns& columns, RowLayout& layout) {
    layout = {static_cast<uint32_t>(rows.size()), 0};
    for (size_t column = 0; column < k_column_count; ++column) {
        const auto has_value = [&](const UsageRow& row) { return columns.value(column, row).has_value(); };
        layout.columns |=
            !columns.at(column).empty() && std::ranges::any_of(rows, has_value) ? 1U << column : 0;
    }
    std::vector<double> values(rows.size() * static_cast<size_t>(std::popcount(layout.columns)));
    auto value = values.begin();
    for (uint32_t bits = layout.columns; bits != 0; bits &= bits - 1) {
        value = std::transform(rows.begin(), rows.end(), value, [&](const UsageRow& row) {
            return columns.value(static_cast<size_t>(std::countr_zero(bits)), row).value_or(NAN);
        });
    }
    for (uint32_t position = 0; position < rows.size(); ++position) {
        rows[position].position = position;
    }
    std::string bytes;
    bytes.reserve(bytes_of(rows).size() + bytes_of(values).size());
    return std::move(bytes.append(bytes_of(rows)).append(bytes_of(values)));
}

// Notes what lets a scan skip the block.
void describe_rows(const RowBatch& rows, RowBlock& block) {
    decltype(block.largest) of_run{};
    for (const UsageRow& row : rows) {
        const auto size = [&](RunSize kind) -> double& { return of_run.at(static_cast<size_t>(kind)); };
        if (row.has(UsageRow::first_of_run)) {
            of_run = {};
            size(RunSize::wait) = rows.columns.value(k_wait_column, row).value_or(0);
        }
        if (const Seconds length = row.end - row.start; !row.has(UsageRow::measure)) {
            const auto suspended =
                static_cast<Seconds>(rows.columns.value(k_suspended_column, row).value_or(0));
            size(RunSize::gpu_seconds) += row.gpus * static_cast<double>(length);
            size(RunSize::cpu_seconds) += cpu_seconds(row.cpus, length, length, suspended);
        }
        std::ranges::transform(block.largest, of_run, block.largest.begin(), std::ranges::max);
        block.first_start = std::min(block.first_start, row.start);
        block.last_end = std::max(block.last_end, row.ending() == Ending::unlimited ? UINT32_MAX : row.end);
        block.has_open_runs = is_open(row.ending()) ? 1 : block.has_open_runs;
    }
}

void append_row_blocks(const RowBatch& all, uint16_t serves, const std::vector<NameId>& users_by_labels,
                       std::string& body, std::vector<RowBlock>& blocks) {
    std::vector<JobRows> jobs;
    for_each_job(all, [&](std::span<const UsageRow> rows) {
        jobs.push_back(
            {!rows[0].has(UsageRow::of_gpu_job), users_by_labels[rows[0].labels], rows[0].start, rows});
    });
    radix_sort(jobs, [](const JobRows& job) { return job.start; });
    radix_sort(jobs, [](const JobRows& job) { return job.user; });
    radix_sort(jobs, [](const JobRows& job) { return job.is_cpu_job ? 1U : 0U; });
    for (auto job = jobs.begin(); job != jobs.end();) {
        const JobRows first = *job;
        RowBlock& block = blocks.emplace_back();
        block.serves = serves;
        block.first_user = block.last_user = first.user;
        block.has_gpu_jobs = first.is_cpu_job ? 0 : 1;
        std::vector<UsageRow> rows;
        rows.reserve(k_rows_a_block);
        for (; job != jobs.end() && job->is_cpu_job == first.is_cpu_job &&
               rows.size() < (job->user == block.last_user ? k_rows_a_block : k_least_rows_a_block);
             ++job) {
            block.last_user = job->user;
            rows.insert(rows.end(), job->rows.begin(), job->rows.end());
        }
        describe_rows({rows, all.columns}, block);
        block.blob = append_blob(body, pack_rows(std::move(rows), all.columns, block.layout));
    }
}

}  // namespace

template <typename Item>
void SegmentBuilder::add_entry(const std::vector<Item>& items, size_t block_bytes, Entries& entries) {
    const JobId id = items.front().job.id;
    if (entries.open.empty()) {
        entries.blocks.push_back({{}, id, id});
    }
    entries.blocks.back().last = id;
    m_encoder.append_entry(items, entries.open, entries.blocks.back().first);
    // The site's records are many, and few queries want them.
    if (entries.open.size() >= block_bytes || id == 0) {
        finish_block(entries);
    }
}

void SegmentBuilder::add(const std::vector<Record>& records, const std::vector<Run>& runs,
                         const std::vector<Run>& runs_of_rows) {
    const JobId id = records.front().job.id;
    add_entry(records, k_record_block_bytes, m_records);
    if (!runs.empty()) {
        add_entry(runs, k_run_block_bytes, m_runs);
    }
    for (const Record& record : records) {
        if (const auto& membership = record.job.array ? record.job.array : record.job.het) {
            m_members.push_back({membership->parent, id});
        }
    }
    std::ranges::for_each(runs, [&](const Run& run) { m_names.add(run.job.name, id); });
    append_rows(runs_of_rows, m_dictionary, m_table);
}

void SegmentBuilder::finish_block(Entries& entries) const {
    if (!entries.open.empty()) {
        entries.blocks.back().blob = append_blob(
            entries.frames,
            compress_zstd(entries.open, &entries == &m_runs ? k_zstd_level_of_runs : m_zstd_level));
        entries.open.clear();
    }
}

SegmentBytes SegmentBuilder::finish(Dictionary& dictionary, std::mutex& mutex) {
    finish_block(m_records);
    finish_block(m_runs);
    std::vector<NameId> names;
    std::vector<uint32_t> labels;
    std::vector<NameId> users_by_labels;
    {
        const std::lock_guard lock(mutex);
        for (const std::string& name : m_dictionary.names()) {
            names.push_back(dictionary.add(name));
        }
        // Rows are read user by user, and so then is whatever a query keeps by their labels.
        labels.resize(m_dictionary.labels().size());
        std::vector<uint32_t> by_user(labels.size());
        std::iota(by_user.begin(), by_user.end(), 0);
        std::ranges::stable_sort(by_user, {},
                                 [&](uint32_t own) { return names[m_dictionary.labels()[own].user]; });
        for (const uint32_t own : by_user) {
            labels[own] = dictionary.add(
                m_dictionary.labels()[own].with_each([&](NameId name) { return names[name]; }));
        }
        for (const Labels& shared : dictionary.labels()) {
            users_by_labels.push_back(shared.user);
        }
    }
    for (UsageRow& row : m_table.rows) {
        row.node = names[row.node];
        row.labels = labels[row.labels];
    }

    for (RecordBlock& block : m_runs.blocks) {
        block.blob.offset += m_records.frames.size();
    }
    SegmentBytes segment{{}, std::move(m_records.frames) + std::exchange(m_runs.frames, {}), {}};
    SegmentInfo& info = segment.info;
    info.number = m_number;
    segment.body.reserve(segment.body.size() + m_table.rows.size() * 2 * sizeof(UsageRow));
    const size_t all_rows = m_table.rows.size();
    const auto measures = static_cast<size_t>(
        std::ranges::count_if(m_table.rows, [](const UsageRow& row) { return row.has(UsageRow::measure); }));
    const RowTable joined = measures * 2 > all_rows ? join_measures(m_table.batch()) : RowTable();
    const bool has_joined_copy = !joined.rows.empty() && joined.rows.size() < all_rows / 4 * 3;
    const RowTable& shortest = has_joined_copy ? joined : m_table;
    std::vector<RowBlock> blocks;
    // From the shortest copy on, each serves those that no shorter one does.
    uint16_t serves = 0;
    const auto add_copy = [&](const RowBatch& rows) {
        append_row_blocks(rows, std::exchange(serves, 0), users_by_labels, segment.body, blocks);
    };
    serves |= RowBlock::bit_of(MeasureRows::none);
    if (measures * 4 > all_rows) {
        std::vector<UsageRow> holdings = shortest.rows;
        std::erase_if(holdings, [](const UsageRow& row) { return row.has(UsageRow::measure); });
        add_copy({holdings, shortest.batch().columns});
    }
    serves |= RowBlock::bit_of(MeasureRows::joined);
    if (has_joined_copy) {
        add_copy(joined.batch());
    }
    serves |= RowBlock::bit_of(MeasureRows::of_each_gpu);
    add_copy(m_table.batch());
    for (const RowBlock& block : blocks) {
        info.first_start = std::min(info.first_start, block.first_start);
        info.last_end = std::max(info.last_end, block.last_end);
        info.has_open_runs |= block.has_open_runs;
    }
    segment.parts[SegmentInfo::row_blocks] = bytes_of(blocks);
    segment.parts[SegmentInfo::record_blocks] = bytes_of(m_records.blocks);
    segment.parts[SegmentInfo::run_blocks] = bytes_of(m_runs.blocks);
    const auto add_sums = [&](const std::vector<Window>& periods, SegmentInfo::Part part, RowLayout& layout) {
        if (const RowTable sums = sum_rows(shortest.batch(), periods);
            sums.rows.size() <= shortest.rows.size() / 3 * 2) {
            segment.parts.at(part) = pack_rows(sums.rows, sums.batch().columns, layout);
        }
    };
    add_sums({info.time()}, SegmentInfo::sums, info.sums_layout);
    if (const std::vector<Window> months =
            info.has_open_runs == 0 ? sure_months_in(info.time()) : std::vector<Window>{};
        !months.empty() && months.front() != info.time()) {
        add_sums(months, SegmentInfo::monthly_sums, info.monthly_layout);
    }
    if (const std::vector<Member> members = distinct(std::move(m_members)); !members.empty()) {
        info.first_parent = members.front().parent;
        info.last_parent = members.back().parent;
        segment.parts[SegmentInfo::members] = compress_zstd(bytes_of(members), m_zstd_level);
    }
    segment.parts[SegmentInfo::names] = compress_zstd(m_names.bytes(), m_zstd_level);
    return segment;
}

}  // namespace gpu_report
