#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "reporter/util/flat_map.h"

namespace gpu_report {

// Sums by a key and a place, of which few are used. Neighbouring places lie together, so that adding to one day
// after another seldom waits for memory.
class SparseSums {
public:
    double& at(uint64_t key, uint64_t place) {
        const uint32_t number = number_in(m_numbers, {key, place / k_places});
        if (number == m_pieces.size()) {
            m_pieces.push_back({key, place - place % k_places});
        }
        return m_pieces[number].sums[place % k_places];
    }

    // Calls `use` with the key, the place and the sum of those that are not 0.
    template <typename Use>
    void for_each(const Use& use) const {
        for (const Piece& piece : m_pieces) {
            for (uint64_t i = 0; i < k_places; ++i) {
                if (piece.sums[i] != 0) {
                    use(piece.key, piece.first_place + i, piece.sums[i]);
                }
            }
        }
    }

    void clear() {
        m_numbers.clear();
        m_pieces.clear();
    }

private:
    static constexpr uint64_t k_places = 8;

    struct Piece {
        uint64_t key;
        uint64_t first_place;
        std::array<double, k_places> sums = {};
    };

    FlatMap<uint32_t> m_numbers;
    std::vector<Piece> m_pieces;
};

}  // namespace gpu_report
