#include "reporter/accounting/jobs/gpu_holders.h"

#include <algorithm>
#include <numeric>

#include "reporter/accounting/totals/slicer.h"
#include "reporter/util/display_text.h"
#include "reporter/util/radix_sort.h"
#include "reporter/util/sort_by_place.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// A resize cuts a run into holdings that follow one another.
void add_holder(std::vector<GpuHolder>& holders, GpuHolder holder) {
    const auto earlier = std::ranges::find_if(holders, [&](const GpuHolder& other) {
        return other.node == holder.node && other.gpu == holder.gpu && other.type == holder.type &&
               other.end == holder.start;
    });
    if (earlier == holders.end()) {
        holders.push_back(std::move(holder));
    } else {
        earlier->end = holder.end;
        earlier->ending = holder.ending;
        earlier->has_lost_end = holder.has_lost_end;
    }
}

std::vector<GpuHolder> holders_in(const Run& run, const WhoRequest& request, const NameSet& nodes,
                                  const OpenRunLimits& open_runs) {
    std::vector<GpuHolder> holders;
    for (const Holding& holding : run.holdings) {
        if (!nodes.selects(holding.node) || !is_selected(request.filter.types, type_name(holding.type))) {
            continue;
        }
        GpuHolder holder{
            run.job,
            holding.node,
            holding.type,
            {},
            holding.start,
            open_runs.end_of(holding.ending, holding.start, holding.end),
            holding.ending,
            open_runs.has_lost_end(holding.ending, holding.end) || holding.ending == Ending::snapshot};
        if (request.uuid.empty() && holding.devices.empty() && (holding.gpus > 0 || !holding.amount_known)) {
            add_holder(holders, holder);
        }
        for (const HeldGpu& gpu : holding.devices) {
            const bool is_meant =
                !request.uuid.empty()
                    ? equals_ignoring_case(gpu.uuid, request.uuid)
                    : request.indices.empty() || std::ranges::count(request.indices, gpu.index) > 0;
            if (is_meant) {
                holder.gpu = gpu;
                add_holder(holders, holder);
            }
        }
    }
    return holders;
}

bool is_wanted(const JobInfo& job, const UsageFilter& filter) {
    return is_selected(filter.clusters, job.cluster) && is_selected(filter.partitions, job.partition) &&
           is_selected(filter.qos, job.qos) && is_job_name_selected(filter.job_names, job.name) &&
           (filter.users.empty() || std::ranges::count(filter.users, job.user) > 0);
}

// Finds those of a node's times that an interval overlaps.
class TimesOfNode {
public:
    // In order of their beginnings.
    void add(size_t number, Window during) {
        m_entries.push_back(
            {number, during, std::max(during.to, m_entries.empty() ? 0 : m_entries.back().reach)});
    }

    template <typename Use>
    void for_each_during(Time start, Time end, const Use& use) const {
        auto entry =
            std::ranges::upper_bound(m_entries, end, {}, [](const Entry& one) { return one.during.from; });
        while (entry != m_entries.begin() && (--entry)->reach >= start) {
            if (entry->during.overlaps(start, end)) {
                use(entry->number);
            }
        }
    }

private:
    struct Entry {
        size_t number;
        Window during;
        Time reach;  // of it and all before it
    };

    std::vector<Entry> m_entries;
};

std::vector<GpuHolder> holders_during(Window window, History& history, const UsageFilter& filter,
                                      const WhoRequest& request, const UsageContext& context) {
    std::vector<JobId> ids = Slicer(filter, window, context, history.dictionary()).find_jobs(history);
    sort_and_drop_repeats(ids);
    context.check_size(ids.size(), ItemKind::job);
    const NameSet nodes(filter.nodes);
    std::vector<GpuHolder> holders;
    holders.reserve(ids.size() * 8);
    history.read_runs(ids, [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            if (is_wanted(run.job, filter)) {
                for (GpuHolder& holder : holders_in(run, request, nodes, context.open_runs)) {
                    if (window.overlaps(holder.start, holder.end)) {
                        holders.push_back(std::move(holder));
                    }
                }
            }
        }
    });
    return holders;
}

}  // namespace

