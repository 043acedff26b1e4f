#include "reporter/util/options.h"

#include <algorithm>

#include "reporter/util/display_text.h"

namespace gpu_report {

std::string_view Flag::name() const {
    const std::string_view rest = names.substr(names.find("--") + 2);
    return rest.substr(0, rest.find(','));
}

void Options::remove(std::string_view name) {
    std::erase_if(m_entries, [&](const Entry& entry) { return entry.first == name; });
}

bool Options::has(std::string_view name) const {
    return std::ranges::count(m_entries, name, &Entry::first) > 0;
}

std::optional<std::string> Options::text(std::string_view name) const {
    std::optional<std::string> found;
    for (const auto& [key, value] : m_entries) {
        if (key == name && std::exchange(found, value).value_or(value) != value) {
            throw InputError("takes_one_value"_msg(name));
        }
    }
    return found;
}

std::vector<std::string> Options::list(std::string_view name) const {
    std::vector<std::string> all;
    for (const auto& [key, value] : m_entries) {
        if (key == name) {
            const auto items = split_list(value);
            if (items.empty()) {
                throw InputError("needs_value_and_got_empty"_msg(name));
            }
            all.insert(all.end(), items.begin(), items.end());
        }
    }
    return all;
}

void Options::refuse_both(std::string_view one, std::string_view other) const {
    if (has(one) && has(other)) {
        throw InputError("give_one_not_both"_msg(one, other));
    }
}

InputError Options::not_positive(std::string_view name, const std::string& value) {
    return InputError{"needs_number_above_0_not"_msg(name, quote(value))};
}

}  // namespace gpu_report
