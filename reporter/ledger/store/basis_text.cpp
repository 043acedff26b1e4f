#include "reporter/ledger/store/basis_text.h"

#include <cjson/cJSON.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reporter/ledger/store/sync_files.h"
#include "reporter/model/site.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr auto k_resource_names = std::to_array<std::string_view>({"gpu", "cpu", "memory", "billing"});

std::string_view name_of(Resource resource) {
    return k_resource_names.at(static_cast<size_t>(resource));
}

Resource resource_in(const cJSON* object) {
    const auto* const found = std::ranges::find(k_resources, text_in(object, "resource"), name_of);
    return found == k_resources.end() ? Resource::gpu : *found;
}

std::string string_in(const cJSON* object, const char* key) {
    return std::string(text_in(object, key));
}

// CLUSTER, ID, the digests, and LINE:QUANTITY for each line.
bool add_job(std::string_view text, BillBasis& basis) {
    const auto cells = split(text, "\t");
    const auto id = cells.size() == 4 ? parse_number<JobId>(cells[1]) : std::nullopt;
    if (!id) {
        return false;
    }
    BillBasis::Job& job = basis.jobs.try_emplace(basis.jobs.end(), ClusterJob(cells[0], *id))->second;
    for (const std::string_view word : split_words(cells[2])) {
        const auto digest = parse_number<uint32_t>(word);
        if (!digest) {
            return false;
        }
        job.records.push_back(*digest);
    }
    for (const std::string_view word : split_words(cells[3])) {
        const auto parts = split(word, ":");
        const auto line = parse_number<uint32_t>(parts.front());
        const auto quantity = parse_number<double>(parts.back());
        if (!line || *line >= basis.lines.size() || !quantity) {
            return false;
        }
        job.quantities.emplace_back(*line, *quantity);
    }
    return true;
}

}  // namespace

Json prices_json(const PriceList& list) {
    Json prices = Json::array();
    for (const Price& price : list.prices) {
        prices.add(Json::object()
                       .set("resource", name_of(price.resource))
                       .set("type", price.type)
                       .set("partition", price.partition)
                       .set("qos", price.qos)
                       .set("from", price.from)
                       // cJSON prints a number as one that is merely close.
                       .set("per_hour", fmt::format("{}", price.per_hour)));
    }
    Json credits = Json::array();
    for (const Credit& credit : list.credits) {
        credits.add(
            Json::object().set("account", credit.account).set("day", credit.day).set("cents", credit.amount));
    }
    Json object = Json::object();
    if (list.usage_factors) {
        Json factors = Json::array();
        for (const auto& [cluster, qos, from, factor] : *list.usage_factors) {
            factors.add(Json::object()
                            .set("cluster", cluster)
                            .set("qos", qos)
                            .set("from", from)
                            .set("factor", factor));
        }
        object.set("usage_factors", factors);
    }
    return std::move(object.set("bill", list.bill_file)
                         .set("from", list.period.from)
                         .set("to", list.period.to)
                         .set("currency", list.currency)
                         .set("not_charged", list.not_charged)
                         .set("prices", prices)
                         .set("credits", credits));
}

PriceList prices_in(const cJSON* object) {
    PriceList list{string_in(object, "currency"), {}, texts_in(object, "not_charged")};
    list.bill_file = text_in(object, "bill");
    list.period = {whole_number_in(object, "from"), whole_number_in(object, "to")};
    for (const cJSON* item : items_in(object, "prices")) {
        if (const auto per_hour = parse_number<double>(text_in(item, "per_hour"))) {
            list.prices.push_back({string_in(item, "type"),
                                   string_in(item, "partition"),
                                   string_in(item, "qos"),
                                   whole_number_in(item, "from"),
                                   *per_hour,
                                   {},
                                   resource_in(item)});
        }
    }
    for (const cJSON* item : items_in(object, "credits")) {
        list.credits.push_back(
            {string_in(item, "account"), whole_number_in(item, "day"), whole_number_in(item, "cents"), {}});
    }
    if (cJSON_HasObjectItem(object, "usage_factors") != 0) {
        auto& factors = list.usage_factors.emplace();
        for (const cJSON* item : items_in(object, "usage_factors")) {
            factors.push_back({string_in(item, "cluster"), string_in(item, "qos"),
                               whole_number_in(item, "from"), number_in(item, "factor").value_or(1)});
        }
    }
    return list;
}

std::string basis_head(const BillBasis& basis) {
    Json accounts = Json::array();
    for (const Record& record : basis.accounts) {
        accounts.add(Json::object()
                         .set("cluster", record.job.cluster)
                         .set("account", record.job.account)
                         .set("parent", record.parent_account)
                         .set("from", record.time));
    }
    Json lines = Json::array();
    for (const BillBasis::Line& line : basis.lines) {
        lines.add(Json::object()
                      .set("account", line.account)
                      .set("cluster", line.cluster)
                      .set("parents", line.parents)
                      .set("resource", name_of(line.resource))
                      .set("type", line.type)
                      .set("price", line.price));
    }
    return Json::object()
        .set("v", 1)
        .set("rates", prices_json(basis.prices))
        .set("max_open_run", basis.max_open_run)
        .set("accounts", accounts)
        .set("lines", lines)
        .print();
}

std::string basis_text(const BillBasis& basis) {
    std::string text = basis_head(basis);
    const auto out = std::back_inserter(text);
    for (const auto& [key, job] : basis.jobs) {
        fmt::format_to(out, "\n{}\t{}\t{}\t", key.first, key.second, fmt::join(job.records, " "));
        for (const auto& [line, quantity] : job.quantities) {
            fmt::format_to(out, "{}:{} ", line, quantity);
        }
    }
    return text;
}

std::optional<BillBasis> parse_basis(std::string_view text) {
    const auto rows = split(text, "\n");
    const JsonTree head = parse_json(rows.front());
    if (number_in(head.get(), "v") != 1) {
        return std::nullopt;
    }
    BillBasis basis{prices_in(cJSON_GetObjectItemCaseSensitive(head.get(), "rates")),
                    whole_number_in(head.get(), "max_open_run"),
                    {}};
    for (const cJSON* item : items_in(head.get(), "accounts")) {
        basis.accounts.push_back(account_record(string_in(item, "cluster"), string_in(item, "account"),
                                                string_in(item, "parent"), whole_number_in(item, "from")));
    }
    for (const cJSON* item : items_in(head.get(), "lines")) {
        basis.lines.push_back(
            {string_in(item, "account"), string_in(item, "cluster"), texts_in(item, "parents"),
             resource_in(item), string_in(item, "type"),
             number_in(item, "price", static_cast<int>(basis.prices.prices.size()) - 1).value_or(-1)});
    }
    return std::all_of(rows.begin() + 1, rows.end(),
                       [&](std::string_view row) { return add_job(row, basis); })
               ? std::optional(std::move(basis))
               : std::nullopt;
}

}  // namespace gpu_report
