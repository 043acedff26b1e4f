// The names in filters. Letter case does not matter, and an empty list selects everything.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "spank/base/text.h"

namespace gpu_report {

// What filters and tables call a GPU that Slurm gives no type.
constexpr std::string_view k_untyped = "untyped";

inline std::string type_name(const std::string& type) {
    return type.empty() ? std::string(k_untyped) : type;
}

bool is_selected(const std::vector<std::string>& list, std::string_view name);

// Letter case matters in the name of a job, and * in a pattern stands for any text.
bool is_job_name_selected(const std::vector<std::string>& patterns, std::string_view name);

// For these two, an empty list has nothing.
inline bool is_among(const std::vector<std::string>& list, std::string_view name) {
    return !list.empty() && is_selected(list, name);
}

inline bool any_among(const std::vector<std::string>& names, const std::vector<std::string>& list) {
    return std::ranges::any_of(names, [&](const std::string& name) { return is_among(list, name); });
}

// For lists that can be long.
class NameSet {
public:
    explicit NameSet(const std::vector<std::string>& names);
    bool selects(std::string_view name) const { return m_names.empty() || m_names.contains(to_lower(name)); }

private:
    std::set<std::string> m_names;
};

// Where a name was looked for.
enum class NameScope { here, ledger, visible_jobs, visible_names };

// Throws InputError, with the choices, for a name that is not among them.
void require_known(MessageId noun, const std::vector<std::string>& names,
                   const std::vector<std::string>& choices, NameScope where);

// The same, but only if none is. A hostlist may well span gaps.
void require_any_known(MessageId noun, const std::vector<std::string>& names,
                       const std::vector<std::string>& choices, NameScope where);

}  // namespace gpu_report
