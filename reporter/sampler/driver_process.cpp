#include "reporter/sampler/driver_process.h"

#include <fmt/core.h>
#include <algorithm>
#include <thread>
#include <utility>

#include "reporter/model/reading_json.h"
#include "reporter/util/error.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// 0 if it is not known. A job's cgroup names it up to Slurm 25.11, and a site may use no cgroups.
JobId job_of_process(uint32_t pid) {
    const auto id_after = [](const std::string& text, std::string_view key) {
        const size_t at = text.find(key);
        const std::string_view rest =
            at == std::string::npos ? "" : std::string_view(text).substr(at + key.size());
        return parse_number<JobId>(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0);
    };
    const std::string directory = fmt::format("/proc/{}/", pid);
    const JobId job = id_after(read_file(directory + "cgroup", 1 << 20).value_or(""), "/job_");
    return job != 0 ? job
                    : id_after('\0' + read_file(directory + "environ", 4 << 20).value_or(""),
                               std::string(1, '\0') + "SLURM_JOB_ID=");
}

Json jobs_json(const std::vector<GpuSample::Process>& processes) {
    Json list = Json::array();
    for (const auto& [pid, utilisation, memory_mib] : processes) {
        list.add(
            Json::object().set("job", job_of_process(pid)).set("use", utilisation).set("mib", memory_mib));
    }
    return list;
}

using Readers = std::vector<std::unique_ptr<GpuReader>>;

// `own` is the reader that has taken the GPU for its vendor's, if any has.
GpuSample sample_of(const WantedGpu& wanted, const Readers& readers, GpuReader*& own) {
    // The first vendor is assumed where nothing tells the make, so it is asked last.
    for (auto reader = readers.rbegin(); reader != readers.rend(); ++reader) {
        if (auto sample = *reader && (own == nullptr || own == reader->get()) ? (*reader)->read(wanted)
                                                                              : std::nullopt) {
            own = reader->get();
            return std::move(*sample);
        }
    }
    throw SourceError("card_of_gpu_unknown"_msg(wanted.gpu.index));
}

std::string line_about(const WantedGpu& wanted, const Readers& readers, GpuReader*& own) {
    Json line = Json::object();
    try {
        const GpuSample sample = sample_of(wanted, readers, own);
        const Reading& reading = sample.reading;
        if (!reading.utilisation && !reading.memory_total_mib && !reading.power_watts &&
            !sample.energy_joules) {
            throw SourceError("driver_tells_nothing_of"_msg(wanted.gpu.index));
        }
        store_reading(line, reading).set("joules", sample.energy_joules).set("uuid", sample.uuid);
        store_message(line, "no_use", sample.why_no_utilisation);
        if (const auto& processes = sample.processes) {
            line.set("has_jobs", true)
                .set("all_work", sample.shows_all_work)
                .set("jobs", jobs_json(*processes));
        }
    } catch (const std::runtime_error& error) {
        store_message(line, "problem", message_of(error));
    }
    return line.set(
                   "clock",
                   std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count())
               .print() +
           "\n";
}

[[noreturn]] void keep_reading(const std::vector<WantedGpu>& gpus, std::chrono::seconds pause,
                               const Fd& answer) {
    spank::end_with_parent();
    Readers readers;
    std::ranges::transform(gpu_vendors(), std::back_inserter(readers),
                           [&](const GpuVendor* vendor) { return vendor->new_reader(gpus); });
    std::map<int, GpuReader*> own_readers;
    for (auto due = std::chrono::steady_clock::now();; std::this_thread::sleep_until(due)) {
        for (const WantedGpu& gpu : gpus) {
            if (const std::string line = line_about(gpu, readers, own_readers[gpu.gpu.index]);
                write_all(answer.get(), line) < line.size()) {
                throw std::runtime_error("the sampler is gone");
            }
        }
        due = std::max(due + pause, std::chrono::steady_clock::now() + pause / 2);
    }
}

DriverReading reading_in(const cJSON* line, int index) {
    DriverReading found{index,
                        number_in(line, "clock").value_or(0),
                        stored_reading(line),
                        number_in(line, "joules"),
                        {},
                        flag_in(line, "all_work"),
                        stored_message(line, "problem"),
                        stored_message(line, "no_use"),
                        std::string(text_in(line, "uuid"))};
    if (flag_in(line, "has_jobs")) {
        std::map<JobId, Reading>& by_job = found.by_job.emplace();
        for (const cJSON* process : items_in(line, "jobs")) {
            Reading& own = by_job[static_cast<JobId>(number_in(process, "job").value_or(0))];
            if (const auto use = number_in(process, "use")) {
                own.utilisation = own.utilisation.value_or(0) + *use;
            }
            if (const auto mib = number_in(process, "mib")) {
                own.memory_used_mib = own.memory_used_mib.value_or(0) + *mib;
            }
        }
    }
    return found;
}

}  // namespace

DriverProcess::DriverProcess(std::vector<WantedGpu> gpus, std::chrono::seconds pause, Fd lock)
    : m_gpus(std::move(gpus)),
      m_pause(pause),
      m_child([this](const Fd& answer) { keep_reading(m_gpus, m_pause, answer); }, std::move(lock)) {}

std::vector<std::vector<DriverReading>> DriverProcess::take_rounds() {
    std::vector<std::vector<DriverReading>> rounds;
    m_has_ended = m_child.wait(std::chrono::milliseconds(0));
    const std::string lines = m_child.take_lines();
    for (const std::string_view text : split(lines, "\n")) {
        if (const JsonTree line = text.empty() ? nullptr : parse_json(text)) {
            m_round.push_back(reading_in(line.get(), m_gpus.at(m_round.size()).gpu.index));
            m_has_answered = true;
            m_due = Clock::now();
        }
        if (m_round.size() == m_gpus.size()) {
            rounds.push_back(std::exchange(m_round, {}));
            m_due += m_pause;
            m_has_started = true;
        }
    }
    return rounds;
}

bool DriverProcess::hangs() const {
    // Without persistence mode the first call starts each card, which has taken over 25 s on healthy nodes.
    return silence() > (m_has_started ? std::chrono::seconds(20) : std::chrono::minutes(3));
}

std::chrono::seconds DriverProcess::silence() const {
    return std::chrono::floor<std::chrono::seconds>(Clock::now() - m_due);
}

}  // namespace gpu_report
