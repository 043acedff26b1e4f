#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace gpu_report {

// A hash table from two numbers, for sums of millions of rows. A look-up touches one line of memory, where
// std::unordered_map touches three. A value moves when another is added.
template <typename Value>
class FlatMap {
public:
    struct Key {
        uint64_t first = UINT64_MAX;  // which no key may have
        uint64_t second = 0;

        bool operator==(const Key&) const = default;
    };

    // Also tells whether it is new.
    std::pair<Value&, bool> at(Key key) {
        if (m_size * 3 >= m_slots.size() * 2) {
            reserve(m_size + 1);
        }
        Slot& slot = slot_for(key);
        const bool is_new = slot.key != key;
        slot.key = key;
        m_size += is_new ? 1 : 0;
        return {slot.value, is_new};
    }

    // For a key that is soon to be looked up.
    void prefetch(Key key) const {
        if (!m_slots.empty()) {
            __builtin_prefetch(&m_slots[hash_of(key) & (m_slots.size() - 1)]);
        }
    }

    template <typename Use>
    void for_each(const Use& use) const {
        for (const Slot& slot : m_slots) {
            if (slot.key != Key{}) {
                use(slot.key, slot.value);
            }
        }
    }

    [[gnu::noinline]] void reserve(size_t size) {
        const size_t slots = std::bit_ceil(size * 3 / 2 + 1);
        if (std::max<size_t>(slots, 4) > m_slots.size()) {
            for (Slot& slot : std::exchange(m_slots, std::vector<Slot>(std::max<size_t>(slots, 4)))) {
                if (slot.key != Key{}) {
                    slot_for(slot.key) = std::move(slot);
                }
            }
        }
    }

    size_t size() const { return m_size; }
    void clear() {
        m_slots.assign(m_slots.size(), {});
        m_size = 0;
    }

private:
    struct Slot {
        Key key;
        Value value = {};
    };

    static size_t hash_of(Key key) {
        const uint64_t mixed = (key.first * 0x9E37'79B9'7F4A'7C15 ^ key.second) * 0xD6E8'FEB8'6659'FD93;
        return mixed ^ mixed >> 32U;
    }

    Slot& slot_for(Key key) {
        for (size_t place = hash_of(key);; ++place) {
            if (Slot& slot = m_slots[place & (m_slots.size() - 1)]; slot.key == key || slot.key == Key{}) {
                return slot;
            }
        }
    }

    std::vector<Slot> m_slots;
    size_t m_size = 0;
};

// Numbers keys from 0, as they are met.
inline uint32_t number_in(FlatMap<uint32_t>& numbers, FlatMap<uint32_t>::Key key) {
    const auto [number, is_new] = numbers.at(key);
    return is_new ? number = static_cast<uint32_t>(numbers.size() - 1) : number;
}

}  // namespace gpu_report
