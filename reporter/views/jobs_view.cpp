#include "reporter/views/jobs_view.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "reporter/accounting/jobs/job_order.h"
#include "reporter/model/figure_sums.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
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

// What a run held on one node, at its largest. It points into the run.
struct NodeShare {
    std::string_view node;
    std::vector<const Holding*> holdings = {};
    std::vector<const HeldGpu*> devices = {};  // by index
    bool exact = true;
    bool amount_known = true;

    double gpus() const {
        double most = 0;
        double sum = 0;
        for (size_t i = 0; i < holdings.size(); ++i) {
            sum = (i > 0 && holdings[i - 1]->start == holdings[i]->start ? sum : 0) + holdings[i]->gpus;
            most = std::max(most, sum);
        }
        return most;
    }

    std::vector<int> indices() const {
        std::vector<int> result(devices.size());
        std::ranges::transform(devices, result.begin(), &HeldGpu::index);
        return result;
    }

    std::vector<std::string> types() const {
        std::vector<std::string> found;
        for (const Holding* holding : holdings) {
            if (!holding->type.empty() && std::ranges::count(found, holding->type) == 0) {
                found.push_back(holding->type);
            }
        }
        return found;
    }

    // Over the whole run.
    FigureValues figures_of(int index) const {
        std::optional<FigureSums> sums;
        for (const Holding* holding : holdings) {
            for (const Measure& measure : holding->measures) {
                if (measure.index == index) {
                    (sums ? *sums : sums.emplace()).add(measure.figures, measure.gpu_seconds());
                }
            }
        }
        return sums ? sums->values() : FigureValues{};
    }
};

std::vector<NodeShare> shares_of(const Run& run) {
    std::vector<NodeShare> shares;
    for (const Holding& holding : run.holdings) {
        const auto place =
            std::ranges::lower_bound(shares, std::string_view(holding.node), &natural_less, &NodeShare::node);
        NodeShare& share = place != shares.end() && place->node == holding.node
                               ? *place
                               : *shares.insert(place, {holding.node});
        share.holdings.push_back(&holding);
        share.exact = share.exact && (holding.exact || !run.used_gpus);
        share.amount_known = share.amount_known && holding.amount_known;
        share.devices.reserve(holding.devices.size());
        for (const HeldGpu& gpu : holding.devices) {
            const auto later = std::ranges::lower_bound(share.devices, gpu.index, {}, &HeldGpu::index);
            *(later != share.devices.end() && (*later)->index == gpu.index ? later
                                                                           : share.devices.emplace(later)) =
                &gpu;
        }
    }
    return shares;
}

// "a100", or "t4+v100". Empty unless all are known.
std::string types_text(const Run& run) {
    if (run.holdings.size() == 1) {
        return run.holdings.front().type;
    }
    std::vector<std::string> types;
    for (const Holding& holding : run.holdings) {
        if (holding.type.empty() && holding.gpus > 0) {
            return {};
        }
        if (!holding.type.empty() && std::ranges::count(types, holding.type) == 0) {
            types.push_back(holding.type);
        }
    }
    std::ranges::sort(types);
    return join(types, "+");
}

// After its last resize.
std::optional<double> billing_of(const Run& run) {
    double billing = 0;
    for (const Holding& holding : run.holdings) {
        if (holding.start == run.holdings.back().start && !holding.billing) {
            return std::nullopt;
        }
        billing += holding.start == run.holdings.back().start ? holding.billing.value_or(0) : 0;
    }
    return std::round(billing);
}

// ":0-1", or ":0,?" and ":?" where indices are missing.
std::string indices_text(const std::vector<int>& indices, bool is_exact) {
    std::string text = format_indices(indices);
    if (!is_exact) {
        text += text.empty() ? k_unknown : ",?";
    }
    return text.empty() ? text : ":" + std::move(text);
}

