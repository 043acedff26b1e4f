// The most GPUs and CPUs that were held at once, in each cell of a tally and in all of them.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

namespace gpu_report {

class Peaks {
public:
    struct Held {
        double gpus = 0;
        double cpus = 0;
    };
    struct Figures {
        Held peak;
        Held summed;  // each job's own peak, added up
    };

    // What one job held must come in one stretch.
    void add(uint32_t cell, uint32_t job_serial, uint32_t from, uint32_t to, Held held);
    // `cells` has our number for each of the other's.
    void take(Peaks other, const std::vector<uint32_t>& cells);

    // Once all has been added.
    void finish();
    Figures of(size_t cell) const { return cell < m_cells.size() ? m_cells[cell] : Figures{}; }
    const Figures& of_all() const { return m_all; }

private:
    // Few occur, so a change need only name one.
    struct Amount {
        uint32_t cell = 0;
        double gpus = 0;
        double cpus = 0;

        bool operator==(const Amount&) const = default;
    };
    struct AmountHash {
        size_t operator()(const Amount& amount) const;
    };
    // From the highest bits: its time, whether it is a start, and the number of its amount. So ends sort
    // first.
    using Change = uint64_t;

    uint32_t number_of(const Amount& amount);
    void keep(Change change);
    void finish_job();

    std::vector<Amount> m_amounts;
    std::unordered_map<Amount, uint32_t, AmountHash> m_numbers;
    uint32_t m_job_serial = 0;
    std::vector<Change> m_of_job;
    std::vector<uint32_t> m_place_of_span;  // in m_spans, and one more
    std::vector<std::deque<Change>> m_spans;
    std::vector<Figures> m_cells;
    Figures m_all;
};

}  // namespace gpu_report
