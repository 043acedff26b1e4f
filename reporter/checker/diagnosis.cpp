#include "reporter/checker/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include "reporter/gpu/makes.h"
#include "reporter/ledger/index/checksum.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

bool is_same_gpu(const GpuName& a, const GpuName& b) {
    return (!a.uuid.empty() && a.uuid == b.uuid) || (!a.bus_id.empty() && a.bus_id == b.bus_id);
}

// That of its card, if it is a MIG instance.
GpuName name_of(const HeldGpu& device) {
    const std::string& uuid = device.uuid;
    return {{},
            uuid.starts_with("MIG-") ? uuid.substr(4, uuid.find('/') - 4) : uuid,
            plain_bus_id(device.bus_id)};
}

// All that a probe says of one vendor's GPUs.
struct Evidence {
    const GpuVendor* vendor = nullptr;
    Inspection inspection;
    GpuMakes cards;
    bool has_hung = false;
    bool may_only_be_slow = false;

    // The node is judged by the vendor for which this is greatest.
    std::tuple<bool, bool, int64_t> weight() const {
        return {has_hung, !inspection.lost.empty(),
                std::max(cards.own, std::ssize(inspection.listed) + std::ssize(inspection.lost))};
    }
};

Evidence main_evidence(const Probe& probe, const Node& node, const LogRules& rules,
                       const GpuVendors& vendors) {
    std::vector<Evidence> all;
    for (const GpuVendor* vendor : vendors) {
        const Sections sections = probe.sections.scope(vendor->names().key);
        // A site can call its GPUs anything, so their types count only where the bus shows none.
        const GpuMakes on_bus = makes_on_bus(probe.sections["pci"].text(), *vendor, vendors);
        all.push_back({vendor, vendor->read_probe(sections, rules),
                       on_bus.own + on_bus.others > 0 ? on_bus : makes_by_type(node.gpus, *vendor, vendors),
                       probe.has_hung && sections.has_unfinished()});
    }
    std::iter_swap(all.begin(), std::ranges::max_element(all, {}, &Evidence::weight));
    // The kernel's word counts, whoever made most of the cards.
    for (const Evidence& other : std::span(all).subspan(1)) {
        std::ranges::copy_if(other.inspection.faults, std::back_inserter(all.front().inspection.faults),
                             [](const Symptom& fault) { return !fault.log_line.empty(); });
    }
    return std::move(all.front());
}

void sort_conditions(Inspection& found, const CheckSettings& settings) {
    for (const auto& [gpu, celsius] : found.temperatures) {
        if (celsius >= settings.max_temperature) {
            found.conditions.push_back(
                {"overheating", "overheating_at_c"_msg(fmt::format("{:.0f}", celsius)), gpu});
        }
    }
    for (const Symptom& condition : found.conditions) {
        (std::ranges::count(settings.drain_conditions, condition.kind) > 0 ? found.faults : found.notes)
            .push_back(condition);
    }
}

// "NVIDIA's or AMD's"
Message checkable_makes(const GpuVendors& vendors) {
    std::vector<Message> makes;
    for (const GpuVendor* vendor : vendors) {
        makes.push_back("of_maker"_msg(vendor->names().maker));
    }
    return either_of(makes);
}

class Examination {
public:
    Examination(const Evidence& evidence, const Node& node, const std::vector<HeldGpu>& devices,
                const GpuVendors& vendors)
        : m_evidence(evidence),
          m_found(evidence.inspection),
          m_tool(evidence.vendor->names().tool),
          m_devices(devices),
          m_vendors(vendors),
          m_configured(std::ssize(node.gpus)) {}

    Diagnosis run() {
        check_driver();
        if (m_result.problem.empty()) {
            m_result.problem = m_found.blind_spot;
        }
        for (const Symptom& symptom : m_found.faults) {
            add(symptom);
        }
        for (const Symptom& note : m_found.notes) {
            m_result.notes.push_back(placed(note).describe());
        }
        for (const Symptom& symptom : m_found.withdrawn) {
            m_result.withdrawn.push_back(placed(symptom));
        }
        return std::move(m_result);
    }

private:
    using Outcome = Inspection::Outcome;

    void check_driver() {
        const bool has_answered = m_found.outcome == Outcome::answered;
        if (!m_evidence.has_hung && has_answered && m_found.lost.empty() && !m_found.listed.empty() &&
            m_found.device_count >= m_configured) {
            m_result.saw_gpus = true;
            return;
        }
        m_result.problem = why_unseen();
        if (!m_result.problem.empty()) {
            return;
        }
        for (const GpuName& gpu : m_found.lost) {
            add({"gpu_lost", "lost"_msg, gpu});
        }
        if (m_evidence.has_hung) {
            add({"smi_hung", "hangs"_msg(m_tool)});
        } else if (m_found.lost.empty() && !has_answered) {
            check_failure();
        } else if (m_found.lost.empty()) {
            check_count();
        }
        m_result.saw_gpus = !m_found.listed.empty() && !m_evidence.has_hung && m_result.problem.empty();
    }

    // A reason why the tool would fail, or find too few, on a healthy node. Empty if there is none to be
    // seen.
    Message why_unseen() const {
        if (m_configured == 0) {
            return "node_has_no_gpus_to_check"_msg;
        }
        if (m_evidence.cards.others > 0 && m_evidence.cards.own == 0 && m_found.listed.empty() &&
            m_found.lost.empty()) {
            return "make_cannot_be_checked"_msg(checkable_makes(m_vendors));
        }
        if (m_found.outcome == Outcome::not_installed) {
            return "tool_not_on_plain_path"_msg(m_tool, checkable_makes(m_vendors));
        }
        if (m_evidence.may_only_be_slow) {
            return "tool_is_slow"_msg(m_tool);
        }
        if (!m_found.hidden_device.empty()) {
            return "gpus_hidden_from_login"_msg(m_found.hidden_device);
        }
        if (m_found.lacks_permission && m_found.lost.empty()) {
            return "tool_lacks_permission"_msg(m_tool);
        }
        return {};
    }

