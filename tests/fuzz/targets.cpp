#include "tests/fuzz/targets.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "reporter/checker/diagnosis.h"
#include "reporter/config/settings.h"
#include "reporter/config/values.h"
#include "reporter/gpu/exporters/series.h"
#include "reporter/gpu/nvidia/nvidia.h"
#include "reporter/hosts/host_list.h"
#include "reporter/hosts/poll.h"
#include "reporter/hosts/queue_text.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/live/cluster_json.h"
#include "reporter/model/usage_row.h"
#include "reporter/reports/map/map_view.h"
#include "reporter/scheduler/fit/free.h"
#include "reporter/slurm/job_detail.h"
#include "reporter/slurm/node_gpus.h"
#include "reporter/slurm/sacct_reader.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"
#include "spank/node/layout.h"
#include "spank/record/gres.h"
#include "spank/record/hostlist.h"
#include "spank/record/line.h"

namespace gpu_report::test {
namespace {

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

// A refusal is a right answer to bad input.
template <typename Work>
void unless_refused(Work work) {
    try {
        work();
    } catch (const InputError&) {
    } catch (const SourceError&) {
    }
}

void draw(const Cluster& cluster) {
    const LiveReports reports{{find_free(cluster)}, {}};
    const MapOptions options{true, true, true};
    require(map_text(reports, options, {}).find('\x1b') == std::string::npos);
    require(parse_json(map_json(reports, options).print()) != nullptr);
}

void gres(std::string_view bytes) {
    const auto lines = split(bytes, "\n");
    for (const auto line : lines) {
        allocation_of(parse_gres(line).value_or(std::vector<GresEntry>{}));
        parse_tres(line);
        parse_resources(line);
        held_gpus(line, [](int) { return 4.0; });
    }
    Node node;
    read_node_gpus(lines.front(), lines.back(), node);
    const std::vector<std::string> conf(lines.begin(), lines.end());
    const auto layout = spank::Layout::parse(conf, conf, "gpu01");
    layout.units_of(1);
    layout.type_of(1);
}

void hostlist(std::string_view bytes) {
    if (const auto names = expand_hostlist(bytes); names && names->size() < 1000) {
        require(expand_hostlist(compress_hostlist(*names)) == names);
    }
    if (const auto indices = parse_indices(bytes); indices && !indices->empty()) {
        require(parse_indices(format_indices(*indices)) == indices);
    }
}

void slurm(std::string_view bytes) {
    Warnings warnings;
    Cluster cluster;
    cluster.nodes = parse_nodes(bytes, warnings);
    cluster.partitions = parse_partitions(bytes);
    cluster.reservations = parse_reservations(bytes);
    cluster.caller = parse_caller(bytes);
    unless_refused([&] { cluster.config = parse_config(bytes); });
    parse_job_detail(bytes);
    draw(cluster);
}

void squeue(std::string_view bytes) {
    const auto parts = split(bytes, "\n\n");
    for (const JobQuery query : {JobQuery::holders, JobQuery::planning, JobQuery::accounting}) {
        unless_refused(
            [&] { parse_job_details(parts.back(), "~", parse_jobs(parts.front(), query, "~", "test")); });
    }
}

void sacct(std::string_view bytes) {
    unless_refused([&] {
        SacctReader reader({"file", {}, {}}, [](const Record& record) { merge_records({record}); });
        reader.feed(bytes);
        reader.finish();
    });
}

void ledger(std::string_view bytes) {
    std::vector<Record> records;
    for (const auto line : split(bytes, "\n")) {
        if (auto record = parse_line(line).record) {
            require(parse_line(to_line(*record)).record.has_value());
            record->job.id = 1;
            records.push_back(std::move(*record));
        }
    }
    std::erase_if(records, [](const Record& record) { return !is_about_a_job(record.kind); });
    Dictionary dictionary;
    RowTable table;
    append_rows(merge_records(records), dictionary, table);
}

void times(std::string_view bytes) {
    constexpr Time k_now = 1'773'000'000;
    const TimeZone zone = TimeZone::from_rule("CET-1CEST,M3.5.0,M10.5.0/3").value();
    for (const auto line : split(bytes, "\n")) {
        format_iso(parse_time(line, k_now, zone).value_or(0), zone);
        parse_period(line, k_now, zone);
        require(parse_duration(line).value_or(0) >= 0 && parse_slurm_duration(line).value_or(0) >= 0);
        parse_size_mib(line);
    }
}

void config(std::string_view bytes) {
    unless_refused([&] {
        std::vector<IniEntry> entries = parse_ini(bytes, "conf");
        // It would change the whole process.
        std::erase_if(entries, [](const IniEntry& entry) { return entry.key == "timezone"; });
        Settings settings;
        apply_config(entries, settings);
    });
}

void hosts(std::string_view bytes) {
    unless_refused([&] { parse_hosts(bytes, "servers.json"); });
}

void metrics(std::string_view bytes) {
    const auto reader = nvidia_vendor().exporter()->new_reader();
    for (const auto line : split(bytes, "\n")) {
        read_series(line,
                    [&](auto metric, const auto& labels, auto value) { reader->add(metric, labels, value); });
    }
    Cluster cluster;
    read_node_gpus("gpu:2", "gpu:0", cluster.nodes.emplace_back());
    reader->set_readings(cluster.nodes.front());
    draw(cluster);
}

void smi(std::string_view bytes) {
    const Sections sections = Framing("@").sections_in(bytes);
    Node node;
    node.gpus.resize(2);
    for (const Fault& fault :
         diagnose({sections}, node, {{0, "a100", "GPU-a", "0000:3b:00.0"}}, {}, gpu_vendors()).faults) {
        require(!fault.describe().empty());
    }
    Warnings warnings;
    unless_refused([&] { draw(read_host("lab", sections, {}, gpu_vendors(), warnings)); });
}

void snapshot(std::string_view bytes) {
    unless_refused([&] { draw(cluster_from_json(parse_json(bytes).get())); });
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
    static const std::map<std::string, FuzzTarget> targets{
        {"config", config},   {"gres", gres},         {"hostlist", hostlist}, {"ledger", ledger},
        {"metrics", metrics}, {"nvidia-smi", smi},    {"sacct", sacct},       {"servers", hosts},
        {"slurm", slurm},     {"snapshot", snapshot}, {"squeue", squeue},     {"times", times}};
    return targets;
}

}  // namespace gpu_report::test
