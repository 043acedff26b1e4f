#include "reporter/reports/map/legend.h"

#include <algorithm>
#include <array>

#include "reporter/model/run.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

constexpr size_t k_none = SIZE_MAX;

// Plain and bold. Red and yellow are left to nodes that are down and drained.
constexpr std::array<std::array<std::string_view, 2>, 10> k_inks = {{{"38;5;33", "1;38;5;33"},
                                                                     {"38;5;35", "1;38;5;35"},
                                                                     {"38;5;170", "1;38;5;170"},
                                                                     {"38;5;37", "1;38;5;37"},
                                                                     {"38;5;172", "1;38;5;172"},
                                                                     {"38;5;99", "1;38;5;99"},
                                                                     {"38;5;106", "1;38;5;106"},
                                                                     {"38;5;168", "1;38;5;168"},
                                                                     {"38;5;74", "1;38;5;74"},
                                                                     {"38;5;137", "1;38;5;137"}}};

}  // namespace

Legend::Legend(const FreeReport& report) : m_entry_of_job(report.cluster->jobs.size(), k_none) {
    std::vector<size_t> colours;
    for (const FreeNode& node : report.nodes) {
        std::array<bool, k_inks.size()> taken{};
        for (const auto& [gpu, status] : node.gpus) {
            for (const size_t holder : gpu->holders) {
                size_t& number = m_entry_of_job[holder];
                if (number == k_none) {
                    // By id where it can be, so that a job keeps its colour from one redraw to the next.
                    const Job& job = report.cluster->jobs[holder];
                    size_t colour = job.info.id % k_inks.size();
                    for (size_t tries = 0; tries < k_inks.size() && taken.at(colour); ++tries) {
                        colour = (colour + 1) % k_inks.size();
                    }
                    const bool is_mine = job.info.user == report.cluster->caller.user;
                    number = m_entries.size();
                    colours.push_back(colour);
                    m_entries.push_back({&job, is_mine, k_inks.at(colour).at(is_mine ? 1 : 0), {}});
                }
                taken.at(colours[number]) = true;
                auto& places = m_entries[number].places;
                if (places.empty() || places.back().first != node.node) {
                    places.emplace_back(node.node, std::vector<int>{});
                }
                places.back().second.push_back(gpu->index.value_or(0));
            }
        }
    }
}

std::string Legend::draw(const Style& style) const {
    Table table({{"title_user"_msg, Column::shrinks},
                 {"title_job"_msg},
                 {"title_name"_msg, Column::shrinks},
                 {"title_node"_msg, Column::shrinks},
                 {"title_gpus"_msg},
                 {"title_cpus"_msg, Column::right},
                 {"title_mem"_msg, Column::right}});
    for (const bool mine : {true, false}) {
        for (const Entry& entry : m_entries) {
            const Job& job = *entry.job;
            // Nodes on which it has the same indices share a row.
            for (auto first = entry.places.begin(); entry.is_mine == mine && first != entry.places.end();) {
                const bool is_first_row = first == entry.places.begin();
                const std::vector<int>& indices = first->second;
                std::vector<std::string> nodes;
                for (; first != entry.places.end() && first->second == indices; ++first) {
                    nodes.push_back(first->first->name);
                }
                Table::Row row{{job.info.user, entry.ink},
                               {display_id(job.info), entry.ink},
                               is_first_row ? job.info.name : "",
                               compress_hostlist(nodes),
                               {format_indices(indices), entry.ink}};
                if (is_first_row) {
                    row.emplace_back(job.allocation.cpus ? std::to_string(*job.allocation.cpus) : k_unknown);
                    row.emplace_back(job.allocation.memory_mib ? format_memory(*job.allocation.memory_mib)
                                                               : k_unknown);
                }
                table.add(row);
            }
        }
    }
    return table.empty() ? "" : table.draw({style.colour, style.unicode, style.page_width()});
}

Json Legend::json(const TimeZone& zone) const {
    Json jobs = Json::array();
    for (const Entry& entry : m_entries) {
        const Job& job = *entry.job;
        Json nodes = Json::array();
        for (const auto& [node, indices] : entry.places) {
            nodes.add(Json::object().set("name", node->name).set("gpus", indices));
        }
        Json item = Json::object();
        item.set("id", job.number())
            .set("display_id", job.label())
            .set("user", job.info.user)
            .set("name", job.info.name);
        item.set("start", job.start ? Json(format_iso(*job.start, zone)) : Json(nullptr))
            .set("cpus", job.allocation.cpus)
            .set("memory_mib", job.allocation.memory_mib);
        jobs.add(item.set("nodes", nodes).set("state", job.state));
    }
    return jobs;
}

}  // namespace gpu_report
