// Whether what prices and budgets name exists.
#pragma once

#include <functional>

#include "reporter/model/history.h"
#include "reporter/model/known_names.h"
#include "reporter/model/tariff.h"
#include "reporter/util/error.h"

namespace gpu_report {

using NameSource = std::function<void(KnownNames&)>;

// The sources that a ledger offers, the quickest first. `slurm` adds the names that Slurm has.
std::vector<NameSource> name_sources(History& history, const PriceList& prices,
                                     const std::vector<Budget>& budgets, NameSource slurm);

struct UnknownNames {
    Warnings of_prices;
    Warnings of_budgets;
};

// As in Slurm, partitions and users can differ by letter case alone. A name that exists in just one other
// case is respelled so. Sources are asked only until all names are found.
UnknownNames match_names(PriceList& prices, std::vector<Budget>& budgets,
                         const std::vector<NameSource>& sources);

}  // namespace gpu_report