    // Sites put a vendor's tool into the image of all their nodes, so the tool alone proves nothing.
    bool is_make_proven() const {
        const auto is_own = [&](const HeldGpu& device) {
            return m_evidence.vendor->issues_uuid(device.uuid);
        };
        return !m_found.listed.empty() || std::ranges::any_of(m_devices, is_own) ||
               (m_evidence.cards.own > 0 && m_evidence.cards.others < m_configured);
    }

    void check_failure() {
        const Message complaint = joined({"fails"_msg(m_tool), m_found.complaint}, ": ");
        if (m_found.outcome == Outcome::tool_failed) {
            m_result.problem = joined({complaint, "says_nothing_of_gpus"_msg}, "; ");
        } else if (!is_make_proven() &&
                   (m_evidence.cards.others > 0 || m_found.outcome == Outcome::no_driver)) {
            m_result.problem =
                joined({complaint, "make_not_proven"_msg(m_evidence.vendor->names().maker)}, "; ");
        } else {
            add({"smi_failed", complaint});
        }
    }

    void check_count() {
        const Message text = "finds_slurm"_msg(m_tool, m_found.device_count, "n_gpu"_msg(m_configured));
        std::vector<GpuName> absent;
        for (const HeldGpu& device : m_devices) {
            const GpuName gpu = name_of(device);
            const auto is_it = [&](const GpuName& other) { return is_same_gpu(other, gpu); };
            if (gpu.is_known() && std::ranges::none_of(m_found.listed, is_it)) {
                absent.push_back(gpu);
            }
        }
        if (m_found.listed.empty() || !m_found.is_count_certain) {
            m_result.problem = "gpu_list_unreadable"_msg(m_tool);
        } else if (std::ssize(absent) == m_configured - m_found.device_count) {
            for (const GpuName& gpu : absent) {
                add({"gpu_missing", joined({"missing"_msg, text}, "; "), gpu});
            }
        } else if (m_evidence.cards.others > 0) {
            m_result.problem = joined({text, "rest_may_be_other_make"_msg}, "; ");
        } else {
            // The ledger's list is out of date, or there is none.
            add({"gpu_missing", text});
        }
    }

    // With all the names that are known of the GPU.
    Fault placed(const Symptom& symptom) const {
        GpuName gpu = symptom.gpu;
        const auto learn = [&](const GpuName& other) {
            if (!is_same_gpu(gpu, other)) {
                return false;
            }
            gpu = {gpu.index ? gpu.index : other.index, gpu.uuid.empty() ? other.uuid : gpu.uuid,
                   gpu.bus_id.empty() ? other.bus_id : gpu.bus_id};
            return true;
        };
        std::ranges::for_each(m_found.listed, learn);
        std::ranges::for_each(m_found.lost, learn);
        std::optional<int> slurm_index;
        int matches = 0;
        for (const HeldGpu& device : m_devices) {
            if (learn(name_of(device))) {
                // A split card is several of Slurm's GPUs.
                slurm_index = ++matches == 1 ? std::optional(device.index) : std::nullopt;
            }
        }
        gpu.uuid = shorten(printable(gpu.uuid), 48);
        return {symptom.kind, symptom.text, gpu, slurm_index, symptom.xid};
    }

    void add(const Symptom& symptom) {
        Fault fault = placed(symptom);
        if (const std::string& line = symptom.log_line; !line.empty()) {
            fault.event =
                m_result.events.emplace_back(fmt::format("{:x}", checksum_of(line.data(), line.size())));
        }
        if (std::ranges::none_of(m_result.faults,
                                 [&](const Fault& known) { return known.is_same_as(fault); })) {
            m_result.faults.push_back(std::move(fault));
        }
    }

    const Evidence& m_evidence;
    const Inspection& m_found;
    const std::string& m_tool;
    const std::vector<HeldGpu>& m_devices;
    const GpuVendors& m_vendors;
    int64_t m_configured;
    Diagnosis m_result;
};

}  // namespace

bool may_be_slow(const Probe& probe, const GpuVendors& vendors) {
    return probe.sections.has("boot") && std::ranges::any_of(vendors, [&](const GpuVendor* vendor) {
               return vendor->read_probe(probe.sections.scope(vendor->names().key), {}).may_be_slow;
           });
}

std::string boot_id_in(const Probe& probe) {
    return std::string(split(probe.sections["boot"].text(), "\n").front());
}

Diagnosis diagnose(const Probe& probe, const Node& node, const std::vector<HeldGpu>& devices,
                   const CheckSettings& settings, const GpuVendors& vendors) {
    const auto boot = split_words(probe.sections["boot"].text());
    const double uptime = boot.size() > 1 ? parse_number<double>(boot[1]).value_or(0) : 0;
    const LogRules rules{uptime - static_cast<double>(settings.xid_window), settings.drain_xids, uptime};
    Evidence evidence = main_evidence(probe, node, rules, vendors);
    evidence.may_only_be_slow =
        evidence.has_hung && evidence.inspection.may_be_slow && !settings.waits_for_slow_drivers;
    sort_conditions(evidence.inspection, settings);
    if (probe.sampler_hangs_on) {
        evidence.inspection.faults.push_back(
            {"driver_hung", "samplers_driver_call_hangs"_msg, *probe.sampler_hangs_on});
    }
    Diagnosis found = Examination(evidence, node, devices, vendors).run();
    found.boot_id = boot_id_in(probe);
    return found;
}

}  // namespace gpu_report
