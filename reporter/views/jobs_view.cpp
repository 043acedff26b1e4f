#include "reporter/views/jobs_view.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "reporter/accounting/jobs/job_order.h"
#include "reporter/model/figure_sums.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/job_end_view.h"
#include "reporter/views/verdict_view.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

constexpr size_t k_most_runs_in_full = 4;

double largest(const std::map<Time, double>& gpus_by_phase) {
    double most = 0;
    for (const auto& [start, gpus] : gpus_by_phase) {
        most = std::max(most, gpus);
    }
    return most;
}

// What a run held on one node, at its largest.
struct NodeShare {
    std::string node;
    std::map<int, HeldGpu> devices;
    std::map<int, FigureSums> figures;  // of each device, over the whole run
    std::map<Time, double> gpus_from;
    std::vector<std::string> types;
    bool exact = true;
    bool amount_known = true;

    double gpus() const { return largest(gpus_from); }

    std::vector<int> indices() const {
        std::vector<int> result;
        for (const auto& [index, gpu] : devices) {
            result.push_back(index);
        }
        return result;
    }
};

std::vector<NodeShare> shares_of(const Run& run) {
    std::map<std::string, NodeShare, decltype(&natural_less)> by_node(&natural_less);
    for (const Holding& holding : run.holdings) {
        NodeShare& share = by_node[holding.node];
        share.node = holding.node;
        share.gpus_from[holding.start] += holding.gpus;
        share.exact = share.exact && (holding.exact || !run.used_gpus);
        share.amount_known = share.amount_known && holding.amount_known;
        for (const HeldGpu& gpu : holding.devices) {
            share.devices[gpu.index] = gpu;
            share.figures.try_emplace(gpu.index);
        }
        for (const Measure& measure : holding.measures) {
            share.figures[measure.index].add(measure.figures, measure.gpu_seconds());
        }
        if (!holding.type.empty() && std::ranges::count(share.types, holding.type) == 0) {
            share.types.push_back(holding.type);
        }
    }
    std::vector<NodeShare> shares;
    for (auto& [node, share] : by_node) {
        shares.push_back(std::move(share));
    }
    return shares;
}

// "0-1", or "0,?" and "?" where indices are missing.
std::string indices_text(const NodeShare& share) {
    const std::string known = format_indices(share.indices());
    return share.exact ? known : known.empty() ? k_unknown : known + ",?";
}

// "gpu[01-02]:0-1 gpu03:2"
std::string places_text(const std::vector<NodeShare>& shares) {
    std::vector<std::string> parts;
    std::vector<std::string> nodes;
    for (size_t i = 0; i < shares.size(); ++i) {
        nodes.emplace_back(shares[i].node.empty() ? k_unknown : shares[i].node);
        if (const std::string indices = indices_text(shares[i]);
            i + 1 == shares.size() || indices != indices_text(shares[i + 1])) {
            parts.push_back(compress_hostlist(std::exchange(nodes, {})) +
                            (indices.empty() ? "" : ":" + indices));
        }
    }
    return join(parts, " ");
}

// Of a run that is not open.
std::string duration_text(const Run& run) {
    return !run.start ? k_unknown
                      : (run.ending == Ending::estimated  ? "<="
                         : run.ending == Ending::snapshot ? ">="
                                                          : "") +
                            format_duration(run.end - *run.start);
}

Fields run_fields(const RunUsage& entry, bool is_priced, const TimeZone& zone) {
    const Run& run = entry.run;
    const JobInfo& job = run.job;
    Fields fields;
    fields.add("cluster", job.cluster)
        .add("id", int64_t{job.id})
        .add("display_id", display_id(job))
        .add_text("name", job.name)
        .add("user", job.user);
    fields.add_text("account", job.account)
        .add_text("partition", job.partition)
        .add_text("qos", job.qos)
        .add_text("state", run.state);
    fields.add("restart", std::optional<int64_t>(job.restart));
    fields.add_text("start", run.start ? format_iso(*run.start, zone) : "")
        .add_text("end", end_text(run.end, run.ending, format_iso, zone));
    add_hours(fields, entry.usage);
    if (is_priced) {
        fields.add("cost", entry.usage.cost);
    }
    add_certainty(fields, entry.usage).add("end_estimated", run.ending == Ending::estimated);
    FigureSums whole_run;
    for (const Holding& holding : run.holdings) {
        for (const Measure& measure : holding.measures) {
            whole_run.add(measure.figures, measure.gpu_seconds());
        }
    }
    const auto iso = [&](std::optional<Time> time) {
        return time ? Fields::Value(format_iso(*time, zone)) : nullptr;
    };
    const auto wait = run.wait();
    add_figures(add_measured(fields, entry.usage), peak_figures(), whole_run.values())
        .add_last("submit", iso(run.submit))
        .add_last("eligible", iso(run.eligible))
        .add_last("wait_seconds", wait ? Fields::Value(*wait) : nullptr)
        .add_last("end_lost", Fields::Value(entry.has_lost_end));
    add_end_fields(fields, run, entry.verdict);
    return fields;
}

