#include "reporter/hosts/poll.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "reporter/hosts/queue.h"
#include "reporter/hosts/scripts.h"
#include "reporter/slurm/fields.h"
#include "reporter/util/display_text.h"
#include "spank/base/embedded.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> poll_scripts();

namespace {

class ToolHung : public SourceError {
public:
    explicit ToolHung(const GpuVendor& vendor) : SourceError(hang_text(vendor)) {}
};

struct VendorReadings {
    const GpuVendor& vendor;
    HostReadings readings;
};

// Those of the first vendor that finds GPUs.
VendorReadings find_gpus(const Sections& sections, const GpuVendors& vendors) {
    std::vector<Message> failures;
    std::vector<Message> absent;
    for (const GpuVendor* vendor : vendors) {
        HostReadings readings = vendor->read_poll(sections.scope(vendor->names().key));
        if (readings.has_hung) {
            throw ToolHung(*vendor);
        }
        if (!readings.cards.empty()) {
            return {*vendor, std::move(readings)};
        }
        if (const std::string& tool = vendor->names().tool; readings.is_installed) {
            failures.push_back(joined({"fails"_msg(tool), readings.complaint}, ": "));
        } else {
            absent.push_back("not_installed_there_or_not"_msg(tool));
        }
    }
    throw SourceError(joined(failures.empty() ? absent : failures, "; "));
}

void read_machine(std::string_view text, Cluster& cluster, Node& node) {
    const KeyValues facts(text);
    cluster.caller.user = facts.text("user");
    node.cpus = std::max<int64_t>(facts.number("cpus").value_or(0), 0);
    const double load = parse_number<double>(facts.text("load")).value_or(0);
    node.cpus_allocated = load >= 0 ? std::lround(std::min(load, static_cast<double>(node.cpus))) : 0;
    const auto mib = [&](const char* key) {
        return std::max<int64_t>(facts.number(key).value_or(0), 0) / 1024;
    };
    node.memory_mib = mib("MemTotal");
    node.memory_allocated_mib = node.memory_mib - mib("MemAvailable");
}

void read_gpus(const HostReadings& readings, const HostRules& rules, Node& node) {
    for (const auto& [name, type, reading, fault] : readings.cards) {
        if (fault) {
            node.faults.push_back({fault->kind, fault->text, name, name.index});
        }
        Gpu& gpu = node.gpus.emplace_back(
            Gpu{name.index, type, GpuUse::unknown, {}, name.uuid, name.bus_id, reading, fault.has_value()});
        if (gpu.reading.utilisation >= rules.busy_percent ||
            gpu.reading.memory_used_mib >= static_cast<double>(rules.busy_memory_mib)) {
            gpu.use = GpuUse::whole;
        } else if (gpu.reading.utilisation) {
            gpu.use = readings.lists_processes ? GpuUse::idle : GpuUse::unknown;
        } else if (!gpu.is_sick) {
            node.why_use_unknown = readings.why_no_utilisation;
        }
    }
    std::ranges::stable_sort(node.gpus, {}, &Gpu::index);
}

void hold(Cluster& cluster, Gpu& gpu, Job job) {
    job.info.cluster = cluster.name;
    job.nodes = cluster.name;
    job.state = "RUNNING";
    const auto known =
        std::ranges::find_if(cluster.jobs, [&](const Job& other) { return other.label() == job.label(); });
    gpu.holders.push_back(static_cast<size_t>(known - cluster.jobs.begin()));
    gpu.use = GpuUse::whole;
    if (known == cluster.jobs.end()) {
        cluster.jobs.push_back(std::move(job));
    }
}

// A job of the queue has its GPUs before it first uses them.
void read_queue(std::string_view text, const GpuVendors& vendors, Cluster& cluster, Node& node) {
    for (const QueueJob& queued : parse_queue_status(text, vendors).jobs) {
        Job job;
        job.info.id = queued.id;
        job.info.user = cluster.caller.user;
        job.info.name = queued.title();
        job.start = queued.start;
        for (Gpu& gpu : node.gpus) {
            if (std::ranges::count(queued.gpus, gpu.uuid, &HeldGpu::uuid) > 0) {
                hold(cluster, gpu, job);
            }
        }
    }
}

// So has one of another user's queue, of which nothing else is known.
void read_taken(std::string_view text, Node& node) {
    const auto uuids = split_words(text);
    for (Gpu& gpu : node.gpus) {
        if (std::ranges::count(uuids, gpu.uuid) > 0) {
            gpu.use = GpuUse::whole;
        }
    }
}

void read_processes(const HostReadings& readings, std::string_view owners_text, Cluster& cluster,
                    Node& node) {
    std::map<std::string, std::string> owners;
    for (const auto line : split(owners_text, "\n")) {
        if (const auto words = split_words(line); words.size() == 3) {
            owners.emplace(words[0], words[1] == "UNKNOWN" ? words[2] : words[1]);
        }
    }
    for (const HostReadings::Process& process : readings.processes) {
        const auto gpu = std::ranges::find(node.gpus, process.gpu_uuid, &Gpu::uuid);
        const auto owner = owners.find("/proc/" + process.pid);
        Job job;
        job.is_process = true;
        job.info.id = parse_number<JobId>(process.pid).value_or(0);
        job.info.user = owner == owners.end() ? "?" : owner->second;
        job.info.name = process.name;
        const auto stands_for_it = [&](size_t holder) {
            return !cluster.jobs[holder].is_process && cluster.jobs[holder].info.user == job.info.user;
        };
        if (gpu != node.gpus.end() && std::ranges::none_of(gpu->holders, stands_for_it)) {
            hold(cluster, *gpu, std::move(job));
        }
    }
}

}  // namespace

