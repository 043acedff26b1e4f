#include "reporter/accounting/totals/pricer.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {

void Quantities::add(const Quantities& more) {
    for (const Resource resource : k_resources) {
        known.of(resource) += more.known.of(resource);
        has_unknown_part.of(resource) = has_unknown_part.of(resource) || more.has_unknown_part.of(resource);
    }
}

double Rates::cost_of(const Quantities& used) const {
    double sum = 0;
    for (const Resource resource : k_resources) {
        if (const Price* price = prices.of(resource)) {
            sum += price->per_hour * used.known.of(resource) /
                   static_cast<double>(Quantities::unit_of(resource));
        }
    }
    return sum;
}

Pricer::Pricer(const UsageContext& context, const Dictionary& dictionary)
    : m_context(context), m_dictionary(dictionary), m_changes(context.prices.changes()) {
    m_changes.push_back(k_max_time + 1);
    m_not_charged = context.prices.not_charged;
    for (const PriceList& list : context.prices.closed) {
        m_not_charged.insert(m_not_charged.end(), list.not_charged.begin(), list.not_charged.end());
    }
}

bool Pricer::has_only_typed_gpus(const std::string& cluster) const {
    bool has_any = false;
    for (const Site::Installed& installed : m_context.site().installed()) {
        if (installed.cluster == cluster && installed.gpus.type.empty() && !installed.is_from_sums) {
            return false;
        }
        has_any = has_any || (installed.cluster == cluster && !installed.gpus.type.empty());
    }
    return has_any;
}

Rates Pricer::rates_for(const Labels& labels, Time time) {
    const PriceList& list = m_context.prices.in_force_at(time);
    const auto price_of = [&](Resource resource, std::string_view type) {
        return list.price_at(time, resource, type, m_dictionary.name(labels.partition),
                             m_dictionary.name(labels.qos));
    };
    Rates rates;
    rates.number = m_made++;
    for (const Resource resource : k_resources) {
        rates.prices.of(resource) = price_of(resource, m_dictionary.name(labels.type));
    }
    rates.state_is_not_charged = is_among(list.not_charged, m_dictionary.name(labels.state));
    rates.usage_factor =
        list.usage_factor_at(time, m_dictionary.name(labels.cluster), m_dictionary.name(labels.qos));
    rates.state_is_in_doubt = labels.state == 0 && !list.not_charged.empty();
    rates.spares_requeues =
        is_among(list.not_charged, "PREEMPTED") || is_among(list.not_charged, "NODE_FAIL");
    const Price* given = rates.prices.of(Resource::gpu);
    const auto costs_otherwise = [&](const Price& price) {
        return price.resource == Resource::gpu &&
               price_of(Resource::gpu, price.type)->per_hour != given->per_hour;
    };
    rates.type_is_in_doubt = labels.type == 0 && given != nullptr && given->type == "*" &&
                             std::ranges::any_of(list.prices, costs_otherwise) &&
                             has_only_typed_gpus(m_dictionary.name(labels.cluster));
    return rates;
}

void Pricer::look_up(uint32_t labels) {
    m_by_labels.resize(m_dictionary.labels().size());
    const Labels& ids = m_dictionary.labels()[labels];
    const bool state_matters = ids.state == 0 || is_among(m_not_charged, m_dictionary.name(ids.state));
    m_by_labels[labels] = &m_rates
                               .try_emplace({ids.cluster, ids.type, ids.partition, ids.qos,
                                             state_matters ? ids.state : UINT32_MAX},
                                            m_changes.size())
                               .first->second;
}

bool Pricer::can_price(const Quantities& used, const Rates& rates, uint32_t labels) {
    if (!rates.has_price_for(used)) {
        m_unpriced.emplace(type_name(m_dictionary.name(m_dictionary.labels()[labels].type)));
        return false;
    }
    const bool lacks_amounts =
        rates.lacks_amount(used, Resource::cpu) || rates.lacks_amount(used, Resource::memory);
    m_lacks_amounts = m_lacks_amounts || lacks_amounts;
    const bool lacks_billing = rates.lacks_amount(used, Resource::billing);
    m_lacks_billing = m_lacks_billing || lacks_billing;
    return !lacks_amounts && !lacks_billing;
}

void Pricer::take_warnings(const Pricer& other) {
    m_unpriced.insert(other.m_unpriced.begin(), other.m_unpriced.end());
    m_lacks_amounts |= other.m_lacks_amounts;
    m_lacks_billing |= other.m_lacks_billing;
}

void Pricer::add_warnings(Warnings& warnings) const {
    if (!m_unpriced.empty()) {
        warnings.push_back("cost_unknown_where_config_no"_msg(listed(m_unpriced)));
    }
    if (m_lacks_amounts) {
        warnings.push_back("cost_unknown_where_ledger_lacks"_msg);
    }
    if (m_lacks_billing) {
        warnings.push_back("cost_unknown_where_billing_is"_msg);
    }
}

}  // namespace gpu_report
