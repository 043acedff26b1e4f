#include "reporter/ledger/store/live_files.h"

#include <fmt/core.h>
#include <algorithm>
#include <ctime>

#include "reporter/model/reading_json.h"
#include "reporter/util/file_system.h"
#include "reporter/util/parallel.h"
#include "spank/base/json.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

constexpr size_t k_largest_live_file = 64 << 20;
constexpr Seconds k_reading_lifetime = 90;
// A sampler writes every five minutes at least.
constexpr Seconds k_sampler_lifetime = 15 * k_minute;

void for_each_live_file(const std::string& state_dir, const std::string& cluster,
                        const std::vector<std::string>& nodes,
                        const std::function<void(size_t place, std::string_view text, Time modified)>& use) {
    constexpr size_t k_files_a_thread = 32;
    const Fd directory =
        open_directory(fmt::format("{}/{}/{}", state_dir, k_live_directory, file_name_for(cluster)));
    for_each_in_parallel(directory ? nodes.size() : 0,
                         std::min<size_t>(nodes.size() / k_files_a_thread + 1, 16), [&](size_t place) {
                             const std::string name = file_name_for(nodes[place]) + ".jsonl";
                             if (const auto text = read_file(directory.get(), name, k_largest_live_file)) {
                                 use(place, *text,
                                     info_of(directory.get(), name).value_or(FileInfo{}).modified());
                             }
                         });
}

LiveReadings::Entry entry_in(const cJSON* item) {
    LiveReadings::Entry entry{
        number_in(item, "index", k_max_gpu_index).value_or(-1), {}, stored_reading(item)};
    entry.reading.is_recorded = entry.reading.utilisation.has_value();
    for (const std::string& job : texts_in(item, "jobs")) {
        entry.jobs.push_back(parse_number<JobId>(job).value_or(0));
    }
    return entry;
}

}  // namespace

std::string live_file_text(const LiveReadings& readings, const std::vector<Record>& measures) {
    Json gpus = Json::array();
    for (const auto& [index, jobs, reading] : readings.gpus) {
        std::vector<std::string> ids;
        std::ranges::transform(jobs, std::back_inserter(ids), [](JobId id) { return std::to_string(id); });
        Json item = Json::object();
        gpus.add(store_reading(item.set("index", index).set("jobs", ids), reading));
    }
    Json head = Json::object();
    head.set("time", readings.time).set("gpus", gpus);
    store_message(head, "problem", readings.problem);
    store_message(head, "no_use", readings.why_no_utilisation);
    head.set("hung_since", readings.hung_since);
    std::string text =
        head.set("hung_uuid", readings.hung_gpu.uuid).set("hung_bus_id", readings.hung_gpu.bus_id).print() +
        "\n";
    for (const Record& record : measures) {
        text += to_line(record) + "\n";
    }
    return text;
}

void write_live_file(const StateDirectory& state, const std::string& cluster, const std::string& node,
                     std::string_view text) {
    const StateDirectory directory = state.enter(k_live_directory).enter(file_name_for(cluster));
    const std::string name = file_name_for(node) + ".jsonl";
    AtomicFile file = directory.new_file(directory.path() + "/" + name, "." + name);
    file.write(text);
    file.commit(name, Durability::cached);
}

std::map<std::string, LiveReadings> read_live_readings(const std::string& state_dir,
                                                       const std::string& cluster,
                                                       const std::vector<std::string>& nodes) {
    std::vector<std::optional<LiveReadings>> found(nodes.size());
    const Time now = std::time(nullptr);
    for_each_live_file(state_dir, cluster, nodes, [&](size_t place, std::string_view text, Time modified) {
        const JsonTree head = parse_json(text.substr(0, text.find('\n')));
        const auto time = [&](const char* key) { return number_in(head.get(), key, k_max_time); };
        // Either the node's clock or the file server's may be off.
        const Seconds age = std::min(std::abs(now - time("time").value_or(0)), std::abs(now - modified));
        if (!time("time") || age > k_sampler_lifetime) {
            return;
        }
        LiveReadings& readings =
            found[place].emplace(LiveReadings{time("time").value(),
                                              {},
                                              stored_message(head.get(), "problem"),
                                              time("hung_since"),
                                              {{},
                                               std::string(text_in(head.get(), "hung_uuid")),
                                               plain_bus_id(text_in(head.get(), "hung_bus_id"))},
                                              stored_message(head.get(), "no_use")});
        for (const cJSON* item :
             age <= k_reading_lifetime ? items_in(head.get(), "gpus") : std::vector<const cJSON*>{}) {
            if (!flag_in(item, "by_position")) {
                readings.gpus.push_back(entry_in(item));
            }
        }
    });
    std::map<std::string, LiveReadings> by_node;
    for (size_t place = 0; place < nodes.size(); ++place) {
        if (auto& readings = found[place]) {
            by_node.emplace(nodes[place], std::move(*readings));
        }
    }
    return by_node;
}

std::vector<Record> read_live_measures(const std::string& state_dir, const std::string& cluster,
                                       std::vector<std::string> nodes,
                                       const std::function<bool(JobId)>& wants) {
    constexpr std::string_view k_before_id = "\"job\":";
    nodes.emplace_back(k_sidecars_live_file);
    std::vector<std::vector<Record>> found(nodes.size());
    for_each_live_file(state_dir, cluster, nodes, [&](size_t place, std::string_view text, Time) {
        for (const std::string_view line : split(text, "\n")) {
            // The sidecar's file has thousands, and most are not worth parsing.
            const size_t key = line.find(k_before_id);
            const std::string_view id =
                key == std::string_view::npos ? "" : line.substr(key + k_before_id.size());
            auto record = wants(parse_number<JobId>(id.substr(0, id.find(','))).value_or(0))
                              ? parse_line(line).record
                              : std::nullopt;
            if (record && record->kind == RecordKind::measure) {
                found[place].push_back(std::move(*record));
            }
        }
    });
    std::vector<Record> records;
    std::ranges::for_each(
        found, [&](std::vector<Record>& some) { std::ranges::move(some, std::back_inserter(records)); });
    return records;
}

}  // namespace gpu_report
