#include "reporter/reports/map/map_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "reporter/model/run.h"
#include "reporter/reports/map/legend.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/host_view.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// A smaller cluster shows each node on a line of its own.
constexpr size_t k_nodes_before_folding = 24;
constexpr size_t k_widest_name_column = 20;

// Text with colours, and how wide it is without them.
struct Piece {
    std::string text;
    size_t width = 0;
    bool starts_row = false;

    void append(const Piece& other) {
        text += other.text;
        width += other.width;
    }
};

// One node, or several idle ones that are alike.
struct Line {
    const FreeNode* node = nullptr;
    std::vector<std::string> names;
    std::string label;
    std::vector<Piece> pieces;  // the line may break before each
    std::array<std::string, 3> figures;
};

std::string_view ink_of_node(const Node& node) {
    return node.state.condition == NodeState::Condition::down ? ink::k_red : ink::k_yellow;
}

// In percent, in the order of k_work_labels.
std::array<std::optional<double>, 3> work_of(const Reading& reading) {
    const std::optional<double> power = reading.power_share();
    return {reading.sm_activity, reading.tensor_activity, power ? std::optional(100 * *power) : std::nullopt};
}
constexpr std::array k_work_labels{"sm", "tc", "pw"};

class Map {
public:
    Map(const FreeReport& report, const MapOptions& options, const Style& style)
        : m_report(report), m_options(options), m_style(style), m_legend(report) {
        for (const FreeNode& node : report.nodes) {
            m_index_width = std::max(m_index_width, std::to_string(node.node->gpus.size() - 1).size());
            for (const FreeGpu& entry : node.gpus) {
                m_memory_width =
                    std::max(m_memory_width, gibibytes(entry.gpu->reading.memory_total_mib).size());
                m_type_width = std::max(m_type_width, entry.gpu->type.size());
                for (size_t i = 0; options.utilisation && i < m_shows.size(); ++i) {
                    // Only --full has room for all.
                    m_shows.at(i) =
                        m_shows.at(i) || (work_of(entry.gpu->reading).at(i) && (i == 0 || options.is_full()));
                }
                m_has_throttled =
                    m_has_throttled || (options.utilisation && entry.gpu->reading.is_throttled == true);
            }
        }
    }

    std::string draw(const TimeZone& zone) {
        std::string text = m_style.paint(headline_of(m_report, zone).text(), ink::k_bold) + "\n";
        if (m_report.nodes.empty()) {
            return text;
        }
        if (const std::string queued = queue_line(m_report, true).text(); !queued.empty()) {
            text += wrap(queued, m_style.page_width(), "  ");
        }
        const std::vector<Line> lines = make_lines();
        const auto title = [](const Message& message) { return message.text(); };
        const Line titles{nullptr,
                          {},
                          title("title_node"_msg),
                          {},
                          {title("title_gpus"_msg), title("title_cpus"_msg), title("title_memory"_msg)}};
        measure(titles);
        std::ranges::for_each(lines, [&](const Line& line) { measure(line); });
        m_cells_width = std::min(m_cells_width,
                                 m_style.page_width() - std::min(m_style.page_width() - 10, fixed_width()));
        text += "\n" + m_style.paint(trim(draw_line(titles)), ink::k_bold) + "\n";
        for (const Line& line : lines) {
            text += draw_line(line);
        }
        const std::string legend = m_legend.draw(m_style);
        return text + m_style.paint(key().text(), ink::k_dim) + "\n" + (legend.empty() ? "" : "\n" + legend);
    }

private:
    Piece plain(std::string_view text, std::string_view colour = {}) const {
        return {m_style.paint(text, colour), display_width(text)};
    }

    bool has_wide_cells() const { return m_options.index || m_options.needs_telemetry(); }

