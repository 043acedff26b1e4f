#include "reporter/accounting/totals/peaks.h"

#include <algorithm>
#include <bit>

#include "reporter/model/history.h"
#include "reporter/util/parallel.h"
#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

constexpr uint64_t k_start_bit = 1U << 31U;
// Changes are sorted in spans of 4.5 hours, which fit the processor's cache.
constexpr unsigned k_span_shift = 32 + 14;

uint32_t amount_in(uint64_t change) {
    return static_cast<uint32_t>(change & (k_start_bit - 1));
}

void add_held(Peaks::Held& sum, const Peaks::Held& more) {
    sum = {sum.gpus + more.gpus, sum.cpus + more.cpus};
}

// What is held as sorted changes go by, and the most that it has been.
struct Level {
    Peaks::Held now;
    Peaks::Held most;

    void change(uint64_t change, double gpus, double cpus) {
        const double sign = (change & k_start_bit) != 0 ? 1 : -1;
        add_held(now, {sign * gpus, sign * cpus});
        most = {std::max(most.gpus, now.gpus), std::max(most.cpus, now.cpus)};
    }
};

}  // namespace

size_t Peaks::AmountHash::operator()(const Amount& amount) const {
    return std::rotl(std::bit_cast<uint64_t>(amount.gpus), 20) * 1'000'003 +
           std::rotl(std::bit_cast<uint64_t>(amount.cpus), 20) * 8191 + amount.cell;
}

uint32_t Peaks::number_of(const Amount& amount) {
    const auto [known, is_new] = m_numbers.try_emplace(amount, static_cast<uint32_t>(m_amounts.size()));
    if (is_new) {
        m_amounts.push_back(amount);
        m_cells.resize(std::max<size_t>(m_cells.size(), amount.cell + 1));
    }
    return known->second;
}

void Peaks::keep(Change change) {
    const size_t span = change >> k_span_shift;
    m_place_of_span.resize(std::max(m_place_of_span.size(), span + 1));
    if (m_place_of_span[span] == 0) {
        m_spans.emplace_back();
        m_place_of_span[span] = static_cast<uint32_t>(m_spans.size());
    }
    m_spans[m_place_of_span[span] - 1].push_back(change);
}

void Peaks::add(uint32_t cell, uint32_t job_serial, uint32_t from, uint32_t to, Held held) {
    if (job_serial != m_job_serial) {
        finish_job();
        m_job_serial = job_serial;
    }
    const uint32_t number = number_of({cell, held.gpus, held.cpus});
    for (const Change change : {Change{from} << 32U | k_start_bit | number, Change{to} << 32U | number}) {
        m_of_job.push_back(change);
        keep(change);
    }
}

void Peaks::finish_job() {
    const auto cell_of = [&](Change change) { return m_amounts[amount_in(change)].cell; };
    const auto most_in = [&](std::span<const Change> changes) {
        Level level;
        for (const Change change : changes) {
            level.change(change, m_amounts[amount_in(change)].gpus, m_amounts[amount_in(change)].cpus);
        }
        return level.most;
    };
    // Most jobs are one start and one end.
    const bool is_sorted = m_of_job.size() <= 2;
    if (!is_sorted) {
        std::ranges::sort(m_of_job);
    }
    add_held(m_all.summed, most_in(m_of_job));
    if (!is_sorted) {
        std::ranges::sort(m_of_job, {}, [&](Change change) { return std::pair(cell_of(change), change); });
    }
    for (auto first = m_of_job.begin(); first != m_of_job.end();) {
        const uint32_t cell = cell_of(*first);
        const auto last =
            std::find_if(first, m_of_job.end(), [&](Change one) { return cell_of(one) != cell; });
        add_held(m_cells[cell].summed, most_in({first, last}));
        first = last;
    }
    m_of_job.clear();
}

void Peaks::take(Peaks other, const std::vector<uint32_t>& cells) {
    other.finish_job();
    std::vector<uint32_t> numbers;
    for (const Amount& amount : other.m_amounts) {
        numbers.push_back(number_of({cells[amount.cell], amount.gpus, amount.cpus}));
    }
    for (std::deque<Change>& span : other.m_spans) {
        for (const Change change : span) {
            keep(change - amount_in(change) + numbers[amount_in(change)]);
        }
        span = {};
    }
    for (size_t cell = 0; cell < other.m_cells.size(); ++cell) {
        if (cells[cell] < m_cells.size()) {
            add_held(m_cells[cells[cell]].summed, other.m_cells[cell].summed);
        }
    }
    add_held(m_all.summed, other.m_all.summed);
}

void Peaks::finish() {
    finish_job();
    for_each_in_parallel(m_spans.size(), m_spans.size() > 256 ? k_lanes : 1, [&](size_t span) {
        std::vector<Change> changes(m_spans[span].begin(), m_spans[span].end());
        // A span's times differ in so few bits that the start's bit fits the key too.
        radix_sort(changes, [](Change change) { return static_cast<uint32_t>(change >> 31U) & 0xFFFFU; });
        std::ranges::copy(changes, m_spans[span].begin());
    });
    std::vector<Level> levels(m_cells.size());
    Level in_all;
    std::erase(m_place_of_span, 0);
    for (const uint32_t place : m_place_of_span) {
        for (const Change change : m_spans[place - 1]) {
            const auto& [cell, gpus, cpus] = m_amounts[amount_in(change)];
            levels[cell].change(change, gpus, cpus);
            in_all.change(change, gpus, cpus);
        }
    }
    for (size_t cell = 0; cell < levels.size(); ++cell) {
        m_cells[cell].peak = levels[cell].most;
    }
    m_all.peak = in_all.most;
    m_spans = {};
}

}  // namespace gpu_report
