#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>

namespace gpu_report {

// Plain items that are written in place, and need no allocation while they are few. fmt's memory_buffer would
// do, but GCC clears that whole each time, which takes longer than to fill it.
template <typename Item, size_t Few>
class SmallBuffer {
public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
    SmallBuffer() {
        m_begin = m_end = m_few.data();
        m_limit = m_begin + Few;
    }
    SmallBuffer(const SmallBuffer& other) : SmallBuffer() {
        end_at(std::ranges::copy(other.items(), room_for(other.items().size())).out);
    }
    SmallBuffer& operator=(const SmallBuffer&) = delete;
    ~SmallBuffer() = default;

    std::span<const Item> items() const { return {m_begin, m_end}; }

    // After the last item. What is written there counts once end_at() has been called.
    Item* room_for(size_t count) {
        if (static_cast<size_t>(m_limit - m_end) < count) {
            grow(2 * (items().size() + count));
        }
        return m_end;
    }
    void end_at(Item* end) { m_end = end; }

private:
    [[gnu::noinline]] void grow(size_t capacity) {
        auto larger = std::make_unique_for_overwrite<Item[]>(capacity);
        m_end = std::ranges::copy(items(), larger.get()).out;
        m_begin = larger.get();
        m_limit = m_begin + capacity;
        m_many = std::move(larger);
    }

    std::array<Item, Few> m_few;
    std::unique_ptr<Item[]> m_many;
    Item* m_begin = nullptr;
    Item* m_end = nullptr;
    Item* m_limit = nullptr;
};

}  // namespace gpu_report