    Message key() const {
        const bool has_sick = std::ranges::any_of(
            m_report.nodes, [](const FreeNode& node) { return !node.node->faults.empty(); });
        return joined({m_options.only_picked ? "key_picked"_msg
                       : m_options.only_mine ? "key_yours"_msg
                                             : "key_held"_msg,
                       m_report.counts.unavailable > 0 ? "key_unavailable"_msg : Message(),
                       has_sick ? "key_sick"_msg : Message(), m_shows[0] ? "key_sm"_msg : Message(),
                       m_shows[1] ? "key_tensor"_msg : Message(), m_shows[2] ? "key_power"_msg : Message(),
                       m_has_throttled ? "key_throttled"_msg : Message(),
                       m_options.needs_telemetry() ? "key_no_reading"_msg : Message()},
                      "  ");
    }

    Piece cell(const FreeGpu& entry, const FreeNode& node) const {
        const Gpu& gpu = *entry.gpu;
        const auto index = node.index_of(gpu);
        const auto mine = std::ranges::find_if(gpu.holders, [&](size_t job) {
            return m_report.cluster->jobs[job].info.user == m_report.cluster->caller.user;
        });
        std::string text = gpu.is_sick                                                             ? "!"
                           : entry.status == GpuStatus::free                                       ? "-"
                           : entry.status == GpuStatus::unavailable                                ? "x"
                           : (m_options.only_mine || m_options.only_picked) && gpu.holders.empty() ? "#"
                                                                                                   : "*";
        const std::string_view colour =
            gpu.is_sick                              ? ink::k_red
            : entry.status == GpuStatus::free        ? ink::k_dim
            : entry.status == GpuStatus::unavailable ? ink_of_node(*node.node)
            : gpu.holders.empty()                    ? ""
                                  : m_legend.ink_of(mine != gpu.holders.end() ? *mine : gpu.holders.front());
        if (!has_wide_cells()) {
            return plain(text, colour);
        }
        const Reading& reading = gpu.reading;
        if (m_options.index) {
            text = fmt::format("{:>{}}{}", index ? std::to_string(*index) : k_unknown, m_index_width, text);
        }
        if (m_options.memory) {
            const std::string used = reading.memory_used_mib
                                         ? fmt::format("{}/{:>{}}G", gibibytes(reading.memory_used_mib),
                                                       gibibytes(reading.memory_total_mib), m_memory_width)
                                         : k_unknown;
            text += fmt::format(" {:>{}}", used, 2 * m_memory_width + 2);
        }
        if (m_options.utilisation) {
            text += fmt::format(" {:>4}", percent_text(reading.utilisation));
        }
        for (size_t i = 0; i < m_shows.size(); ++i) {
            text += m_shows.at(i)
                        ? fmt::format(" {}{:>4}", k_work_labels.at(i), percent_text(work_of(reading).at(i)))
                        : "";
        }
        text += !m_has_throttled ? "" : reading.is_throttled == true ? " T" : "  ";
        return plain("[" + text + "]", colour);
    }

    std::vector<Piece> pieces_of(const FreeNode& node) const {
        std::vector<Piece> pieces;
        const std::string* type = nullptr;
        for (const FreeGpu& entry : node.gpus) {
            Piece& piece = pieces.emplace_back();
            if (type == nullptr || *type != entry.gpu->type) {
                const std::string name = shorten(printable(entry.gpu->type), k_widest_name_column);
                piece =
                    plain(type != nullptr && !has_wide_cells() ? " " + name + " "
                          : m_type_width == 0
                              ? ""
                              : fmt::format("{:<{}} ", name, std::min(m_type_width, k_widest_name_column)));
                piece.starts_row = type != nullptr && has_wide_cells();
                type = &entry.gpu->type;
            }
            piece.append(cell(entry, node));
        }
        return pieces;
    }