std::string poll_script(const SshHost& host, const HostRules& rules, const GpuVendors& vendors) {
    std::string parts;
    for (const GpuVendor* vendor : vendors) {
        parts += Framing::in_scope(vendor->names().key, vendor->poll_script());
    }
    return assignment("patience", std::to_string(rules.timeout.count())) +
           assignment("queue_dir", queue_directory(host)) + "poll_vendors() {\n" + parts + "}\n" +
           script_text("gpu_locks.sh") + script_text("former_queues.sh") +
           embedded_text(poll_scripts(), "poll.sh");
}

Cluster read_host(const std::string& alias, const Sections& sections, const HostRules& rules,
                  const GpuVendors& vendors, Warnings& warnings) {
    if (!sections.has("end")) {
        throw SourceError("connection_cut"_msg);
    }
    const auto [vendor, readings] = find_gpus(sections, vendors);
    Cluster cluster;
    cluster.name = alias;
    cluster.is_host = true;
    cluster.devices_variable = vendor.names().devices_variable;
    cluster.time = std::time(nullptr);
    Node& node = cluster.nodes.emplace_back();
    node.name = alias;
    read_machine(sections["machine"].text(), cluster, node);
    read_gpus(readings, rules, node);
    read_queue(sections["queue"].text(), vendors, cluster, node);
    read_queue(sections["former_queues"].text(), vendors, cluster, node);
    read_taken(sections["taken"].text(), node);
    read_processes(readings, sections["owners"].text(), cluster, node);
    if (!readings.lists_processes) {
        warnings.push_back("did_not_list_processes_so"_msg(vendor.names().tool));
    }
    const auto busy = std::ranges::count_if(node.gpus, &Gpu::is_allocated);
    node.state_text = busy == 0 ? "idle" : busy < std::ssize(node.gpus) ? "mixed" : "allocated";
    return cluster;
}

Cluster poll_host(Connection& connection, Warnings& warnings) {
    const GpuVendors& vendors = host_vendors();
    const HostRules& rules = connection.rules();
    const Framing framing;
    Message hang;
    try {
        const std::string output =
            connection.run(framing.prelude() + poll_script(connection.host(), rules, vendors),
                           2 * rules.timeout + std::chrono::seconds(1));
        return read_host(connection.host().alias, framing.sections_in(output), rules, vendors, warnings);
    } catch (const ToolHung& error) {
        hang = error.message();
    } catch (const Connection::Unfinished& error) {
        // A process that is stuck in the driver outlasts its time-out.
        const Sections sections = framing.sections_in(error.output);
        const auto stuck = std::ranges::find_if(vendors, [&](const GpuVendor* vendor) {
            return sections.scope(vendor->names().key).has_unfinished();
        });
        hang = hang_text(stuck == vendors.end() ? *vendors.front() : **stuck);
    }
    connection.mark_hung(hang);
    throw SourceError(hang);
}

}  // namespace gpu_report
