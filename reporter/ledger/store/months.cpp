#include "reporter/ledger/store/months.h"

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/store/read_log.h"
#include "reporter/ledger/store/sync_files.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_log_name = "months.json";
// Writers add only to the present month, and to its neighbours if their clocks are off.
constexpr int k_months_by_writer = 3;

// A cluster's directories can differ in letter case.
std::map<std::string, MonthContents> in_lower_case(const Manifest& manifest) {
    std::map<std::string, MonthContents> joined;
    for (const auto& [path, month] : manifest.months) {
        joined[to_lower(path)].add(month.contents);
    }
    return joined;
}

std::optional<std::map<std::string, WriterTally>> writers_in(const std::string& path, const Manifest& present,
                                                             const MonthLog::Tallies& tallies_of) {
    std::map<std::string, WriterTally> joined;
    for (const auto& [spelling, month] : present.months) {
        if (equals_ignoring_case(spelling, path)) {
            const auto tallies = tallies_of(spelling);
            if (!tallies) {
                return std::nullopt;
            }
            for (const auto& [writer, tally] : *tallies) {
                joined[writer].add(tally);
            }
        }
    }
    return joined;
}

}  // namespace

void add_inferred_gaps(const Manifest& present, const std::string& state_dir, std::vector<Gap>& gaps) {
    const auto months = in_lower_case(present);
    for (auto oldest = months.begin(); oldest != months.end();) {
        const std::string cluster = cluster_in(oldest->first);
        MonthContents all;
        auto next = oldest;
        for (; next != months.end() && cluster_in(next->first) == cluster; ++next) {
            all.add(next->second);
        }
        all.from = std::max(all.from, present.head.pruned_before);
        const Time begins = utc_month_in(oldest->first).from;
        const auto is_explained = [&](const Gap& gap) {
            return gap.cluster == cluster && gap.during.from < begins;
        };
        if (all.from < begins - k_clock_tolerance && all.first_due >= begins &&
            std::ranges::none_of(gaps, is_explained)) {
            gaps.push_back({Gap::Kind::lost,
                            cluster,
                            {all.from, begins},
                            "ledger_no_month_before_though"_msg(state_dir + "/ledger/" + oldest->first)});
        }
        oldest = next;
    }
}

MonthLog::MonthLog(const std::string& state_dir) : m_state_dir(state_dir) {
    const auto text = read_sync_file(state_dir, k_log_name);
    const JsonTree log = text ? parse_json(*text) : nullptr;
    if (!log && (text || errno != ENOENT)) {
        m_problem = "cannot_read_month_log"_msg(state_dir + "/sync/" + k_log_name);
    }
    for (const cJSON* item : items_in(log.get(), "months")) {
        const auto number = std::bind_front(whole_number_in, item);
        Entry& entry = m_entries[std::string(text_in(item, "path"))] = {
            {static_cast<uint64_t>(number("records")), number("from"), number("to")},
            flag_in(item, "incomplete"),
            number("missed_since")};
        for (const cJSON* writer : items_in(item, "writers")) {
            entry.writers[std::string(text_in(writer, "name"))] = {
                {static_cast<uint64_t>(whole_number_in(writer, "records")), 0,
                 whole_number_in(writer, "latest"), whole_number_in(writer, "from")},
                flag_in(writer, "incomplete")};
        }
    }
}

void MonthLog::check_writers(const Manifest& present, bool has_index, const Tallies& tallies_of) {
    for (auto& [path, entry] : m_entries) {
        if (entry.writers.empty() || (has_index && !entry.was_incomplete)) {
            continue;
        }
        auto tallies = writers_in(path, present, tallies_of);
        for (auto& [name, writer] : entry.writers) {
            if (tallies && (!has_index || writer.lacks_records)) {
                writer.lacks_records = (*tallies)[name].known_records < writer.most.records;
            }
        }
    }
}

bool MonthLog::lists_writers_of(const std::string& path) const {
    const auto entry = m_entries.find(to_lower(path));
    return entry != m_entries.end() && !entry->second.writers.empty();
}

Time MonthLog::latest_of(const std::string& path, const std::string& writer) const {
    if (!lists_writers_of(path)) {
        return 0;
    }
    const auto& writers = m_entries.at(to_lower(path)).writers;
    const auto known = writers.find(writer);
    return known == writers.end() ? 0 : known->second.most.latest;
}

bool MonthLog::has_lost_records() const {
    return std::ranges::any_of(m_entries, [](const auto& entry) {
        return entry.second.was_incomplete || entry.second.missed_since > 0;
    });
}

void MonthLog::note_unreadable(const std::string& path, const Manifest& present) {
    Entry& entry = m_entries[to_lower(path)];
    const uint64_t readable = in_lower_case(present)[to_lower(path)].records;
    if (entry.most.records <= readable) {
        const Window month = utc_month_in(path);
        entry.most.add({readable + 1 - entry.most.records, month.from, month.to});
    }
    entry.was_incomplete = true;
}