    std::vector<Line> make_lines() const {
        std::vector<Line> lines;
        std::map<std::string, size_t> idle_lines;
        for (const FreeNode& entry : m_report.nodes) {
            const Node& node = *entry.node;
            Line line{&entry,
                      {node.name},
                      printable(node.name),
                      pieces_of(entry),
                      {fmt::format("{}/{}", entry.counts.used, entry.counts.total()),
                       fmt::format("{}/{}", node.cpus_allocated, node.cpus),
                       fmt::format("{}/{}G", node.memory_allocated_mib / 1024, node.memory_mib / 1024)}};
            if (m_report.nodes.size() > k_nodes_before_folding && entry.counts.used == 0 &&
                node.cpus_allocated == 0) {
                std::string look = note_on(entry) + line.figures[1] + line.figures[2];
                std::ranges::for_each(line.pieces, [&](const Piece& piece) { look += piece.text; });
                if (const auto [alike, is_new] = idle_lines.try_emplace(look, lines.size()); !is_new) {
                    lines[alike->second].names.push_back(node.name);
                    continue;
                }
            }
            lines.push_back(std::move(line));
        }
        for (Line& line : lines) {
            if (line.names.size() > 1) {
                const std::string hostlist = printable(compress_hostlist(line.names));
                const bool fits = hostlist.size() <= std::max(k_widest_name_column, line.label.size());
                line.label = fits ? hostlist : "n_node"_msg(line.names.size()).text();
                line.names.resize(fits ? 1 : line.names.size());
            }
        }
        return lines;
    }

    static std::string note_on(const FreeNode& node) {
        const bool is_plainly_full = node.counts.unavailable == 0 && node.node->faults.empty() &&
                                     node.node->state.condition < NodeState::Condition::reserved;
        const Message reason = is_plainly_full ? Message() : reason_on(node);
        const Message condition =
            reason.empty() || node.counts.free > 0 ? condition_of_free(node) : Message();
        return printable(joined({condition, reason}, "; ").text());
    }

    void measure(const Line& line) {
        // A name that is much longer than the rest gets a line of its own.
        if (display_width(line.label) <= k_widest_name_column) {
            m_name_width = std::max(m_name_width, display_width(line.label));
        }
        size_t cells = 0;
        for (const Piece& piece : line.pieces) {
            cells = (piece.starts_row ? 0 : cells) + piece.width;
            m_cells_width = std::max(m_cells_width, cells);
        }
        for (size_t i = 0; i < line.figures.size(); ++i) {
            m_figure_widths.at(i) = std::max(m_figure_widths.at(i), display_width(line.figures.at(i)));
        }
    }

    size_t fixed_width() const {
        return m_name_width + 2 + m_figure_widths[0] + m_figure_widths[1] + m_figure_widths[2] + 6;
    }

    std::vector<Piece> wrapped_cells(const Line& line) const {
        std::vector<Piece> rows(1);
        const size_t indent = m_type_width == 0 ? 0 : std::min(m_type_width, k_widest_name_column) + 1;
        for (const Piece& piece : line.pieces) {
            if (piece.starts_row ||
                (rows.back().width > indent && rows.back().width + piece.width > m_cells_width)) {
                // A piece that names another type takes the place of the indent.
                rows.push_back(piece.starts_row || piece.text.starts_with(' ')
                                   ? Piece{}
                                   : plain(std::string(indent, ' ')));
            }
            rows.back().append(piece);
        }
        return rows;
    }

