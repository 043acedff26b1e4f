// All that the reporter knows of one maker's GPUs. A vendor says what its tools said. Whether that makes a
// node sick, or a GPU free, is decided in checker/ and hosts/, by the same rules for every vendor.
//
// A vendor is a folder gpu/KEY, with KEY.h declaring `const GpuVendor& KEY_vendor()`, and KEY in
// `gpu_vendors` in reporter/CMakeLists.txt. The folder's *.sh files are built into the program, as
// KEY_scripts().
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/model/cluster.h"
#include "reporter/util/framing.h"

namespace gpu_report {

struct VendorNames {
    std::string key;               // "nvidia"; it begins the names of shell functions
    std::string maker;             // "NVIDIA"
    std::string tool;              // "nvidia-smi"
    std::string ping;              // a command that hangs for as long as the driver does
    std::string devices_variable;  // shows a program only the GPUs whose UUIDs it lists
    std::string autodetect;        // the AutoDetect in gres.conf that numbers GPUs as the tool does
    std::vector<std::string> other_autodetects = {};  // those that may number them otherwise
    std::string listing_tool = {};                    // "rocm-smi"
};

// Something wrong with one GPU.
struct Symptom {
    std::string kind;  // as in Fault
    Message text;
    GpuName gpu = {};
    std::optional<int> xid = {};
    std::string log_line = {};  // the kernel's last about it, if that is how it is known
};

// What a plain host's GPUs are doing.
struct HostReadings {
    struct Card {
        GpuName name;
        std::string type = {};
        Reading reading = {};
        std::optional<Symptom> fault = {};
    };
    struct Process {
        std::string gpu_uuid;
        std::string pid;
        std::string name;
    };

    bool is_installed = true;
    bool has_hung = false;
    std::vector<Card> cards;
    Message complaint;  // the tool's, if there are no cards
    std::vector<Process> processes;
    bool lists_processes = false;
    Message why_no_utilisation;  // shown if a healthy card has none
};

// What the checker's probe found on a node.
struct Inspection {
    enum class Outcome {
        answered,
        not_installed,
        no_driver,
        driver_failed,  // the tool blames the driver or a GPU
        tool_failed,    // for a reason that says nothing of the GPUs
    };

    Outcome outcome = Outcome::tool_failed;
    Message complaint;  // the tool's, if it failed
    bool lacks_permission = false;
    Message hidden_device;  // one that the driver has, and this login cannot open
    Message blind_spot;     // why a kind of fault could not be looked for
    std::vector<GpuName> listed;
    std::vector<GpuName> lost;
    int64_t device_count = 0;  // as Slurm counts, for which a split card is several
    bool is_count_certain = false;
    // The driver is not known to be kept ready, so a healthy node's tool can take long to start it.
    bool may_be_slow = false;
    std::vector<Symptom> faults;
    std::vector<Symptom> notes;       // worth an admin's eye, and no reason to drain
    std::vector<Symptom> conditions;  // notes, unless the site makes faults of their kinds
    std::vector<Symptom> withdrawn;   // faults in the kernel's log that the driver has since taken back
    std::vector<std::pair<GpuName, double>> temperatures;

    void check_pcie_link(const GpuName& gpu, std::optional<double> lanes, std::optional<double> most_lanes) {
        // Its speed says nothing, because an idle card lowers that.
        if (lanes > 0 && lanes < most_lanes) {
            conditions.push_back({"pcie_degraded",
                                  "pcie_link_lacks_lanes"_msg(static_cast<int>(lanes.value()),
                                                              static_cast<int>(most_lanes.value())),
                                  gpu});
        }
    }
};

// One of Slurm's GPUs, by all that the node knows of it.
struct WantedGpu {
    HeldGpu gpu;
    std::string file;         // the kernel's name for the one in gres.conf; empty if it is not known
    size_t gpus_on_node = 0;  // that Slurm has
    bool is_shared = false;
    JobId job = 0;  // one that holds it
};

// What a vendor's own tool says of this machine's GPUs.
struct ToolListing {
    // Or MIG instance.
    struct Card {
        GpuName name;
        std::string model = {};
        Reading reading = {};  // as far as the sampler's should be the same
    };

    std::vector<Card> cards;
    std::string driver;  // its version
    Message complaint;   // if it failed
};

// What the driver says of a GPU at one moment.
struct GpuSample {
    struct Process {
        uint32_t pid = 0;  // 0 for one that works for others
        // In whole percent of the card. It is absent if the process did nothing, and 0 if it did less than
        // 1%.
        std::optional<double> utilisation = {};
        std::optional<double> memory_mib = {};
    };

