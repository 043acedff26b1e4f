#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gpu_report::test {

inline std::string in_context(const std::string& context, const std::string& id) {
    return context + '\x04' + id;
}

// What `msgfmt --no-hash` makes of these words, by their ids.
inline std::string mo_file(const std::map<std::string, std::string>& entries) {
    constexpr size_t k_header = 28;
    const size_t table = 8 * entries.size();
    std::string numbers;
    std::string strings;
    const auto add_number = [&](size_t value) {
        const auto number = static_cast<uint32_t>(value);
        numbers.append(reinterpret_cast<const char*>(&number), sizeof number);
    };
    for (const size_t number :
         std::initializer_list<size_t>{0x950412de, 0, entries.size(), k_header, k_header + table, 0, 0}) {
        add_number(number);
    }
    for (const bool is_id : {true, false}) {
        for (const auto& [id, words] : entries) {
            const std::string& text = is_id ? id : words;
            add_number(text.size());
            add_number(k_header + 2 * table + strings.size());
            strings += text + '\0';
        }
    }
    return numbers + strings;
}

}  // namespace gpu_report::test