bool MonthLog::is_incomplete(const std::string& path) const {
    const auto entry = m_entries.find(to_lower(path));
    return entry != m_entries.end() && entry->second.was_incomplete;
}

void MonthLog::expect_fewer(const StateDirectory& state, const std::vector<std::string>& paths,
                            Time pruned_before) {
    for (const std::string& path : paths) {
        if (!is_incomplete(path)) {
            m_entries.erase(to_lower(path));
        }
    }
    std::erase_if(m_entries, [&](const auto& entry) {
        return pruned_before > 0 && entry.second.most.to <= pruned_before;
    });
    save(state);
}

std::optional<Gap> MonthLog::gap_of(const std::string& path, const Entry& entry, uint64_t records) const {
    std::vector<std::string> writers;
    Time from = k_max_time;
    for (const auto& [name, writer] : entry.writers) {
        if (writer.lacks_records) {
            writers.push_back(name);
            from = std::min(from, writer.most.from);
        }
    }
    if (writers.empty() && records >= entry.most.records) {
        return std::nullopt;
    }
    // A file may have got more after sync last saw it.
    const Time to = std::max(
        entry.most.to, writers.empty() || records == 0 ? 0 : std::min(utc_month_in(path).to, current_time()));
    return Gap{Gap::Kind::lost,
               cluster_in(path),
               {writers.empty() ? entry.most.from : from, to},
               "been_moved_away_compressed_or"_msg(m_state_dir + "/ledger/" + path),
               writers};
}

void MonthLog::add_gaps(const Manifest& present, bool has_index, std::vector<Gap>& gaps) const {
    auto months = in_lower_case(present);
    for (const auto& [path, entry] : m_entries) {
        if (auto gap = entry.was_incomplete || !has_index ? gap_of(path, entry, months[path].records)
                                                          : std::nullopt) {
            gaps.push_back(std::move(*gap));
        }
    }
}

bool MonthLog::was_imported_again(const Gap& gap, Time missed_since) const {
    const ReadLog log(m_state_dir, gap.cluster);
    std::vector<Window> imported;
    for (const auto& [during, import] : log.entries()) {
        if (import >= missed_since) {
            // One that reached its own present has all that there was.
            imported.push_back(
                {during.from, during.to >= import - k_clock_tolerance ? k_max_time : during.to});
        }
    }
    return !imported.empty() && uncovered(gap.during, imported).empty();
}

void MonthLog::update(const StateDirectory& state, const Manifest& present, const Tallies& tallies_of) {
    auto months = in_lower_case(present);
    for (const auto& [path, contents] : months) {
        m_entries.try_emplace(path);
    }
    std::map<std::string, int> later_months;
    for (auto item = m_entries.rbegin(); item != m_entries.rend(); ++item) {
        auto& [path, entry] = *item;
        const MonthContents& contents = months[path];
        const uint64_t most_records = std::max(entry.most.records, contents.records);
        entry.most.add(contents);
        entry.most.records = most_records;
        const auto gap = gap_of(path, entry, contents.records);
        if (gap.has_value() != entry.was_incomplete || (gap && entry.missed_since == 0)) {
            entry.missed_since = gap ? std::time(nullptr) : 0;
        }
        entry.was_incomplete = gap && !was_imported_again(*gap, entry.missed_since);
        if (gap && !entry.was_incomplete) {
            entry = {contents, false, entry.missed_since};
        }
        const bool may_grow = later_months[cluster_in(path)]++ < k_months_by_writer;
        std::erase_if(entry.writers, [](const auto& writer) { return !writer.second.lacks_records; });
        if (const auto tallies =
                may_grow || entry.was_incomplete ? writers_in(path, present, tallies_of) : std::nullopt) {
            for (const auto& [name, tally] : *tallies) {
                entry.writers.try_emplace(name, Writer{tally});
            }
        }
    }
    save(state);
}

void MonthLog::save(const StateDirectory& state) {
    Json list = Json::array();
    for (const auto& [path, entry] : m_entries) {
        Json item = Json::object();
        item.set("path", path)
            .set("records", entry.most.records)
            .set("from", entry.most.from)
            .set("to", entry.most.to);
        Json writers = Json::array();
        for (const auto& [name, writer] : entry.writers) {
            writers.add(Json::object()
                            .set("name", name)
                            .set("records", writer.most.records)
                            .set("latest", writer.most.latest)
                            .set("from", writer.most.from)
                            .set("incomplete", writer.lacks_records));
        }
        list.add(item.set("incomplete", entry.was_incomplete)
                     .set("missed_since", entry.missed_since)
                     .set("writers", writers));
    }
    write_sync_file(state, k_log_name, Json::object().set("months", list).print() + "\n");
    m_problem = {};
}

}  // namespace gpu_report
