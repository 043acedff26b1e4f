#include "reporter/reports/allocation/allocation_view.h"

#include <fmt/core.h>

#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// "account vision", "alice in QOS short, a100"
Message holder_of(const GpuAllowance& row, bool with_cluster) {
    Message holder = verbatim(row.user);
    const auto place_in = [&](const Message& outer) {
        holder = holder.empty() ? outer : "holder_within"_msg(holder, outer);
    };
    if (!row.account.empty()) {
        place_in("account_2"_msg(row.account));
    }
    if (!row.qos.empty()) {
        place_in("qos_named"_msg(row.qos));
    }
    return about(with_cluster ? row.cluster : "", joined({holder, verbatim(row.type)}, ", "));
}

std::string count_text(std::optional<double> count) {
    return count ? format_count(*count) : k_unknown;
}

std::string_view ink_of_rest(std::optional<double> left) {
    return !left ? "" : *left > 0 ? ink::k_green : ink::k_red;
}

Message other_limits(const GpuAllowance& row, const AllocationReport& report) {
    const Message limits = joined(
        {row.most_gpus_a_job ? "most_gpus_a_job"_msg(format_count(*row.most_gpus_a_job)) : Message(),
         row.most_gpus_a_node ? "most_gpus_a_node"_msg(format_count(*row.most_gpus_a_node)) : Message(),
         row.most_hours_a_job ? "most_hours_a_job"_msg(format_count(*row.most_hours_a_job)) : Message(),
         row.most_committed_hours ? "most_hours_committed"_msg(format_count(*row.most_committed_hours))
                                  : Message()},
        "; ");
    const bool is_unlimited =
        limits.empty() && !row.limit_hours && !row.most_gpus && report.other_limits.empty();
    return is_unlimited ? "no_limit_on_gpus"_msg : limits;
}

Fields fields_of(const GpuAllowance& row) {
    Fields fields;
    fields.add("cluster", row.cluster)
        .add_text("account", row.account)
        .add_text("qos", row.qos)
        .add_text("user", row.user)
        .add_text("type", row.type);
    fields.add("limit_gpu_hours", row.limit_hours)
        .add("used_gpu_hours", row.used_hours)
        .add("committed_gpu_hours", row.committed_hours)
        .add("left_gpu_hours", row.left_hours());
    fields.add("limit_gpus", row.most_gpus).add("used_gpus", row.held_gpus).add("left_gpus", row.left_gpus());
    return fields.add("limit_gpus_per_job", row.most_gpus_a_job)
        .add("limit_gpus_per_node", row.most_gpus_a_node)
        .add("limit_gpu_hours_per_job", row.most_hours_a_job)
        .add("limit_committed_gpu_hours", row.most_committed_hours)
        .add("fair_share", row.fair_share);
}

}  // namespace

std::string allocation_text(const AllocationReport& report, bool with_cluster, const Style& style) {
    Table hours({{"title_gpu_hours_of"_msg},
                 {"title_limit"_msg, Column::right},
                 {"title_used"_msg, Column::right},
                 {"title_committed"_msg, Column::right},
                 {"title_left"_msg, Column::right}});
    Table gpus({{"title_gpus_at_once_of"_msg},
                {"title_limit"_msg, Column::right},
                {"title_held"_msg, Column::right},
                {"title_left"_msg, Column::right}});
    std::string others;
    std::map<std::string, Message> fair_shares;
    for (const GpuAllowance& row : report.rows) {
        const Message holder = holder_of(row, with_cluster);
        if (row.limit_hours) {
            hours.add({holder,
                       format_amount(row.limit_hours),
                       format_amount(row.used_hours),
                       format_amount(row.committed_hours),
                       {format_amount(row.left_hours()), ink_of_rest(row.left_hours())}});
        }
        if (row.most_gpus) {
            gpus.add({holder,
                      count_text(row.most_gpus),
                      count_text(row.held_gpus),
                      {count_text(row.left_gpus()), ink_of_rest(row.left_gpus())}});
        }
        if (const Message text = other_limits(row, report); !text.empty()) {
            others += style.line(joined({holder, text}, ": "));
        }
        if (row.fair_share) {
            const std::string name = (with_cluster ? row.cluster + ": " : "") + row.account;
            fair_shares[name] = "fair_share_in"_msg(fmt::format("{:.2f}", *row.fair_share), name);
        }
    }
    Table more({{"title_other_limits"_msg, Column::shrinks},
                {"title_used"_msg, Column::right},
                {"title_left"_msg, Column::right}});
    for (const OtherLimit& limit : report.other_limits) {
        more.add({about(with_cluster ? limit.cluster : "", limit.text),
                  limit.is_shared ? count_text(limit.used) : "-",
                  {limit.is_shared ? count_text(limit.left()) : "-", ink_of_rest(limit.left())}});
    }
    std::vector<Message> shares;
    for (const auto& [name, text] : fair_shares) {
        shares.push_back(text);
    }
    std::string notes = shares.empty() ? "" : style.line("fair_shares"_msg(joined(shares, ", ")));
    for (const Message& note : report.notes) {
        notes += style.line(note);
    }
    std::vector<std::string> parts{hours.empty() ? "" : hours.draw(style),
                                   gpus.empty() ? "" : gpus.draw(style), others,
                                   more.empty() ? "" : more.draw(style), notes};
    std::erase(parts, "");
    return join(parts, "\n");
}

Json allocation_json(const AllocationReport& report) {
    Json rows = Json::array();
    for (const GpuAllowance& row : report.rows) {
        rows.add(fields_of(row).json());
    }
    Json others = Json::array();
    for (const OtherLimit& limit : report.other_limits) {
        Fields fields;
        fields.add("cluster", limit.cluster)
            .add_text("account", limit.account)
            .add_text("qos", limit.qos)
            .add_text("user", limit.user);
        others.add(fields.add("resource", limit.resource)
                       .add("description", limit.text)
                       .add("limit", limit.most)
                       .add("shared", limit.is_shared)
                       .add("used", limit.used)
                       .add("left", limit.left())
                       .json());
    }
    return std::move(
        Json::object().set("allocations", rows).set("other_limits", others).set("notes", report.notes));
}

std::string allocation_csv(const AllocationReport& report) {
    return csv_of(report.rows, fields_of);
}

}  // namespace gpu_report
