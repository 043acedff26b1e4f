// A made-up vendor, to show that the checker and the hosts need nothing but the interface.
#include "reporter/gpu/vendor.h"

#include <chrono>
#include <string>
#include <string_view>

#include "reporter/checker/diagnosis.h"
#include "reporter/hosts/poll.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Its tool prints a word for each card: the utilisation, or "hot".
class Acme : public GpuVendor {
public:
    const VendorNames& names() const override { return m_names; }
    bool makes_card(std::string_view description) const override { return description.starts_with("acme"); }
    bool makes_model(std::string_view name) const override { return name == "anvil"; }
    bool issues_uuid(std::string_view uuid) const override { return uuid.starts_with("ACME-"); }
    std::string type_of(std::string_view model) const override { return std::string(model); }
    std::string poll_script() const override { return "section gpus bounded echo 0 90\n"; }
    std::string queue_script() const override { return ""; }
    std::string probe_script() const override { return "section gpus watched echo 0 hot\n"; }

    HostReadings read_poll(const Sections& sections) const override {
        HostReadings readings;
        readings.lists_processes = true;
        for (const auto word : split_words(sections["gpus"].text())) {
            HostReadings::Card card{name_of_card(readings.cards.size()), "anvil"};
            card.reading.utilisation = parse_number<double>(word);
            card.reading.memory_used_mib = 0;
            readings.cards.push_back(card);
        }
        return readings;
    }

    Inspection read_probe(const Sections& sections, const LogRules& /*rules*/) const override {
        Inspection found;
        found.outcome = Inspection::Outcome::answered;
        found.is_count_certain = true;
        for (const auto word : split_words(sections["gpus"].text())) {
            found.listed.push_back(name_of_card(found.listed.size()));
            ++found.device_count;
            if (word == "hot") {
                found.faults.push_back({"overheated", verbatim("it is too hot"), found.listed.back()});
            }
        }
        return found;
    }

private:
    static GpuName name_of_card(size_t index) {
        return {static_cast<int>(index), "ACME-" + std::to_string(index), ""};
    }

    VendorNames m_names{"acme", "Acme", "acme-smi", "acme-smi", "ACME_VISIBLE_DEVICES", "acme"};
};

}  // namespace

TEST_CASE("another vendor's cards are read on a host") {
    const Acme acme;
    const GpuVendors vendors{gpu_vendors().front(), &acme};
    const Framing framing;
    const HostRules rules;
    const CommandResult result = run_command(
        {{"bash"}, {}, framing.prelude() + poll_script({}, rules, vendors), {}}, std::chrono::seconds(60));
    Warnings warnings;
    const Cluster host = read_host("lab", framing.sections_in(result.output), rules, {&acme}, warnings);
    REQUIRE(host.nodes.at(0).gpus.size() == 2);
    CHECK(host.devices_variable == "ACME_VISIBLE_DEVICES");
    CHECK(host.nodes[0].gpus[0].type == "anvil");
    CHECK(!host.nodes[0].gpus[0].is_allocated());
    CHECK(host.nodes[0].gpus[1].is_allocated());
}

TEST_CASE("another vendor's faults are found by the same rules") {
    const Acme acme;
    const CheckSettings settings;
    const Probe probe = probe_this_node(settings, {&acme});
    const GpuVendors vendors{gpu_vendors().front(), &acme};
    Node node;
    node.gpus.resize(2);
    const Diagnosis found = diagnose(probe, node, {}, settings, vendors);
    REQUIRE(found.faults.size() == 1);
    CHECK(found.faults[0].kind == "overheated");
    CHECK(found.faults[0].gpu.uuid == "ACME-1");

    node.gpus.resize(3);
    CHECK(diagnose(probe, node, {}, settings, {&acme}).faults.at(0).text.english() ==
          "acme-smi finds 2 of the 3 GPUs that Slurm has");
}

}  // namespace gpu_report::test