// "gpu[01-02]:0-1 gpu03:2"
std::string places_text(const std::vector<NodeShare>& shares) {
    std::vector<std::string> parts;
    std::vector<std::string> nodes;
    for (size_t i = 0; i < shares.size(); ++i) {
        nodes.emplace_back(shares[i].node.empty() ? std::string_view(k_unknown) : shares[i].node);
        const auto text_of = [](const NodeShare& share) {
            return indices_text(share.indices(), share.exact);
        };
        if (const std::string indices = text_of(shares[i]);
            i + 1 == shares.size() || indices != text_of(shares[i + 1])) {
            parts.push_back(compress_hostlist(std::exchange(nodes, {})) + indices);
        }
    }
    return join(parts, " ");
}

bool has_ended(Ending ending) {
    return !is_open(ending) && ending != Ending::snapshot;
}

// Of a run that is not open.
std::string duration_text(const Run& run) {
    return !run.start ? k_unknown
                      : (run.ending == Ending::estimated  ? "<="
                         : run.ending == Ending::snapshot ? ">="
                                                          : "") +
                            format_duration(run.end - *run.start);
}

// Of the whole run, whatever the window.
Fields& add_peaks(Fields& fields, const Run& run) {
    if (std::ranges::all_of(run.holdings, [](const Holding& holding) { return holding.measures.empty(); })) {
        static constexpr FigureValues k_none{};
        return add_figures(fields, peak_figures(), k_none);
    }
    FigureSums sums;
    for (const Holding& holding : run.holdings) {
        for (const Measure& measure : holding.measures) {
            sums.add(measure.figures, measure.gpu_seconds());
        }
    }
    return add_figures(fields, peak_figures(), sums.values());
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
    const auto iso = [&](std::optional<Time> time) {
        return time ? std::optional(IsoTime(*time, zone)) : std::nullopt;
    };
    fields.add("start", iso(run.start))
        .add("end", iso(has_ended(run.ending) ? std::optional(run.end) : std::nullopt));
    add_hours(fields, entry.usage);
    if (is_priced) {
        fields.add("cost", entry.usage.cost);
    }
    add_certainty(fields, entry.usage).add("end_estimated", run.ending == Ending::estimated);
    const std::optional<IsoTime> submit = iso(run.submit);
    add_peaks(add_measured(fields, entry.usage), run)
        .add_last("submit", submit)
        .add_last("eligible", run.eligible == run.submit ? submit : iso(run.eligible))
        .add_last("wait_seconds", run.wait())
        .add_last("end_lost", entry.has_lost_end);
    add_end_fields(fields, run, entry.verdict);
    const bool knows_gpus = std::ranges::all_of(run.holdings, &Holding::amount_known);
    fields.add_newest("gpu_type", text_or_null(types_text(run)))
        .add_newest("gpu_count",
                    knows_gpus ? std::optional(std::round(most_gpus(run) * 1e6) / 1e6) : std::nullopt)
        .add_newest("billing", billing_of(run))
        .add_newest("billing_hours", entry.usage.billing_hours());
    return fields;
}

void set_device(Json& json, const HeldGpu& gpu, const FigureValues& values) {
    json.set("index", gpu.index).set("type", text_or_null(gpu.type)).set("uuid", text_or_null(gpu.uuid));
    json.set("bus_id", text_or_null(gpu.bus_id)).set("share", gpu.share);
    for (const size_t figure : figures_except(Figure::Kind::total)) {
        const std::optional<double>& value = values.at(figure);
        value ? json.set(k_figures.at(figure).name, *value)
              : json.set_printed(k_figures.at(figure).name, "null", false);
    }
}