Json node_json(const NodeShare& share) {
    Json devices = Json::array();
    for (const auto& [index, gpu] : share.devices) {
        Fields fields;
        fields.add("index", int64_t{index})
            .add_text("type", gpu.type)
            .add_text("uuid", gpu.uuid)
            .add_text("bus_id", gpu.bus_id)
            .add("share", gpu.share);
        devices.add(add_figures(fields, figures_except(Figure::Kind::total), share.figures.at(index).values())
                        .json());
    }
    Json node = Json::object();
    node.set("name", Json::text_or_null(share.node))
        .set("gpus", share.exact ? Json(share.indices()) : Json(nullptr));
    node.set("gpu_count", share.amount_known ? Json(share.gpus()) : Json(nullptr))
        .set("types", share.types)
        .set("devices", std::move(devices));
    return node;
}

std::string run_in_full(const RunUsage& entry, bool is_priced, const TimeZone& zone, const Style& style) {
    const Run& run = entry.run;
    std::string text =
        entry.verdict ? end_in_full(*entry.verdict, style) + now_text(run, *entry.verdict, style) + "\n" : "";
    text += style.line("job_heading"_msg(display_id(run.job), run.job.name), ink::k_bold);
    const auto line = [&](MessageId label, const Message& value) {
        text += labelled_line(label, value, style);
    };
    line("label_cluster"_msg, verbatim(run.job.cluster));
    line("label_user"_msg, verbatim(run.job.user));
    line("label_account"_msg, verbatim(run.job.account));
    line("label_partition"_msg, verbatim(run.job.partition));
    line("label_qos"_msg, verbatim(run.job.qos));
    line("label_state"_msg, verbatim(run.state));
    line("label_submitted"_msg, verbatim(run.submit ? format_local(*run.submit, zone) : ""));
    line("label_waited"_msg, verbatim(run.wait() ? format_duration(run.wait().value()) : ""));
    line("label_start"_msg, run.start ? "with_particulars"_msg(format_local(*run.start, zone), zone.name())
                                      : verbatim(k_unknown));
    const std::string end = end_text(run.end, run.ending, format_local, zone);
    line("label_end"_msg, end.empty() ? "not_recorded_yet"_msg : "ended_after"_msg(end, duration_text(run)));
    line("label_gpu_hours"_msg, verbatim(gpu_hours_text(entry.usage)));
    line("label_gpu_use"_msg, entry.usage.is_measured() ? utilisation_text(entry.usage) : Message());
    line("label_activity"_msg, activity_text(entry.usage));
    text += host_lines(run, style);
    text += entry.verdict ? verdict_text(run, *entry.verdict, style) : "";
    line("label_energy"_msg, entry.usage.figures[k_energy] ? energy_text(entry.usage) : Message());
    line("label_cpu_hours"_msg, verbatim(cpu_hours_text(entry.usage)));
    line("label_cost"_msg, verbatim(is_priced ? format_amount(entry.usage.cost) : ""));

    std::vector<Column> columns{{"indented"_msg("title_node"_msg)},
                                {"title_index"_msg},
                                {"title_type"_msg},
                                {"title_gpus"_msg, Column::right}};
    const std::vector<NodeShare> shares = shares_of(run);
    FigureList figures;
    for (const NodeShare& share : shares) {
        for (const auto& [index, sums] : share.figures) {
            add_columns_for(figures, figures_except(Figure::Kind::total), sums.values());
        }
    }
    add_figure_titles(columns, figures);
    const std::map<DevicePlace, std::string> plots = gpu_plots(run, style);
    if (!plots.empty()) {
        columns.push_back({"title_over_time"_msg, Column::left, 3});
    }
    columns.push_back({"title_uuid"_msg, Column::left, 6});
    Table table(columns);
    for (const NodeShare& share : shares) {
        const std::string node = "  " + (share.node.empty() ? k_unknown : share.node);
        double rest = share.gpus();
        for (const auto& [index, gpu] : share.devices) {
            Table::Row row{node, std::to_string(index), gpu.type,
                           gpu.share ? format_count(*gpu.share) : k_unknown};
            add_figure_cells(row, figures, share.figures.at(index).values());
            if (!plots.empty()) {
                const auto plot = plots.find({share.node, index});
                row.emplace_back(plot == plots.end() ? k_unknown : plot->second);
            }
            row.emplace_back(gpu.uuid.empty() && !gpu.bus_id.empty() ? "PCI " + gpu.bus_id : gpu.uuid);
            table.add(std::move(row));
            rest -= gpu.share.value_or(0);
        }
        if (!share.exact || share.devices.empty()) {
            table.add({node, share.exact ? "" : k_unknown, join(share.types, ","),
                       share.amount_known ? format_count(rest) : k_unknown});
        }
    }
    return text + "\n" + table.draw(style);
}

