// Prometheus's text format.
#pragma once

#include <fmt/core.h>
#include <map>
#include <string>
#include <vector>

#include "spank/base/text.h"

namespace gpu_report {

constexpr const char* k_metrics_type = "text/plain; version=0.0.4; charset=utf-8";

using MetricLabels = std::vector<std::pair<std::string_view, std::string>>;

// The format wants each metric's series together, under one description.
class MetricsPage {
public:
    void describe(std::string_view name, std::string_view type, std::string_view help) {
        m_metrics[name] =
            fmt::format("# HELP gpu_report_{0} {1}\n# TYPE gpu_report_{0} {2}\n", name, help, type);
    }

    template <typename Number>
    void add(std::string_view name, const MetricLabels& labels, Number value) {
        std::string& text = m_metrics.at(name);
        text.append("gpu_report_").append(name);
        for (const auto& label : labels) {
            text.append(&label == &labels.front() ? "{" : ",").append(label.first).append("=\"");
            for (const char c : to_valid_utf8(label.second)) {
                text += c == '\n' ? "\\n" : c == '"' ? "\\\"" : c == '\\' ? "\\\\" : std::string(1, c);
            }
            text += '"';
        }
        text += fmt::format("{} {}\n", labels.empty() ? "" : "}", value);
    }

    std::string text() const {
        std::string all;
        for (const auto& [name, text] : m_metrics) {
            all += text;
        }
        return all;
    }

private:
    std::map<std::string_view, std::string> m_metrics;
};

}  // namespace gpu_report