    Reading reading;
    std::optional<double> energy_joules = {};  // since some moment; it can start again from 0
    std::optional<std::vector<Process>> processes =
        {};                           // of a shared one, if the driver tells their utilisation
    bool shows_all_work = false;      // a process that has no utilisation among those has had no work done
    std::string uuid = {};            // as the driver has it
    Message why_no_utilisation = {};  // if there will be none
};

// Reads a node's GPUs. Any call may hang, and it may hold those that it has read until its process ends.
class GpuReader {
public:
    GpuReader() = default;
    GpuReader(const GpuReader&) = delete;
    GpuReader& operator=(const GpuReader&) = delete;
    virtual ~GpuReader() = default;

    // Nothing if it is not this vendor's. Throws SourceError if it is, and cannot be read at all.
    virtual std::optional<GpuSample> read(const WantedGpu& wanted) = 0;
};

// Which of the kernel's messages are faults.
struct LogRules {
    double not_before = 0;                       // in seconds since the node booted
    std::optional<std::vector<int>> drain_xids;  // the config's, in place of the vendor's own choice
    double uptime = 0;
};

// Gives a label's value, or an empty string.
using SeriesLabels = std::function<std::string_view(std::string_view name)>;

// Collects one node's series.
class SeriesReader {
public:
    SeriesReader() = default;
    SeriesReader(const SeriesReader&) = delete;
    SeriesReader& operator=(const SeriesReader&) = delete;
    virtual ~SeriesReader() = default;

    // Is offered every series, another vendor's too.
    virtual void add(std::string_view metric, const SeriesLabels& labels, std::string_view value) = 0;
    // Sets the readings of the GPUs that it can match. False if it has had no series of its own.
    virtual bool set_readings(Node& node) const = 0;
};

// A vendor's exporter for Prometheus.
struct Exporter {
    std::string program;  // "dcgm-exporter"
    std::string family;   // "DCGM"
    std::vector<std::string> metrics;
    std::string host_label;
    std::string uuid_label;
    std::function<std::unique_ptr<SeriesReader>()> new_reader;
};

class GpuVendor {
public:
    GpuVendor() = default;
    GpuVendor(const GpuVendor&) = delete;
    GpuVendor& operator=(const GpuVendor&) = delete;
    virtual ~GpuVendor() = default;

    // Identity.

    virtual const VendorNames& names() const = 0;
    // By what `lspci -nn` says after a card's class, in lower case. That has names, [VENDOR:DEVICE] or both.
    virtual bool makes_card(std::string_view description) const = 0;
    // By a model's name or a type in Slurm, in lower case.
    virtual bool makes_model(std::string_view name) const = 0;
    virtual bool issues_uuid(std::string_view uuid) const = 0;
    // A name such as Slurm sites give the model. Its spaces may have been replaced by underscores.
    virtual std::string type_of(std::string_view model) const = 0;

    // Readings.

    // Bash for a plain host, which prints sections. hosts/poll.sh has the functions that it may call.
    virtual std::string poll_script() const { return {}; }
    virtual HostReadings read_poll(const Sections& /*sections*/) const { return {}; }
    // Bash that defines KEY_list_gpus and KEY_unused_gpus for the queue, as hosts/scripts/gpuq.sh describes.
    virtual std::string queue_script() const { return {}; }
    // For the sampler, which will read all these GPUs. Null if it has none.
    virtual std::unique_ptr<GpuReader> new_reader(const std::vector<WantedGpu>& /*all*/) const {
        return nullptr;
    }
    // For doctor to compare the reader with. It runs names().listing_tool.
    virtual ToolListing list_cards(std::chrono::milliseconds /*limit*/) const { return {}; }
    // Null if it has none.
    virtual const Exporter* exporter() const { return nullptr; }

    // Faults.

    // POSIX shell for a node, which prints sections. checker/probe.sh has the functions that it may call.
    virtual std::string probe_script() const { return {}; }
    // The sections end early if the tool hung.
    virtual Inspection read_probe(const Sections& /*sections*/, const LogRules& /*rules*/) const {
        return {};
    }
};

// Never empty. The first is assumed where nothing tells the make.
using GpuVendors = std::vector<const GpuVendor*>;

// Those that the program is built with.
const GpuVendors& gpu_vendors();

// Those of them that have this script. Without one for polls, a vendor's GPUs do not work in plain hosts.
inline GpuVendors vendors_with(std::string (GpuVendor::*script)() const) {
    GpuVendors vendors = gpu_vendors();
    std::erase_if(vendors, [&](const GpuVendor* vendor) { return (vendor->*script)().empty(); });
    return vendors;
}

inline const GpuVendors& host_vendors() {
    static const GpuVendors vendors = vendors_with(&GpuVendor::poll_script);
    return vendors;
}

}  // namespace gpu_report