std::string missing_indices_note(const std::vector<RunUsage>& runs, const Style& style) {
    const bool is_needed = std::ranges::any_of(runs, [](const RunUsage& entry) {
        return entry.run.used_gpus && !std::ranges::all_of(entry.run.holdings, &Holding::exact);
    });
    return is_needed ? style.note("no_gpu_indices_note"_msg) : "";
}

}  // namespace

std::string gpu_hours_text(const Usage& usage) {
    const Certainty& certainty = usage.certainty;
    if (!usage.knows_gpu_time()) {
        return k_unknown;
    }
    return mark_for(certainty.is_lower_bound(), certainty.is_estimate()) + format_amount(usage.gpu_hours());
}

std::string cpu_hours_text(const Usage& usage) {
    const bool is_lower_bound = usage.cpus_partly_unknown || usage.certainty.gaps != 0;
    return (usage.cpu_seconds ? mark_for(is_lower_bound, usage.certainty.is_estimate()) : "") +
           format_amount(usage.cpu_hours());
}

std::string cost_text(const Usage& usage) {
    const Certainty& certainty = usage.certainty;
    return usage.cost ? mark_for(certainty.is_lower_bound(), certainty.is_estimate_of_charge()) +
                            format_money(std::llround(*usage.cost * 100))
                      : k_unknown;
}

Message summary_text(const Usage& usage) {
    return "hours_in_jobs"_msg(gpu_hours_text(usage), cpu_hours_text(usage), usage.jobs);
}

Fields& add_hours(Fields& fields, const Usage& usage) {
    const bool is_unknown = !usage.knows_gpu_time();
    return fields.add("gpu_hours", is_unknown ? std::nullopt : std::optional(usage.gpu_hours()))
        .add("cpu_hours", usage.cpu_hours());
}

Fields& add_certainty(Fields& fields, const Usage& usage) {
    return fields.add("provisional", usage.provisional)
        .add("lower_bound", usage.certainty.is_lower_bound() || usage.cpus_partly_unknown);
}

std::string end_text(Time end, Ending ending, std::string (*format)(Time, const TimeZone&),
                     const TimeZone& zone) {
    return is_open(ending) || ending == Ending::snapshot ? "" : format(end, zone);
}