    std::string draw_line(const Line& line) const {
        const bool is_troubled =
            line.node != nullptr && line.node->node->state.condition >= NodeState::Condition::drained;
        std::string text = m_style.paint(line.label, is_troubled ? ink_of_node(*line.node->node) : "");
        const std::string margin(m_name_width + 2, ' ');
        const size_t label_width = display_width(line.label);
        text += label_width > m_name_width ? "\n" + margin : margin.substr(label_width);
        const std::vector<Piece> rows = wrapped_cells(line);
        text.append(rows[0].text).append(m_cells_width - std::min(m_cells_width, rows[0].width), ' ');
        for (size_t i = 0; i < line.figures.size(); ++i) {
            const std::string& figure = line.figures.at(i);
            text.append(2 + m_figure_widths.at(i) - display_width(figure), ' ').append(figure);
        }
        const std::string note = line.node != nullptr ? note_on(*line.node) : "";
        const size_t capacity = m_style.page_width() - std::min(m_style.page_width() - 1, margin.size());
        const bool note_fits =
            fixed_width() + m_cells_width + 2 + display_width(note) <= m_style.page_width();
        const std::string painted =
            note.empty() ? "" : m_style.paint(shorten(note, capacity), ink_of_node(*line.node->node));
        text += note_fits && !note.empty() ? "  " + painted + "\n" : "\n";
        for (size_t i = 1; i < rows.size(); ++i) {
            text += margin + rows[i].text + "\n";
        }
        text += note_fits || note.empty() ? "" : margin + painted + "\n";
        for (const std::string& hostlist : line.names.size() > 1
                                               ? wrap_hostlist(line.names, m_style.page_width() - 2)
                                               : std::vector<std::string>{}) {
            text += "  " + m_style.paint(printable(hostlist), ink::k_dim) + "\n";
        }
        return text;
    }

    const FreeReport& m_report;
    const MapOptions& m_options;
    const Style& m_style;
    Legend m_legend;
    std::array<bool, k_work_labels.size()> m_shows{};
    bool m_has_throttled = false;
    size_t m_index_width = 1;
    size_t m_memory_width = 1;
    size_t m_type_width = 0;
    size_t m_name_width = 0;
    size_t m_cells_width = 0;
    std::array<size_t, 3> m_figure_widths{};
};

}  // namespace

std::string map_text(const LiveReports& reports, const MapOptions& options, const Style& style) {
    std::vector<std::string> parts;
    for (const FreeReport& report : reports.clusters) {
        if (!report.cluster->is_host) {
            parts.push_back(Map(report, options, style).draw(reports.zone));
        }
    }
    if (std::string hosts = hosts_text(reports, style); !hosts.empty()) {
        parts.push_back(std::move(hosts));
    }
    if (!reports.unreachable.empty()) {
        parts.push_back(unreachable_lines(reports, style));
    }
    return join(parts, "\n");
}

Json map_json(const LiveReports& reports, const MapOptions& options) {
    return clusters_json(reports, options.needs_telemetry() ? LiveDetail::readings : LiveDetail::nodes,
                         [&](const FreeReport& report, Json& cluster) {
                             cluster.set("jobs", Legend(report).json(reports.zone));
                         });
}

std::string map_csv(const LiveReports& reports, const MapOptions& options) {
    const auto fields_of = [&](const std::string& cluster, const FreeNode& node, const FreeGpu& entry,
                               const Job* job) {
        Fields fields;
        fields.add("cluster", cluster)
            .add("node", node.node->name)
            .add("index", std::optional<int64_t>(node.index_of(*entry.gpu)))
            .add_text("type", entry.gpu->type);
        fields.add("status", name_of(entry.status)).add_text("job", job != nullptr ? job->label() : "");
        fields.add_text("user", job != nullptr ? job->info.user : "")
            .add_text("name", job != nullptr ? job->info.name : "");
        return options.needs_telemetry() ? add_reading(fields, entry.gpu->reading) : fields;
    };
    const Gpu no_gpu;
    const Node no_node;
    std::string text = fields_of("", {&no_node, {}, {}, {}}, {&no_gpu}, nullptr).csv_header();
    for (const FreeReport& report : reports.clusters) {
        for (const FreeNode& node : report.nodes) {
            for (const FreeGpu& entry : node.gpus) {
                const std::vector<size_t>& holders = entry.gpu->holders;
                for (size_t i = 0; i < std::max<size_t>(holders.size(), 1); ++i) {
                    fields_of(report.cluster->name, node, entry,
                              holders.empty() ? nullptr : &report.cluster->jobs[holders[i]])
                        .append_csv_row(text);
                }
            }
        }
    }
    return text;
}

}  // namespace gpu_report