void set_node(Json& json, const NodeShare& share) {
    json.set("name", text_or_null(share.node))
        .set("gpus", share.exact ? std::optional(share.indices()) : std::nullopt);
    json.set("gpu_count", share.amount_known ? std::optional(share.gpus()) : std::nullopt)
        .set("types", share.types());
    json.set_array("devices", [&] {
        for (const HeldGpu* gpu : share.devices) {
            json.add_object([&] { set_device(json, *gpu, share.figures_of(gpu->index)); });
        }
    });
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
        for (const HeldGpu* gpu : share.devices) {
            add_columns_for(figures, figures_except(Figure::Kind::total), share.figures_of(gpu->index));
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
        const std::string node = "  " + (share.node.empty() ? k_unknown : std::string(share.node));
        double rest = share.gpus();
        for (const HeldGpu* device : share.devices) {
            const HeldGpu& gpu = *device;
            const int index = gpu.index;
            Table::Row row{node, std::to_string(index), gpu.type,
                           gpu.share ? format_count(*gpu.share) : k_unknown};
            add_figure_cells(row, figures, share.figures_of(index));
            if (!plots.empty()) {
                const auto plot = plots.find({std::string(share.node), index});
                row.emplace_back(plot == plots.end() ? k_unknown : plot->second);
            }
            row.emplace_back(gpu.uuid.empty() && !gpu.bus_id.empty() ? "PCI " + gpu.bus_id : gpu.uuid);
            table.add(row);
            rest -= gpu.share.value_or(0);
        }
        if (!share.exact || share.devices.empty()) {
            table.add({node, share.exact ? "" : k_unknown, join(share.types(), ","),
                       share.amount_known ? format_count(rest) : k_unknown});
        }
    }
    return text + "\n" + table.draw(style);
}

bool lacks_indices(const RunUsage& entry) {
    return entry.run.used_gpus && !std::ranges::all_of(entry.run.holdings, &Holding::exact);
}

std::vector<Column> run_columns(bool is_priced, const MeasuredColumns& measured) {
    std::vector<Column> columns{{"title_job"_msg},
                                {"title_user"_msg},
                                {"title_state"_msg},
                                {"title_start"_msg, Column::left, 1},
                                {"title_time"_msg, Column::right},
                                {"title_gpus"_msg, Column::right},
                                {"title_gpu_hours"_msg, Column::right}};
    if (is_priced) {
        columns.push_back({"title_cost"_msg, Column::right});
    }
    measured.add_titles(columns);
    columns.insert(columns.end(),
                   {{"title_where"_msg, Column::shrinks, 2}, {"title_name"_msg, Column::shrinks}});
    return columns;
}

std::string missing_indices_note(bool is_needed, const Style& style) {
    return is_needed ? style.note("no_gpu_indices_note"_msg) : "";
}

}  // namespace

std::string gpu_hours_text(const GpuTime& usage) {
    const Certainty& certainty = usage.certainty;
    if (!usage.knows_gpu_time()) {
        return k_unknown;
    }
    return mark_for(certainty.is_lower_bound(), certainty.is_estimate()) + format_amount(usage.gpu_hours());
}

std::string cpu_hours_text(const Usage& usage) {
    const bool is_lower_bound = usage.cpus_partly_unknown || usage.certainty.gaps != 0;
    return (usage.cpu_seconds ? mark_for(is_lower_bound, usage.certainty.is_estimate()) : FigureMark()) +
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
    return has_ended(ending) ? format(end, zone) : "";
}

RunTable::RunTable(bool is_priced, const TimeZone& zone, MeasuredColumns measured)
    : m_is_priced(is_priced),
      m_zone(zone),
      m_measured(std::move(measured)),
      m_table(run_columns(is_priced, m_measured)) {}

// A cell has no tab and no line break. A last one, which is not shown, tells that indices are missing.
void RunTable::append_row(const RunUsage& entry, std::string& text) const {
    const auto& [run, usage, verdict, has_lost_end] = entry;
    const auto add = [&](std::string_view cell) { text.append(cell).push_back('\t'); };
    add(display_id(run.job));
    add(printable(run.job.user));
    add(run.state.empty() ? (is_open(run.ending) && !has_lost_end ? "RUNNING" : k_unknown)
                          : printable(run.state));
    add(run.start ? std::string_view(format_local(*run.start, m_zone)).substr(0, 16) : k_unknown);
    add(has_lost_end          ? k_unknown
        : is_open(run.ending) ? Message("still_running"_msg).text()
                              : duration_text(run));
    add(usage.certainty.has(Doubt::unknown_gpus) ? k_unknown : format_count(most_gpus(run)));
    add(gpu_hours_text(usage));
    if (m_is_priced) {
        add(cost_text(usage));
    }
    Table::Row measured;
    m_measured.add_cells(measured, usage);
    std::ranges::for_each(measured, add, &Table::Cell::shown);
    add(printable(where_text(run)));
    add(printable(run.job.name));
    text += lacks_indices(entry) ? "?\n" : "\n";
}

