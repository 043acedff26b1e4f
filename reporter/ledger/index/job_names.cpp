#include "reporter/ledger/index/job_names.h"

#include <array>
#include <cstring>
#include <numeric>

#include "reporter/ledger/index/blob.h"

namespace gpu_report {

void JobNames::add(const std::string& name, JobId job) {
    if (std::vector<JobId>& jobs = m_jobs[name]; jobs.empty() || jobs.back() != job) {
        jobs.push_back(job);
    }
}

// For each name: its size, the number of its jobs, the name, and each job's distance from the one before.
std::string JobNames::bytes() const {
    std::string all;
    for (const auto& [name, jobs] : m_jobs) {
        std::vector<JobId> distances(jobs.size());
        std::adjacent_difference(jobs.begin(), jobs.end(), distances.begin());
        const std::array sizes{static_cast<uint32_t>(name.size()), static_cast<uint32_t>(jobs.size())};
        all.append(bytes_of(sizes)).append(name).append(bytes_of(distances));
    }
    return all;
}

void JobNames::find(std::string_view bytes, const std::function<bool(const std::string&)>& is_wanted,
                    std::vector<JobId>& jobs) {
    const auto take = [&](size_t size) { return std::exchange(bytes, bytes.substr(size)).substr(0, size); };
    const auto number_in = [](std::string_view four) {
        uint32_t number = 0;
        std::memcpy(&number, four.data(), sizeof number);
        return number;
    };
    for (std::string name; !bytes.empty();) {
        const size_t size = number_in(take(4));
        const size_t count = number_in(take(4));
        name = take(size);
        const std::string_view distances = take(count * 4);
        JobId job = 0;
        for (size_t i = is_wanted(name) ? 0 : count; i < count; ++i) {
            jobs.push_back(job += number_in(distances.substr(i * 4)));
        }
    }
}

}  // namespace gpu_report
