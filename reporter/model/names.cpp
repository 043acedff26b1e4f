#include "reporter/model/names.h"

#include <algorithm>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"

namespace gpu_report {
namespace {

Message no_such_name(MessageId noun, const std::string& name, NameScope where) {
    const std::string quoted = quote(name);
    const std::string bare = quoted.substr(1, quoted.size() - 2);
    return where == NameScope::here           ? "there_no_here"_msg(noun, bare)
           : where == NameScope::ledger       ? "there_no_in_ledger"_msg(noun, bare)
           : where == NameScope::visible_jobs ? "there_no_among_jobs_you"_msg(noun, bare)
                                              : "there_no_among_those_you"_msg(noun, bare);
}

}  // namespace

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

void require_known(MessageId noun, const std::vector<std::string>& names,
                   const std::vector<std::string>& choices, NameScope where) {
    for (const std::string& name : names) {
        if (choices.empty() || !is_selected(choices, name)) {
            const Message known = choices.empty()       ? "there_none_at_all"_msg
                                  : choices.size() == 1 ? "there"_msg(listed(choices))
                                                        : "there_2"_msg(listed(choices));
            throw InputError(with_suggestion(sentence(joined({no_such_name(noun, name, where), known}, "; ")),
                                             name, choices));
        }
    }
}

void require_any_known(MessageId noun, const std::vector<std::string>& names,
                       const std::vector<std::string>& choices, NameScope where) {
    const NameSet wanted(names);
    if (!names.empty() &&
        std::ranges::none_of(choices, [&](const std::string& choice) { return wanted.selects(choice); })) {
        require_known(noun, {names.front()}, choices, where);
    }
}

}  // namespace gpu_report
