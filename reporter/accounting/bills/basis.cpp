#include "reporter/accounting/bills/basis.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "reporter/accounting/bills/statements.h"

namespace gpu_report {
namespace {

uint64_t hash_of(std::string_view bytes) {
    return std::hash<std::string_view>{}(bytes);
}

uint64_t hash_of(const Labels& labels, const Dictionary& dictionary) {
    std::string names;
    for (const NameId name :
         {labels.cluster, labels.account, labels.partition, labels.qos, labels.state, labels.type}) {
        names += dictionary.name(name) + "\n";
    }
    return hash_of(names);
}

uint64_t hash_of(const Slice& slice, uint64_t of_labels, Window part) {
    const auto from = static_cast<uint32_t>(part.from);
    const auto to = static_cast<uint32_t>(part.to);
    const Quantities used = Quantities::of(slice, from, to);
    const uint64_t flags = slice.row->flags & (UsageRow::launch_failed | UsageRow::state_inferred);
    const std::array<uint64_t, 6> values{of_labels,
                                         uint64_t{slice.row->job} << 32U | flags << 8U | slice.doubts,
                                         uint64_t{from} << 32U | to,
                                         std::bit_cast<uint64_t>(used.known.of(Resource::gpu)),
                                         std::bit_cast<uint64_t>(used.known.of(Resource::cpu)),
                                         std::bit_cast<uint64_t>(used.known.of(Resource::memory))};
    // Apart, since closed bills keep the hashes of jobs that have none.
    const auto billing = std::bit_cast<uint64_t>(used.known.of(Resource::billing));
    return hash_of({reinterpret_cast<const char*>(values.data()), sizeof values}) * (billing % 8191 * 2 + 1);
}

UsageContext with_terms(const UsageContext& context, const PriceList& prices, Seconds max_open_run,
                        const Site& site) {
    return {{context.open_runs.now, max_open_run},     context.zone,     prices, context.budgets,
            [&site]() -> const Site& { return site; }, context.groups_of};
}

}  // namespace

std::vector<uint64_t> fingerprints_of(History& history, const std::vector<Window>& windows,
                                      const UsageContext& context) {
    const PriceList no_prices;
    const Site no_site({});
    const UsageContext unpriced = with_terms(context, no_prices, context.open_runs.max_open_run, no_site);
    UsageFilter everything;
    everything.cpu_jobs_too = true;
    const Dictionary& dictionary = history.dictionary();
    Slicer slicer(everything, {windows.front().from, windows.back().to}, unpriced, dictionary);
    std::vector<uint64_t> of_labels;
    std::vector<uint64_t> fingerprints(windows.size());
    history.scan(slicer.selection(MeasureRows::joined), [&](const RowBatch& rows) {
        while (of_labels.size() < dictionary.labels().size()) {
            of_labels.push_back(hash_of(dictionary.labels()[of_labels.size()], dictionary));
        }
        for (const Slice& slice : slicer.slice(rows)) {
            for (auto window = std::ranges::upper_bound(windows, Time{slice.from}, {}, &Window::to);
                 !slice.row->has(UsageRow::measure) && window != windows.end() && window->from < slice.to;
                 ++window) {
                fingerprints[static_cast<size_t>(window - windows.begin())] +=
                    hash_of(slice, of_labels[slice.labels], clipped({slice.from, slice.to}, *window));
            }
        }
    });
    return fingerprints;
}

PeriodJobs jobs_in(History& history, Window window, BillBasis& basis, const UsageContext& context) {
    const Site site(basis.accounts);
    PeriodJobs present{find_charges(history, {{window.from, window.to}, {}, true},
                                    with_terms(context, basis.prices, basis.max_open_run, site)),
                       {},
                       {}};
    std::map<BillBasis::Line, uint32_t> places;
    for (uint32_t place = 0; place < basis.lines.size(); ++place) {
        places.emplace(basis.lines[place], place);
    }
    for (const Charge& charge : present.charges) {
        const ClusterJob key(charge.cluster, charge.job);
        auto& quantities = present.jobs[key].quantities;
        if (charge.doubts.of(Doubt::lost_end).any()) {
            present.with_lost_end.insert(key);
        }
        for (const ChargeLine& used : charge.is_charged() ? lines_of({&charge}) : std::vector<ChargeLine>{}) {
            const BillBasis::Line line{
                account_on_bill(used.account),
                key.first,
                names_in_parents(used.parents),
                used.resource,
                std::string(used.type),
                used.price == nullptr ? -1 : static_cast<int>(used.price - basis.prices.prices.data())};
            const auto [place, is_new] = places.try_emplace(line, static_cast<uint32_t>(basis.lines.size()));
            if (is_new) {
                basis.lines.push_back(line);
            }
            const auto later = std::ranges::lower_bound(quantities, std::pair(place->second, 0.0));
            (later != quantities.end() && later->first == place->second
                 ? later
                 : quantities.emplace(later, place->second, 0))
                ->second += used.quantity;
        }
    }
    return present;
}

void add_records(PeriodJobs& present, const UsageContext& context) {
    std::vector<JobId> ids;
    std::ranges::transform(present.jobs, std::back_inserter(ids),
                           [](const auto& job) { return job.first.second; });
    auto digests = context.record_digests(std::move(ids));
    for (auto& [key, job] : present.jobs) {
        job.records = std::move(digests[key]);
    }
}

void take_jobs(PeriodJobs& present, BillBasis& basis, const UsageContext& context) {
    add_records(present, context);
    basis.jobs = std::move(present.jobs);
}

NewBasis basis_of(History& history, const Bill& bill, const UsageContext& context) {
    const PriceList& prices = context.prices;
    BillBasis basis{{prices.currency,
                     prices.prices,
                     prices.not_charged,
                     prices.credits_in(bill.window),
                     {},
                     bill.window,
                     {},
                     prices.usage_factors},
                    context.open_runs.max_open_run,
                    context.site().account_history()};
    PeriodJobs present = jobs_in(history, bill.window, basis, context);
    take_jobs(present, basis, context);
    return {bill.first_day, fingerprints_of(history, {bill.window}, context).front(), std::move(basis)};
}

}  // namespace gpu_report