void RunTable::add(std::string_view texts) {
    std::string lines;
    lines.reserve(texts.size());
    for (std::string_view line : split(texts, "\n")) {
        if (line.ends_with('?')) {
            m_lacks_indices = true;
            line.remove_suffix(1);
        }
        if (!line.empty()) {
            std::string_view user = line.substr(line.find('\t') + 1);
            user = user.substr(0, user.find('\t'));
            m_is_of_one_user =
                m_is_of_one_user && (m_first_user ? *m_first_user : m_first_user.emplace(user)) == user;
            lines.append(line).push_back('\n');
        }
    }
    m_table.add_shown(std::move(lines));
}

std::string RunTable::draw(const Style& style) && {
    m_table.column(1).spare = m_is_of_one_user ? 6 : 0;
    return m_table.draw(style) + missing_indices_note(m_lacks_indices, style);
}

std::string runs_table(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                       const Style& style) {
    MeasuredColumns measured(Usage{});
    std::ranges::for_each(runs, [&](const RunUsage& entry) { measured.include(entry.usage); });
    RunTable table(is_priced, zone, measured);
    std::string rows;
    std::ranges::for_each(runs, [&](const RunUsage& entry) { table.append_row(entry, rows); });
    table.add(rows);
    return std::move(table).draw(style);
}

Json run_json(const RunUsage& entry, bool is_priced, const TimeZone& zone) {
    Fields fields = run_fields(entry, is_priced, zone);
    Json job = add_completeness(fields, entry.usage.certainty).json();
    if (entry.verdict) {
        add_verdict(job, entry.run, *entry.verdict, zone);
        add_end_details(job, entry.run, *entry.verdict);
    }
    job.set_array("nodes", [&] {
        for (const NodeShare& share : shares_of(entry.run)) {
            job.add_object([&] { set_node(job, share); });
        }
    });
    return job;
}

Json runs_json(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone) {
    Json list = Json::array();
    for (const RunUsage& entry : runs) {
        list.add(run_json(entry, is_priced, zone));
    }
    return list;
}

Fields RunCsv::fields_of(const RunUsage& entry) const {
    Fields fields = run_fields(entry, m_is_priced, m_zone);
    add_completeness(fields.add("nodes", where_text(entry.run)), entry.usage.certainty);
    if (!m_limited_to.empty()) {
        fields.add_newest("limited_to", m_limited_to);
    }
    return fields;
}

std::string RunCsv::table(const std::vector<RunUsage>& runs) const {
    std::string text = runs.empty() ? header() : fields_of(runs.front()).csv_header();
    std::ranges::for_each(runs, [&](const RunUsage& entry) { append_row(entry, text); });
    return text;
}

std::string where_text(const Run& run) {
    if (run.holdings.size() != 1 || run.holdings.front().node.empty()) {
        return places_text(shares_of(run));
    }
    const Holding& holding = run.holdings.front();
    std::vector<int> indices(holding.devices.size());
    std::ranges::transform(holding.devices, indices.begin(), &HeldGpu::index);
    return holding.node + indices_text(distinct(std::move(indices)), holding.exact || !run.used_gpus);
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
    return total + join(parts, "\n") +
           missing_indices_note(std::ranges::any_of(jobs.runs, lacks_indices), style);
}

Json jobs_json(const JobList& jobs, bool is_priced, const TimeZone& zone) {
    Fields total;
    add_hours(total, jobs.total)
        .add("jobs", jobs.total.jobs)
        .add_newest("billing_hours", jobs.total.billing_hours());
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
