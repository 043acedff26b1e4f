// For loops over millions of names and numbers, where a call to the C library costs more than the work.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>

namespace gpu_report {

// As two pieces of that size, which may overlap.
template <size_t Size>
[[gnu::always_inline]] inline void copy_ends(std::string_view text, char* place) {
    std::memcpy(place, text.data(), Size);
    std::memcpy(place + text.size() - Size, text.data() + text.size() - Size, Size);
}

// Returns the end of the copy.
[[gnu::always_inline]] inline char* copy_short(std::string_view text, char* place) {
    const size_t size = text.size();
    if (size > 32) {
        std::memcpy(place, text.data(), size);
    } else if (size >= 8) {
        size >= 16 ? copy_ends<16>(text, place) : copy_ends<8>(text, place);
    } else if (size >= 4) {
        copy_ends<4>(text, place);
    } else if (size > 0) {
        place[size / 2] = text[size / 2];
        copy_ends<1>(text, place);
    }
    return place + size;
}

inline void assign_short(std::string_view text, std::string& to) {
    if (to.size() == text.size()) {
        copy_short(text, to.data());
    } else {
        // Assigning would also allow for an overlap.
        to.clear();
        to.append(text);
    }
}

class CharacterSet {
public:
    static constexpr CharacterSet printable_ascii_but(std::string_view others) {
        CharacterSet set;
        for (char c = ' '; c <= '~'; ++c) {
            set.m_has.at(static_cast<unsigned char>(c)) = others.find(c) == std::string_view::npos;
        }
        return set;
    }

    bool has_all_of(std::string_view text) const {
        bool all = true;
        for (const char c : text) {
            all &= m_has[static_cast<unsigned char>(c)];
        }
        return all;
    }

private:
    std::array<bool, 256> m_has{};
};

}  // namespace gpu_report
