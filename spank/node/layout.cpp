#include "spank/node/layout.h"

#include <algorithm>
#include <iterator>

#include "spank/base/text.h"
#include "spank/record/hostlist.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report::spank {
namespace {

bool names_node(std::string_view hostlist, const std::string& node) {
    const auto names = hosts_in(hostlist);
    return std::ranges::find(names, node) != names.end();
}

// Nothing if the node is not there.
std::optional<std::string_view> configured_gres(const std::vector<std::string>& slurm_conf,
                                                const std::string& node) {
    std::string_view by_default;
    for (const std::string& line : slurm_conf) {
        const auto names = conf_value(line, "NodeName");
        if (names && equals_ignoring_case(*names, "DEFAULT")) {
            by_default = conf_value(line, "Gres").value_or(by_default);
        } else if (names && names_node(*names, node)) {
            return conf_value(line, "Gres").value_or(by_default);
        }
    }
    return std::nullopt;
}

// A type such as "1g.5gb" or "nvidia_a100_3g.20gb".
bool is_mig(const GresEntry& entry) {
    const size_t at = entry.type.find("g.");
    return at != std::string::npos && at > 0 && is_digit(entry.type[at - 1]);
}

// They are one device. Of AMD's and Intel's, the render file stands for it; a MIG instance has no such file.
std::string render_file_in(std::string_view files) {
    const std::vector<std::string> all = hosts_in(files);
    const auto is_it = [](const std::string& file) { return file.find("renderD") != std::string::npos; };
    return std::ranges::count_if(all, is_it) == 1 ? *std::ranges::find_if(all, is_it) : "";
}

}  // namespace

Layout Layout::read(const std::string& slurm_conf, const std::string& node) {
    return parse(read_conf_lines(slurm_conf), read_conf_lines(path_beside(slurm_conf, "gres.conf")), node);
}

Layout Layout::parse(const std::vector<std::string>& slurm_conf, const std::vector<std::string>& gres_conf,
                     const std::string& node) {
    // Slurm takes the lines for all nodes before those that name some.
    std::vector<std::string> lines;
    std::ranges::copy_if(gres_conf, std::back_inserter(lines),
                         [](const std::string& line) { return !conf_value(line, "NodeName"); });
    std::ranges::copy_if(gres_conf, std::back_inserter(lines), [&](const std::string& line) {
        return names_node(conf_value(line, "NodeName").value_or(""), node);
    });
    return {configured_gres(slurm_conf, node), std::move(lines)};
}

Layout::Layout(std::optional<std::string_view> gres, std::vector<std::string> gres_conf)
    : m_is_dynamic(!gres), m_gres_conf(std::move(gres_conf)) {
    for (const auto& entry : parse_gres(gres.value_or("")).value_or(std::vector<GresEntry>{})) {
        if (entry.kind != GresKind::gpu) {
            m_units += entry.count;
        } else if (entry.count > 0) {
            m_gpus.push_back(entry);
            m_gpu_count += static_cast<size_t>(entry.count);
        }
    }
    read_gres_conf();
}

Layout Layout::with_gres(std::string_view gres) const {
    // From 26.05, AutoDetect=full is the default of a dynamic node. Before, its GPUs would have no indices.
    std::vector<std::string> lines = m_gres_conf;
    if (std::ranges::none_of(lines, [](const std::string& line) {
            return conf_value(line, "AutoDetect") ||
                   equals_ignoring_case(conf_value(line, "Name").value_or(""), "gpu");
        })) {
        lines.emplace_back("AutoDetect=full");
    }
    return {gres, std::move(lines)};
}

void Layout::read_gres_conf() {
    std::vector<NamedFile> devices;
    for (const std::string& line : m_gres_conf) {
        if (const auto autodetect = conf_value(line, "AutoDetect")) {
            m_autodetect = equals_ignoring_case(*autodetect, "off") ? "" : to_lower(*autodetect);
        }
        const std::string name = to_lower(conf_value(line, "Name").value_or(""));
        const auto count = parse_number<double>(conf_value(line, "Count").value_or(""));
        const auto several = conf_value(line, "MultipleFiles");
        const auto files =
            several ? std::vector{render_file_in(*several)} : hosts_in(conf_value(line, "File").value_or(""));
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
    } else {
        std::erase_if(devices, [](const NamedFile& device) { return device.file.empty(); });
        m_named_files = std::move(devices);
    }
}

size_t Layout::mig_count() const {
    size_t count = 0;
    for (const GresEntry& entry : m_gpus) {
        count += is_mig(entry) ? static_cast<size_t>(entry.count) : 0;
    }
    return count;
}

// Without AutoDetect, each Gres entry of slurm.conf in turn takes the first gres.conf devices of its type.
// So index 0 need not be the first line of gres.conf, nor /dev/nvidia0.
void Layout::order_devices(std::vector<NamedFile> unordered) {
    for (const GresEntry& entry : m_gpus) {
        for (int64_t taken = 0; taken < entry.count; ++taken) {
            const auto device = std::ranges::find_if(unordered, [&](const NamedFile& candidate) {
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