WhoRequest parse_who(std::string_view text) {
    WhoRequest request;
    const std::string head = to_upper(text.substr(0, 4));
    if ((head == "GPU-" || head == "MIG-") && text.size() >= 36 && text.find(':') == std::string_view::npos) {
        request.uuid = text;
        return request;
    }
    const size_t colon = text.find(':');
    auto nodes = expand_hostlist(text.substr(0, colon));
    auto indices =
        colon == std::string_view::npos ? std::vector<int>{} : parse_indices(text.substr(colon + 1));
    if (!nodes || nodes->empty() || !indices) {
        throw InputError("cannot_read_as_gpu_write"_msg(quote(text)));
    }
    request.filter.nodes = std::move(*nodes);
    request.indices = std::move(*indices);
    return request;
}

std::vector<GpuHolder> find_holders(History& history, const WhoRequest& request, const UsageContext& context,
                                    Warnings& warnings) {
    UsageFilter filter = request.filter;
    if (!request.uuid.empty()) {
        filter.nodes = history.nodes_with(request.uuid);
    }
    const auto search = [&](Window window) {
        return holders_during(window, history, filter, request, context);
    };
    const bool is_known = request.uuid.empty() || !filter.nodes.empty();
    std::vector<GpuHolder> holders = is_known ? search(request.window) : std::vector<GpuHolder>{};
    // That others have held the GPU is not for everyone to know.
    if (!is_known ||
        (!request.uuid.empty() && holders.empty() && context.scope.user && search({0, k_max_time}).empty())) {
        throw InputError(context.scope.user ? "no_visible_job_on_gpu"_msg(quote(request.uuid))
                                            : "no_job_on_gpu"_msg(quote(request.uuid)));
    }
    add_warnings(history.coverage(request.window, request.filter.clusters, context.open_runs), context.zone,
                 warnings);
    sort_by_place(holders, [&](size_t one, size_t other) {
        const GpuHolder& a = holders[one];
        const GpuHolder& b = holders[other];
        const auto order = [](const GpuHolder& t) {
            return std::pair(t.gpu ? t.gpu->index : k_max_gpu_index + 1, t.start);
        };
        return a.node != b.node ? natural_less(a.node, b.node) : order(a) < order(b);
    });
    if (std::ranges::any_of(holders, [](const GpuHolder& holder) { return !holder.gpu; })) {
        warnings.push_back("jobs_with_no_index_were"_msg);
    }
    return holders;
}

std::vector<std::vector<GpuHolder>> find_holders_at(History& history, const std::vector<NodeTime>& asked,
                                                    UsageFilter filter, const UsageContext& context) {
    std::vector<size_t> order(asked.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t number) { return asked[number].during.from; });
    std::unordered_map<std::string, TimesOfNode> by_node;
    Window all{k_max_time, 0};
    for (const size_t number : order) {
        const Window during = asked[number].during;
        by_node[to_lower(asked[number].node)].add(number, during);
        all = {std::min(all.from, during.from), std::max(all.to, during.to)};
    }
    const TimesOfNode no_times;
    const auto times_of = [&](const std::string& node) {
        const auto times = by_node.find(to_lower(node));
        return times == by_node.end() ? &no_times : &times->second;
    };
    filter.clusters = filter.nodes = filter.types = {};
    std::vector<JobId> ids;
    std::vector<const TimesOfNode*> by_name;
    Slicer slicer(filter, all, context, history.dictionary());
    history.scan(
        asked.empty() ? RowSelection::nothing() : slicer.selection(MeasureRows::none),
        [&](const RowBatch& rows) {
            while (by_name.size() < history.dictionary().names().size()) {
                by_name.push_back(times_of(history.dictionary().names()[by_name.size()]));
            }
            for (const Slice& slice : asked.empty() ? std::span<const Slice>() : slicer.slice(rows)) {
                by_name[slice.row->node]->for_each_during(slice.from, slice.to,
                                                          [&](size_t) { ids.push_back(slice.row->job); });
            }
        });
    ids = distinct(std::move(ids));
    context.check_size(ids.size(), ItemKind::job);
    std::vector<std::vector<GpuHolder>> holders(asked.size());
    const NameSet any_node({});
    history.read_runs(ids, [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            for (const GpuHolder& holder : is_wanted(run.job, filter)
                                               ? holders_in(run, {}, any_node, context.open_runs)
                                               : std::vector<GpuHolder>{}) {
                times_of(holder.node)->for_each_during(holder.start, holder.end, [&](size_t number) {
                    if (equals_ignoring_case(asked[number].cluster, run.job.cluster)) {
                        holders[number].push_back(holder);
                    }
                });
            }
        }
    });
    return holders;
}

}  // namespace gpu_report
