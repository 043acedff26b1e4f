#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "spank/base/file.h"
#include "spank/record/record.h"

namespace gpu_report {

// A private copy of the index's entries for some jobs. What does not fit in a little memory lies in a
// temporary file.
class HeldEntries {
public:
    HeldEntries() = default;
    // They must ascend.
    explicit HeldEntries(std::span<const JobId> ids) : m_ids(ids.begin(), ids.end()), m_places(ids.size()) {}

    // Throws SourceError.
    void add(size_t place_of_id, std::string_view entry);

    // Gives each of the ascending ids that it was made for, though its entry may be empty. Threads may call
    // this together.
    void read(std::span<const JobId> ids,
              const std::function<void(size_t place_of_id, std::string_view entry)>& sink) const;

private:
    struct Place {
        uint64_t offset = 0;
        uint64_t size = 0;
    };

    std::vector<JobId> m_ids;
    std::vector<Place> m_places;
    Fd m_file;
    uint64_t m_file_size = 0;
    std::string m_rest;  // what follows that
};

}  // namespace gpu_report
