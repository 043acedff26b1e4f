#include "reporter/ledger/store/down_files.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include "reporter/ledger/store/sync_files.h"
#include "reporter/model/coverage.h"
#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// In the place of a node, for the times that are known.
constexpr std::string_view k_known_mark = "*";

std::vector<Window> years_in(Window window) {
    std::vector<Window> years;
    for (Time time = window.from; time < window.to; time = years.back().to) {
        years.push_back(unit_around(CalendarUnit::year, time, TimeZone()));
    }
    return years;
}

std::string name_of_year(const std::string& cluster, Window year) {
    return fmt::format("{}.down-{}.tsv", file_name_for(cluster),
                       name_of(CalendarUnit::year, year.from, TimeZone()));
}

// A file with a damaged line tells nothing, since that may have been an outage.
void add_year(const std::string& state_dir, const std::string& name, DownTime& down) {
    const auto text = read_sync_file(state_dir, name);
    if (!text && errno != ENOENT) {
        throw SourceError("cannot_read"_msg(state_dir + "/sync/" + name, std::strerror(errno)));
    }
    std::vector<Window> known;
    for (const std::string_view line : text ? split(trim(*text), "\n") : std::vector<std::string_view>{}) {
        const auto cells = split(line, "\t");
        const auto from = cells.size() >= 3 ? parse_number<Time>(cells[1]) : std::nullopt;
        const auto to = from ? parse_number<Time>(cells[2]) : std::nullopt;
        if (!from || !to) {
            return;
        }
        (cells[0] == k_known_mark ? known : down.by_node[std::string(cells[0])]).push_back({*from, *to});
    }
    down.known.insert(down.known.end(), known.begin(), known.end());
}

}  // namespace

DownTime read_down_time(const std::string& state_dir, const std::string& cluster, Window window) {
    DownTime down;
    for (const Window year : years_in(window)) {
        add_year(state_dir, name_of_year(cluster, year), down);
    }
    return down;
}

void save_down_time(const StateDirectory& state, const std::string& cluster, const DownTime& down) {
    for (const Window year : down.known.empty() ? std::vector<Window>{}
                                                : years_in({down.known.front().from, down.known.back().to})) {
        DownTime stored = read_down_time(state.path(), cluster, year);
        std::string text;
        const auto add = [&](std::string_view name, const std::vector<Window>& former,
                             const std::vector<Window>& told) {
            std::vector<Window> times = told;
            for (const Window time : former) {
                std::ranges::copy(uncovered(time, down.known), std::back_inserter(times));
            }
            for (const Window time : uncovered(year, uncovered(year, times))) {
                fmt::format_to(std::back_inserter(text), "{}\t{}\t{}\n", name, time.from, time.to);
            }
        };
        std::ranges::for_each(down.by_node,
                              [&](const auto& node) { stored.by_node.try_emplace(node.first); });
        for (const auto& [node, former] : stored.by_node) {
            const auto told = down.by_node.find(node);
            add(node, former, told == down.by_node.end() ? std::vector<Window>{} : told->second);
        }
        // Last, so that a file that has been cut short tells nothing.
        add(k_known_mark, stored.known, down.known);
        write_sync_file(state, name_of_year(cluster, year), text);
    }
}

}  // namespace gpu_report
