#include "reporter/model/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"

namespace gpu_report {

bool is_selected(const std::vector<std::string>& list, std::string_view name) {
    return list.empty() || std::ranges::any_of(list, [&](const std::string& item) {
               return equals_ignoring_case(item, name);
           });
}

bool is_job_name_selected(const std::vector<std::string>& patterns, std::string_view name) {
    return patterns.empty() || std::ranges::any_of(patterns, [&](std::string_view pattern) {
               const auto parts = split(pattern, "*");
               size_t at = name.starts_with(parts.front()) ? parts.front().size() : SIZE_MAX;
               for (size_t i = 1; i + 1 < parts.size() && at != SIZE_MAX; ++i) {
                   at = name.find(parts[i], at);
                   at += at == std::string_view::npos ? 0 : parts[i].size();
               }
               return parts.size() == 1 ? name == pattern
                                        : at != SIZE_MAX && name.substr(at).ends_with(parts.back());
           });
}

NameSet::NameSet(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
        m_names.insert(to_lower(name));
    }
}

void require_known(std::string_view noun, const std::vector<std::string>& names,
                   const std::vector<std::string>& choices, std::string_view where) {
    for (const std::string& name : names) {
        if (choices.empty() || !is_selected(choices, name)) {
            throw InputError(fmt::format("there is no {} {} {}; there {}.{}", noun, quote(name), where,
                                         choices.empty()
                                             ? "are none at all"
                                             : (choices.size() == 1 ? "is " : "are ") + listed(choices),
                                         suggestion(name, choices)));
        }
    }
}

void require_any_known(std::string_view noun, const std::vector<std::string>& names,
                       const std::vector<std::string>& choices, std::string_view where) {
    const NameSet wanted(names);
    if (!names.empty() &&
        std::ranges::none_of(choices, [&](const std::string& choice) { return wanted.selects(choice); })) {
        require_known(noun, {names.front()}, choices, where);
    }
}

}  // namespace gpu_report
