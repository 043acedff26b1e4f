#include "reporter/ledger/index/held_entries.h"

#include <algorithm>
#include <system_error>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_held_in_memory = 16 << 20;
constexpr size_t k_held_bytes_a_write = 256 << 10;
// Copying so much takes about as long as another call.
constexpr uint64_t k_widest_held_gap = 4 << 10;
constexpr const char* k_held_file = "a temporary file";

}  // namespace

void HeldEntries::add(size_t place_of_id, std::string_view entry) {
    m_places[place_of_id] = {m_file_size + m_rest.size(), entry.size()};
    if ((m_rest += entry).size() <= (m_file ? k_held_bytes_a_write : k_most_held_in_memory)) {
        return;
    }
    try {
        if (!m_file) {
            m_file = open_temporary_file("");
        }
        if (write_all(m_file.get(), m_rest) != m_rest.size()) {
            throw_errno("write", k_held_file);
        }
    } catch (const std::system_error& error) {
        throw SourceError("temporary_answer_file_failed"_msg(error.code().message()));
    }
    m_file_size += m_rest.size();
    m_rest.clear();
}

void HeldEntries::read(std::span<const JobId> ids,
                       const std::function<void(size_t place_of_id, std::string_view entry)>& sink) const {
    std::vector<std::pair<size_t, Place>> near;  // in the file, and so read with one call
    std::string bytes;
    const auto read_near = [&] {
        const uint64_t from = near.front().second.offset;
        const size_t size = near.back().second.offset + near.back().second.size - from;
        bytes.resize(std::max(bytes.size(), size));
        const std::string_view found(bytes.data(),
                                     read_at(m_file.get(), bytes.data(), size, from, k_held_file));
        for (const auto& [i, place] : near) {
            sink(i, found.substr(place.offset - from, place.size));
        }
        near.clear();
    };
    auto id = m_ids.begin();
    for (size_t i = 0; i < ids.size() && id != m_ids.end(); ++i) {
        id = *id >= ids[i] ? id : std::lower_bound(id, m_ids.end(), ids[i]);
        if (id == m_ids.end() || *id != ids[i]) {
            continue;
        }
        const Place place = m_places[static_cast<size_t>(id++ - m_ids.begin())];
        if (place.size == 0 || place.offset >= m_file_size) {
            sink(i, place.size == 0
                        ? ""
                        : std::string_view(m_rest).substr(place.offset - m_file_size, place.size));
            continue;
        }
        if (!near.empty() &&
            (place.offset - near.back().second.offset > near.back().second.size + k_widest_held_gap ||
             place.offset - near.front().second.offset > k_held_bytes_a_write)) {
            read_near();
        }
        near.emplace_back(i, place);
    }
    if (!near.empty()) {
        read_near();
    }
}

}  // namespace gpu_report
