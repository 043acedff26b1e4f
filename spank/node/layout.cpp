#include "spank/node/layout.h"

#include <algorithm>

#include "spank/record/hostlist.h"
#include "spank/record/slurm_conf.h"
#include "spank/record/text.h"

namespace gpu_report::spank {
namespace {

bool names_node(std::string_view hostlist, const std::string& node) {
    const auto names = hosts_in(hostlist);
    return std::ranges::find(names, node) != names.end();
}

std::string_view configured_gres(const std::vector<std::string>& slurm_conf, const std::string& node) {
    std::string_view by_default;
    for (const std::string& line : slurm_conf) {
        const auto names = conf_value(line, "NodeName");
        if (names && equals_ignoring_case(*names, "DEFAULT")) {
            by_default = conf_value(line, "Gres").value_or(by_default);
        } else if (names && names_node(*names, node)) {
            return conf_value(line, "Gres").value_or(by_default);
        }
    }
    return {};
}

}  // namespace

Layout Layout::read(const std::string& slurm_conf, const std::string& node) {
    return parse(read_conf_lines(slurm_conf), read_conf_lines(path_beside(slurm_conf, "gres.conf")), node);
}

Layout Layout::parse(const std::vector<std::string>& slurm_conf, const std::vector<std::string>& gres_conf,
                     const std::string& node) {
    Layout layout;
    for (const auto& entry :
         parse_gres(configured_gres(slurm_conf, node)).value_or(std::vector<GresEntry>{})) {
        if (entry.kind != GresKind::gpu) {
            layout.m_units += entry.count;
        } else if (entry.count > 0) {
            layout.m_gpus.push_back(entry);
            layout.m_gpu_count += static_cast<size_t>(entry.count);
        }
    }
    layout.read_gres_conf(gres_conf, node);
    return layout;
}

void Layout::read_gres_conf(const std::vector<std::string>& lines, const std::string& node) {
    std::vector<Device> devices;
    bool autodetect_is_local = false;
    for (const std::string& line : lines) {
        const auto nodes = conf_value(line, "NodeName");
        if (nodes && !names_node(*nodes, node)) {
            continue;
        }
        if (const auto autodetect = conf_value(line, "AutoDetect");
            autodetect && (nodes || !autodetect_is_local)) {
            m_autodetect = equals_ignoring_case(*autodetect, "off") ? "" : to_lower(*autodetect);
            autodetect_is_local = nodes.has_value();
        }
        const std::string name = to_lower(conf_value(line, "Name").value_or(""));
        const auto count = parse_number<double>(conf_value(line, "Count").value_or(""));
        const auto files = hosts_in(conf_value(line, "File").value_or(""));
        for (const std::string& file : files) {
            if (name == "gpu") {
                devices.push_back({std::string(conf_value(line, "Type").value_or("")), file});
            } else if (count && (name == "shard" || name == "mps")) {
                m_units_by_file[file] = *count / static_cast<double>(files.size());
            }
        }
    }
    if (m_autodetect.empty()) {
        order_devices(std::move(devices));
    }
}

// Without AutoDetect, each Gres entry of slurm.conf in turn takes the first gres.conf devices of its type.
// So index 0 need not be the first line of gres.conf, nor /dev/nvidia0.
void Layout::order_devices(std::vector<Device> unordered) {
    for (const GresEntry& entry : m_gpus) {
        for (int64_t taken = 0; taken < entry.count; ++taken) {
            const auto device = std::ranges::find_if(unordered, [&](const Device& candidate) {
                return entry.type.empty() || equals_ignoring_case(candidate.type, entry.type);
            });
            if (device == unordered.end()) {
                m_devices.clear();
                return;
            }
            m_devices.push_back({entry.type, device->file});
            unordered.erase(device);
        }
    }
}

std::optional<std::string> Layout::only_type() const {
    const auto differs = [&](const GresEntry& entry) { return entry.type != m_gpus.front().type; };
    if (m_gpus.empty() || std::ranges::any_of(m_gpus, differs)) {
        return std::nullopt;
    }
    return m_gpus.front().type;
}

std::optional<double> Layout::units_of(int index) const {
    if (m_units == 0 || m_gpu_count == 0) {
        return std::nullopt;
    }
    if (const auto known = m_units_by_file.find(file_of(index)); known != m_units_by_file.end()) {
        return known->second;
    }
    const double even = static_cast<double>(m_units) / static_cast<double>(m_gpu_count);
    const bool uneven =
        std::ranges::any_of(m_units_by_file, [&](const auto& file) { return file.second != even; });
    return uneven ? std::nullopt : std::optional(even);
}

std::string Layout::type_of(int index) const {
    const auto position = static_cast<size_t>(index);
    return position < m_devices.size() ? m_devices[position].type : only_type().value_or("");
}

std::string Layout::file_of(int index) const {
    const auto position = static_cast<size_t>(index);
    return position < m_devices.size() ? m_devices[position].file : "";
}

}  // namespace gpu_report::spank
