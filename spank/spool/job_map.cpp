#include "spank/spool/job_map.h"

#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "spank/base/text.h"

namespace gpu_report::spank {
namespace {

// The exporter numbers cards in PCI order, which need not be Slurm's.
std::map<std::string, std::string> jobs_by_card(const Spool& spool, const std::string& node,
                                                const std::string& driver_dir) {
    const Fd driver(open(driver_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto cards = driver ? list_directory(driver.get(), driver_dir) : std::vector<std::string>{};
    std::map<std::string, std::string> jobs;
    for (const std::string& name : spool.open().names()) {
        const auto start = spool.open().get(name);
        if (!start || start->node != node) {
            continue;
        }
        for (const HeldGpu& gpu : start->gpus) {
            const auto card = std::ranges::find(cards, gpu.bus_id);
            // Where the driver lists cards and none is known to be this GPU, no label is better than a wrong
            // one.
            if (card != cards.end() ? !gpu.uuid.starts_with("MIG-")
                                    : cards.empty() && (gpu.uuid.empty() || !gpu.bus_id.empty())) {
                jobs[std::to_string(cards.empty() ? gpu.index : card - cards.begin())] +=
                    std::to_string(start->job.id) + "\n";
            }
        }
    }
    return jobs;
}

void write_job_map(const std::string& path, std::map<std::string, std::string> jobs) {
    const Fd directory = open_own_directory(AT_FDCWD, path, path, 0755);
    // The exporter fails if a file that it has listed is gone, so files are emptied and never removed.
    for (const std::string& name : list_directory(directory.get(), path)) {
        if (parse_number<unsigned>(name)) {
            jobs.try_emplace(name);
        }
    }
    for (const auto& [name, ids] : jobs) {
        if (read_file(directory.get(), name, 1 << 20) == ids) {
            continue;
        }
        AtomicFile file(directory.get(), path + "/" + name, 0644, ".new");
        if (fchmod(file.fd(), 0644) != 0) {
            throw_errno("write to", path);
        }
        file.write(ids);
        file.commit(name, Durability::cached);
    }
}

}  // namespace

void update_job_map(const Spool& spool, const std::string& node, const Options& options) {
    if (options.job_map_dir.empty()) {
        return;
    }
    try {
        const auto parts = split(options.job_map_dir, "%n");
        write_job_map(join({parts.begin(), parts.end()}, node),
                      jobs_by_card(spool, node, options.driver_dir));
    } catch (const std::runtime_error& error) {
        syslog(LOG_DAEMON | LOG_ERR, "gpu-report: %s", error.what());
    }
}

}  // namespace gpu_report::spank