std::string runs_table(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                       const Style& style) {
    const bool is_of_one_user = std::ranges::all_of(
        runs, [&](const RunUsage& entry) { return entry.run.job.user == runs.front().run.job.user; });
    std::vector<Column> columns{{"title_job"_msg},
                                {"title_user"_msg, Column::left, is_of_one_user ? 6 : 0},
                                {"title_state"_msg},
                                {"title_start"_msg, Column::left, 1},
                                {"title_time"_msg, Column::right},
                                {"title_gpus"_msg, Column::right},
                                {"title_gpu_hours"_msg, Column::right}};
    if (is_priced) {
        columns.push_back({"title_cost"_msg, Column::right});
    }
    MeasuredColumns measured(Usage{});
    for (const RunUsage& entry : runs) {
        measured.include(entry.usage);
    }
    measured.add_titles(columns);
    columns.insert(columns.end(),
                   {{"title_where"_msg, Column::shrinks, 2}, {"title_name"_msg, Column::shrinks}});
    Table table(columns);
    const std::string running = Message("still_running"_msg).text();
    for (const auto& [run, usage, verdict, has_lost_end] : runs) {
        Table::Row row{
            display_id(run.job),
            run.job.user,
            run.state.empty() ? (is_open(run.ending) && !has_lost_end ? "RUNNING" : k_unknown) : run.state,
            run.start ? format_local(*run.start, zone).substr(0, 16) : k_unknown,
            has_lost_end          ? k_unknown
            : is_open(run.ending) ? running
                                  : duration_text(run),
            usage.certainty.has(Doubt::unknown_gpus) ? k_unknown : format_count(most_gpus(run)),
            gpu_hours_text(usage)};
        if (is_priced) {
            row.emplace_back(cost_text(usage));
        }
        measured.add_cells(row, usage);
        row.insert(row.end(), {places_text(shares_of(run)), run.job.name});
        table.add(std::move(row));
    }
    return table.draw(style) + missing_indices_note(runs, style);
}

Json runs_json(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone) {
    Json list = Json::array();
    for (const RunUsage& entry : runs) {
        Json nodes = Json::array();
        for (const NodeShare& share : shares_of(entry.run)) {
            nodes.add(node_json(share));
        }
        Fields fields = run_fields(entry, is_priced, zone);
        Json job = add_completeness(fields, entry.usage.certainty).json();
        if (entry.verdict) {
            add_verdict(job, entry.run, *entry.verdict, zone);
            add_end_details(job, entry.run, *entry.verdict);
        }
        list.add(job.set("nodes", std::move(nodes)).packed());
    }
    return list;
}

std::string runs_csv(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                     const Message& limited_to, bool with_header) {
    const std::string whose = limited_to.text();
    const auto fields_of = [&](const RunUsage& entry) {
        Fields fields = run_fields(entry, is_priced, zone);
        add_completeness(fields.add("nodes", places_text(shares_of(entry.run))), entry.usage.certainty);
        return limited_to.empty() ? fields : fields.add_newest("limited_to", Fields::Value(whose));
    };
    std::string text = with_header ? fields_of(runs.empty() ? RunUsage{} : runs.front()).csv_header() : "";
    for (const RunUsage& entry : runs) {
        text += fields_of(entry).csv_row();
    }
    return text;
}

std::string where_text(const Run& run) {
    return places_text(shares_of(run));
}

std::string jobs_text(const JobList& jobs, bool is_priced, const TimeZone& zone, const Style& style) {
    std::string total = jobs.runs.size() > 1 ? style.line(summary_text(jobs.total), ink::k_bold) + "\n" : "";
    // A job that ran several times opens with how the last ended.
    if (const auto last = last_runs(jobs.runs);
        jobs.runs.size() > 1 && last.size() == 1 && last.front()->verdict) {
        total.insert(0, style.line(sentence(last.front()->verdict->end.sentence), ink::k_bold));
    }
    if (jobs.runs.size() > k_most_runs_in_full) {
        return total + runs_table(jobs.runs, is_priced, zone, style);
    }
    std::vector<std::string> parts;
    for (const RunUsage& entry : jobs.runs) {
        parts.push_back(run_in_full(entry, is_priced, zone, style));
    }
    return total + join(parts, "\n") + missing_indices_note(jobs.runs, style);
}

Json jobs_json(const JobList& jobs, bool is_priced, const TimeZone& zone) {
    Fields total;
    add_hours(total, jobs.total).add("jobs", jobs.total.jobs);
    if (is_priced) {
        total.add("cost", jobs.total.cost);
    }
    Json answer = Json::object();
    answer.set("timezone", zone.name())
        .set("total", add_completeness(add_measured(add_certainty(total, jobs.total), jobs.total),
                                       jobs.total.certainty)
                          .json())
        .set("jobs", runs_json(jobs.runs, is_priced, zone));
    return answer;
}

}  // namespace gpu_report
