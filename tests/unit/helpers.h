#pragma once

#include <filesystem>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "reporter/ledger/merge/record_store.h"
#include "tests/unit/catch.h"

namespace gpu_report::test {

// Seeded, so that a failing property fails again.
class Chance {
public:
    explicit Chance(uint64_t seed) : m_engine(seed) {}

    int between(int low, int high) {
        return low + static_cast<int>(m_engine() % static_cast<uint64_t>(high - low + 1));
    }
    bool one_in(int count) { return between(1, count) == 1; }
    template <typename Item>
    Item pick(const std::vector<Item>& items) {
        return items[m_engine() % items.size()];
    }
    template <typename Item>
    void shuffle(std::vector<Item>& items) {
        std::shuffle(items.begin(), items.end(), m_engine);
    }
    std::string text(std::string_view alphabet, int max_length);
    // With a few bytes changed, dropped or doubled.
    std::string mangle(std::string text);

private:
    std::mt19937_64 m_engine;
};

class TemporaryDirectory {
public:
    TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory();

    std::string path(const std::string& below = "") const {
        return below.empty() ? m_path : m_path + "/" + below;
    }
    std::string write(const std::string& below, std::string_view text) const;

private:
    std::string m_path;
};

// A file of ../shared/public-data. If that is absent, says so and gives nothing.
std::optional<std::string> public_data(const std::string& name);

// One to a line.
std::string english_of(const std::vector<Message>& messages);

// A moment in March 2026, from which tests count.
constexpr Time k_t0 = 1'773'000'000;

Record start_record(JobId job, const std::string& node, Time time, const std::vector<int>& indices,
                    const std::string& job_nodes = "");
Record end_record(const Record& start, Time time);
// With no GPUs for `gpus` 0. A negative `end` is none.
Record run_record(JobId job, Time start, Time end, double gpus, const std::string& nodes = "gpu01",
                  const std::string& state = "COMPLETED");

// A history in memory.
class Records : public RecordStore {
public:
    explicit Records(std::vector<Record> records, std::vector<Gap> gaps = {})
        : m_records(std::move(records)), m_gaps(std::move(gaps)) {}

    void scan(const RowSelection& selection, const RowSink& sink) override;
    const Dictionary& dictionary() const override { return m_dictionary; }
    std::optional<Time> first_start() const override { return m_first_start; }
    std::vector<Gap> gaps() const override { return m_gaps; }
    void read_records(std::span<const JobId> ids, const RecordSink& sink) override;
    std::vector<JobId> members_of(JobId parent) override;
    std::vector<std::string> nodes_with(const std::string& uuid) override;

private:
    std::vector<Record> m_records;
    std::vector<Gap> m_gaps;
    Dictionary m_dictionary;
    std::optional<Time> m_first_start;
};

}  // namespace gpu_report::test
