#include "reporter/ledger/index/segment_builder.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "reporter/ledger/index/sums.h"
#include "reporter/model/history.h"
#include "reporter/util/compression.h"

namespace gpu_report {
namespace {

constexpr size_t k_rows_a_block = 512;
constexpr size_t k_record_block_bytes = 48 << 10;
constexpr size_t k_run_block_bytes = 16 << 10;
// A list of one user's runs unpacks nearly all blocks.
constexpr int k_zstd_level_of_runs = -8;

struct JobRows {
    bool is_cpu_job;
    NameId user;
    uint32_t start;
    std::span<const UsageRow> rows;
};

std::string pack_rows(std::vector<UsageRow> rows, const RowColumns& columns, RowLayout& layout) {
    layout = {static_cast<uint32_t>(rows.size()), 0};
    std::vector<double> values;
    for (size_t column = 0; column < k_column_count; ++column) {
        if (std::ranges::any_of(
                rows, [&](const UsageRow& row) { return columns.value(column, row).has_value(); })) {
            layout.columns |= 1U << column;
            for (const UsageRow& row : rows) {
                values.push_back(columns.value(column, row).value_or(NAN));
            }
        }
    }
    for (uint32_t position = 0; position < rows.size(); ++position) {
        rows[position].position = position;
    }
    return std::string(bytes_of(rows)).append(bytes_of(values));
}

void append_row_blocks(const RowTable& table, RowBlock::Copy copy, const std::vector<NameId>& users_by_labels,
                       std::string& body, std::vector<RowBlock>& blocks) {
    std::vector<JobRows> jobs;
    for_each_job(table.rows, [&](std::span<const UsageRow> rows) {
        jobs.push_back(
            {!rows[0].has(UsageRow::of_gpu_job), users_by_labels[rows[0].labels], rows[0].start, rows});
    });
    std::ranges::stable_sort(
        jobs, {}, [](const JobRows& job) { return std::tuple(job.is_cpu_job, job.user, job.start); });
    for (auto job = jobs.begin(); job != jobs.end();) {
        const JobRows first = *job;
        std::vector<UsageRow> rows;
        for (; job != jobs.end() && job->user == first.user && job->is_cpu_job == first.is_cpu_job &&
               rows.size() < k_rows_a_block;
             ++job) {
            rows.insert(rows.end(), job->rows.begin(), job->rows.end());
        }
        RowBlock& block = blocks.emplace_back();
        block.copy = copy;
        block.user = first.user;
        block.has_gpu_jobs = first.is_cpu_job ? 0 : 1;
        double of_run = 0;
        for (const UsageRow& row : rows) {
            of_run = (row.has(UsageRow::first_of_run) ? 0 : of_run) +
                     (row.has(UsageRow::measure) ? 0 : row.gpus * (row.end - row.start));
            block.most_gpu_seconds = std::max(block.most_gpu_seconds, of_run);
            block.first_start = std::min(block.first_start, row.start);
            block.last_end =
                std::max(block.last_end, row.ending() == Ending::unlimited ? UINT32_MAX : row.end);
            block.has_open_runs = is_open(row.ending()) ? 1 : block.has_open_runs;
        }
        block.blob = append_blob(body, pack_rows(std::move(rows), table.batch().columns, block.layout));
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
            labels[own] = dictionary.add(m_dictionary.labels()[own], m_dictionary);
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
    segment.body.reserve(segment.body.size() + m_table.rows.size() * sizeof(UsageRow));
    const bool has_many_measures =
        std::ranges::count_if(m_table.rows, [](const UsageRow& row) { return row.has(UsageRow::measure); }) *
            2 >
        std::ssize(m_table.rows);
    const RowTable joined = has_many_measures ? join_measures(m_table.batch()) : RowTable();
    const bool has_two_copies = has_many_measures && joined.rows.size() < m_table.rows.size() / 4 * 3;
    std::vector<RowBlock> blocks;
    append_row_blocks(m_table, has_two_copies ? RowBlock::detailed : RowBlock::only, users_by_labels,
                      segment.body, blocks);
    if (has_two_copies) {
        append_row_blocks(joined, RowBlock::with_joined_measures, users_by_labels, segment.body, blocks);
    }
    for (const RowBlock& block : blocks) {
        info.first_start = std::min(info.first_start, block.first_start);
        info.last_end = std::max(info.last_end, block.last_end);
        info.has_open_runs |= block.has_open_runs;
    }
    segment.parts[SegmentInfo::row_blocks] = bytes_of(blocks);
    segment.parts[SegmentInfo::record_blocks] = bytes_of(m_records.blocks);
    segment.parts[SegmentInfo::run_blocks] = bytes_of(m_runs.blocks);
    const RowTable& shortest = has_two_copies ? joined : m_table;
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
