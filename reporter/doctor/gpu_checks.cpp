#include "reporter/doctor/gpu_checks.h"

#include <thread>

#include "reporter/doctor/gpu_inventory.h"
#include "reporter/sampler/driver_process.h"
#include "reporter/sampler/job_meter.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

using Level = Diagnostic::Level;
using Round = std::vector<DriverReading>;

// A job may change what it does between two readings.
constexpr int k_tries = 3;

// Throws SourceError.
Round next_round(DriverProcess& driver) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
        if (auto rounds = driver.take_rounds(); !rounds.empty()) {
            return std::move(rounds.back());
        }
        if (driver.hangs() || driver.has_ended()) {
            throw SourceError(driver.has_ended() ? "driver_process_crashed"_msg : "driver_call_hangs"_msg);
        }
    }
}

Message mebibytes(std::optional<double> value) {
    return value ? "n_mib"_msg(std::llround(*value)) : verbatim(k_unknown);
}

Message watts(std::optional<double> value) {
    return value ? "n_watts"_msg(std::llround(*value)) : verbatim(k_unknown);
}

// Empty if the sampler has what the tool has.
Message difference(const ExaminedGpu& gpu, const DriverReading& read) {
    const ToolListing::Card& card = gpu.by_tool.value();
    const std::string& tool = gpu.vendor->names().listing_tool;
    for (const std::string* uuid : {&read.uuid, &gpu.names.uuid}) {
        if (uuid->starts_with("GPU-") && !card.name.uuid.empty() && *uuid != card.name.uuid) {
            return "sampler_and_tool_differ"_msg("figure_uuid"_msg, *uuid, tool, card.name.uuid);
        }
    }
    struct Comparison {
        MessageId name;
        std::optional<double> Reading::*value;
        Message (*in_unit)(std::optional<double>);
        double tolerance;
    };
    const double memory = card.reading.memory_total_mib.value_or(0);
    for (const auto& [name, value, in_unit, tolerance] : std::to_array<Comparison>(
             {{"figure_memory"_msg, &Reading::memory_total_mib, mebibytes, 1 + memory / 100},
              {"figure_memory_used"_msg, &Reading::memory_used_mib, mebibytes, 64 + memory / 50},
              {"figure_power"_msg, &Reading::power_watts, watts,
               10 + card.reading.power_watts.value_or(0) / 4}})) {
        const std::optional<double> ours = read.reading.*value;
        if (const std::optional<double> theirs = card.reading.*value;
            theirs && (!ours || std::abs(*ours - *theirs) > tolerance)) {
            return "sampler_and_tool_differ"_msg(name, in_unit(ours), tool, in_unit(theirs));
        }
    }
    return {};
}

Diagnostic result_of(const ExaminedGpu& gpu, const DriverReading& read) {
    if (!read.problem.empty()) {
        return {Level::problem, "sampler_cannot_read_it"_msg(read.problem), "fix_driver_or_report"_msg};
    }
    if (const Message text = gpu.by_tool ? difference(gpu, read) : Message(); !text.empty()) {
        return {Level::problem, text, "fix_driver_or_report"_msg};
    }
    const Reading& reading = read.reading;
    const Message figures =
        "sampler_reads"_msg(percent_text(reading.utilisation), mebibytes(reading.memory_used_mib),
                            mebibytes(reading.memory_total_mib), watts(reading.power_watts));
    const Message text =
        joined({figures, gpu.by_tool ? "tool_agrees"_msg(gpu.vendor->names().listing_tool) : Message(),
                read.why_no_utilisation},
               "; ");
    return read.why_no_utilisation.empty() ? Diagnostic{Level::ok, text}
                                           : Diagnostic{Level::warning, text, "fix_no_utilisation"_msg};
}

void ask_tools_again(std::vector<ExaminedGpu>& gpus) {
    for (const GpuVendor* vendor : gpu_vendors()) {
        const auto is_listed = [&](const ExaminedGpu& gpu) { return gpu.vendor == vendor && gpu.by_tool; };
        for (const auto& card :
             (std::ranges::any_of(gpus, is_listed) ? vendor->list_cards(k_tool_limit) : ToolListing{})
                 .cards) {
            for (ExaminedGpu& gpu : gpus) {
                gpu.by_tool = gpu.by_tool && gpu.by_tool->name == card.name ? card : gpu.by_tool;
            }
        }
    }
}

void read_and_compare(std::vector<ExaminedGpu>& gpus) {
    std::vector<WantedGpu> wanted;
    for (const ExaminedGpu& gpu : gpus) {
        wanted.push_back({gpu.names, gpu.file, gpus.size()});
        wanted.back().gpu.index = static_cast<int>(wanted.size()) - 1;
    }
    std::vector<bool> is_open;
    std::ranges::transform(gpus, std::back_inserter(is_open),
                           [](const ExaminedGpu& gpu) { return gpu.result.text.empty(); });
    DriverProcess driver(std::move(wanted), std::chrono::seconds(1), {});
    // Activity, and power from a counter of energy, take two readings.
    Round before = next_round(driver);
    for (int tries = 0; tries < k_tries && std::ranges::count(is_open, true) > 0; ++tries) {
        if (tries > 0) {
            ask_tools_again(gpus);
        }
        const Round round = next_round(driver);
        for (size_t i = 0; i < gpus.size(); ++i) {
            DriverReading read = round.at(i);
            read.reading.power_watts = mean_watts(before.at(i), read);
            if (is_open[i]) {
                gpus[i].by_sampler = read.problem.empty() ? std::optional(read.reading) : std::nullopt;
                gpus[i].result = result_of(gpus[i], read);
                is_open[i] = gpus[i].result.level == Level::problem && read.problem.empty();
            }
        }
        before = round;
    }
}

Message name_of(const ExaminedGpu& gpu) {
    const int index = gpu.by_tool ? gpu.by_tool->name.index.value_or(-1) : -1;
    return joined({verbatim(gpu.model), verbatim(gpu.names.uuid), verbatim("PCI " + gpu.names.bus_id),
                   index >= 0 ? "tools_gpu"_msg(gpu.vendor->names().listing_tool, index) : Message(),
                   gpu.slurm_index ? "slurm"_msg(*gpu.slurm_index) : Message()},
                  ", ");
}

}  // namespace

GpuExamination examine_gpus(const std::string& node, const spank::Options& plugin) {
    GpuExamination found = take_inventory(node, plugin);
    try {
        if (!found.gpus.empty()) {
            read_and_compare(found.gpus);
        }
    } catch (const std::runtime_error& error) {
        for (ExaminedGpu& gpu : found.gpus) {
            gpu.result = {Level::problem, "sampler_cannot_read_it"_msg(message_of(error)), "fix_driver"_msg};
        }
    }
    for (ExaminedGpu& gpu : found.gpus) {
        gpu.result.text = joined({name_of(gpu), gpu.result.text}, ": ");
    }
    return found;
}

}  // namespace gpu_report
