#include "spank/record/hostlist.h"

#include <algorithm>
#include <cstdint>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_name_length = 255;

struct Range {
    uint64_t first = 0;
    uint64_t last = 0;
    size_t width = 0;
};

std::optional<Range> parse_range(std::string_view text) {
    const size_t dash = text.find('-');
    const std::string_view first_text = text.substr(0, dash);
    const auto first = parse_number<uint64_t>(first_text);
    const auto last = dash == std::string_view::npos ? first : parse_number<uint64_t>(text.substr(dash + 1));
    if (!first || !last || *last < *first) {
        return std::nullopt;
    }
    return Range{*first, *last, first_text.size()};
}

std::string padded(uint64_t number, size_t width) {
    const std::string digits = std::to_string(number);
    return std::string(width - std::min(width, digits.size()), '0') + digits;
}

// Also if it is empty.
bool is_plain_name(std::string_view text) {
    return text.size() <= k_max_name_length && std::ranges::none_of(text, [](char c) {
               return c == '[' || c == ']' || c == '(' || c == ')' || c == ',' || c == ' ' ||
                      (c >= '\t' && c <= '\r');
           });
}

// Appends the names of one pattern, which may hold several brackets, after `prefix`.
bool expand_pattern(const std::string& prefix, std::string_view pattern, std::vector<std::string>& names) {
    const size_t open = pattern.find('[');
    const std::string_view literal = pattern.substr(0, open);
    if (!is_plain_name(literal) || prefix.size() + literal.size() > k_max_name_length) {
        return false;
    }
    std::string stem = prefix;
    stem += literal;
    if (open == std::string_view::npos) {
        names.push_back(std::move(stem));
        return names.size() <= k_max_hostlist_names;
    }
    const size_t close = pattern.find(']', open);
    if (close == std::string_view::npos) {
        return false;
    }
    for (const auto part : split(pattern.substr(open + 1, close - open - 1), ",")) {
        const auto range = parse_range(trim(part));
        if (!range || range->last - range->first >= k_max_hostlist_names) {
            return false;
        }
        for (uint64_t step = 0; step <= range->last - range->first; ++step) {
            if (!expand_pattern(stem + padded(range->first + step, range->width), pattern.substr(close + 1),
                                names)) {
                return false;
            }
        }
    }
    return true;
}

struct NumberedName {
    std::string_view prefix;
    std::string_view digits;
    std::optional<uint32_t> number;
};

NumberedName split_number(std::string_view name) {
    const size_t cut = name.find_last_not_of("0123456789") + 1;
    return {name.substr(0, cut), name.substr(cut), parse_number<uint32_t>(name.substr(cut))};
}

}  // namespace

std::optional<std::vector<std::string>> expand_hostlist(std::string_view text) {
    std::vector<std::string> names;
    if (!text.empty() && is_plain_name(text)) {
        names.emplace_back(text);
        return names;
    }
    for (const auto pattern : split_list(text)) {
        if (!expand_pattern({}, pattern, names)) {
            return std::nullopt;
        }
    }
    return names;
}

bool is_hostlist(std::string_view text) {
    return is_plain_name(text) || expand_hostlist(text);
}

std::vector<std::string> hosts_in(std::string_view hostlist) {
    return expand_hostlist(hostlist).value_or(std::vector<std::string>{});
}

std::string compress_hostlist(const std::vector<std::string>& names) {
    std::vector<std::string> groups;
    for (size_t next = 0; next < names.size();) {
        const size_t group_begin = next;
        const NumberedName lead = split_number(names[next]);
        std::vector<std::string> ranges;
        while (lead.number && next < names.size()) {
            const NumberedName first = split_number(names[next]);
            if (!first.number || first.prefix != lead.prefix) {
                break;
            }
            uint64_t last = *first.number;
            const std::string prefix(lead.prefix);
            while (++next < names.size() && names[next] == prefix + padded(last + 1, first.digits.size())) {
                ++last;
            }
            ranges.emplace_back(first.digits);
            if (last != *first.number) {
                ranges.back() += "-" + padded(last, first.digits.size());
            }
        }
        if (next - group_begin > 1) {
            groups.push_back(std::string(lead.prefix) + "[" + join(ranges, ",") + "]");
        } else {
            groups.push_back(names[group_begin]);
            next = group_begin + 1;
        }
    }
    return join(groups, ",");
}

std::optional<std::vector<int>> parse_indices(std::string_view text) {
    std::vector<int> indices;
    for (const auto part : split(text, ",")) {
        const auto range = parse_range(trim(part));
        if (!range || range->last > k_max_gpu_index || indices.size() > k_max_gpu_index) {
            return std::nullopt;
        }
        for (uint64_t index = range->first; index <= range->last; ++index) {
            indices.push_back(static_cast<int>(index));
        }
    }
    std::ranges::sort(indices);
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
    return indices;
}

std::string format_indices(const std::vector<int>& indices) {
    std::string text;
    for (size_t first = 0; first < indices.size();) {
        size_t last = first;
        while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) {
            ++last;
        }
        if (first > 0) {
            text += ',';
        }
        text += std::to_string(indices[first]);
        if (last > first) {
            (text += '-') += std::to_string(indices[last]);
        }
        first = last + 1;
    }
    return text;
}

}  // namespace gpu_report
