#include "reporter/slurm/free_text.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "reporter/slurm/fields.h"
#include "reporter/slurm/job_detail.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_left_out = "(hidden)";

// The request's last argument lists the fields, and each value ends in the token.
std::string without_job_names(const SlurmRequest& request, std::string_view output,
                              const std::string& token) {
    const auto fields = split(request.arguments.back(), ",");
    const auto name =
        std::ranges::find_if(fields, [](std::string_view field) { return field.starts_with("Name:"); });
    const auto values = split(output, token);
    std::string text;
    for (size_t i = 0; i + 1 < values.size(); ++i) {
        const bool is_name = i % fields.size() == static_cast<size_t>(std::distance(fields.begin(), name));
        text.append(is_name ? k_left_out : values[i]).append(token);
    }
    return text.append(values.back());
}

// These come last in a record, and may hold line breaks.
std::string without_comments(std::string_view output, std::string_view first_key) {
    std::string text;
    for (const std::string_view record : scontrol_records(output, first_key)) {
        text.append(trim(record.substr(0, std::min(record.find(" Comment="), record.find(" Extra=")))));
        text.push_back('\n');
    }
    return text;
}

// An association's comment ends its line. A line break in it starts a line that is no record.
std::string without_association_comments(std::string_view output) {
    std::string text;
    for (const std::string_view line : split(output, "\n")) {
        if (line.starts_with("ClusterName=") || line.starts_with("QOS=")) {
            text.append(line.substr(0, line.find(" Comment="))).push_back('\n');
        }
    }
    return text;
}

// A plugin's name has a slash too, but does not begin with one.
std::string without_paths(std::string_view output) {
    std::string text;
    for (const std::string_view line : split(trim(output), "\n")) {
        const size_t equals = line.find('=');
        const bool has_path = std::ranges::any_of(std::string_view(" =,:\""), [&](char before) {
            return line.find(std::string{before, '/'}, equals) != std::string_view::npos;
        });
        text.append(has_path ? std::string(line.substr(0, equals)).append("= ").append(k_left_out) : line);
        text.push_back('\n');
    }
    return text;
}

}  // namespace

std::string without_free_text(const SlurmRequest& request, std::string_view output,
                              const std::string& token) {
    const std::string& name = request.name;
    if (name == "jobs") {
        return without_job_names(request, output, token);
    }
    if (name == "job details") {
        return bare_job_details(output, token);
    }
    if (name == "nodes" || name == "reservations") {
        return without_comments(output, name == "nodes" ? "NodeName" : "ReservationName");
    }
    if (name.starts_with("array ")) {
        return std::string(output.substr(0, output.find(" JobName=")));
    }
    if (name == "use of limits") {
        return without_association_comments(output);
    }
    return name == "configuration" ? without_paths(output) : std::string(output);
}

}  // namespace gpu_report
