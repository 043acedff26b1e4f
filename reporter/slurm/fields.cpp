#include "reporter/slurm/fields.h"

#include <algorithm>

#include "spank/base/text.h"

namespace gpu_report {

std::vector<std::string_view> scontrol_records(std::string_view text, std::string_view first_key) {
    const std::string boundary = "\n" + std::string(first_key) + "=";
    std::vector<std::string_view> records;
    while (!text.empty()) {
        const std::string_view record = text.substr(0, text.find(boundary));
        if (record.starts_with(boundary.substr(1))) {
            records.push_back(record);
        }
        text.remove_prefix(std::min(record.size() + 1, text.size()));
    }
    return records;
}

KeyValues::KeyValues(std::string_view record) {
    m_pairs.reserve(64);
    size_t begin = 0;
    size_t equals = 0;
    for (size_t i = 0; i <= record.size(); ++i) {
        if (i == record.size() || static_cast<unsigned char>(record[i]) <= ' ') {
            if (equals > begin) {
                m_pairs.emplace_back(record.substr(begin, equals - begin),
                                     record.substr(equals + 1, i - equals - 1));
            }
            begin = i + 1;
        } else if (record[i] == '=' && equals <= begin) {
            equals = i;
        }
    }
}

bool KeyValues::has(std::string_view key) const {
    return std::ranges::any_of(m_pairs, [&](const auto& pair) { return pair.first == key; });
}

std::string_view KeyValues::text(std::string_view key) const {
    const auto found = std::ranges::find_if(m_pairs, [&](const auto& pair) { return pair.first == key; });
    return found == m_pairs.end() ? std::string_view() : unless_null(found->second);
}

std::optional<int64_t> KeyValues::number(std::string_view key) const {
    return parse_number<int64_t>(text(key));
}

std::vector<std::string> KeyValues::list(std::string_view key) const {
    const auto parts = split_list(text(key));
    return {parts.begin(), parts.end()};
}

std::string_view unless_null(std::string_view text) {
    return text == "(null)" || text == "N/A" || text == "None assigned" ? std::string_view() : text;
}

std::optional<ExitStatus> parse_exit_status(std::string_view text) {
    const size_t colon = text.find(':');
    if (colon == std::string_view::npos) {
        const auto status = parse_number<uint32_t>(text);
        return status ? ExitStatus::of_wait_status(*status) : std::nullopt;
    }
    const auto code = parse_number<uint8_t>(text.substr(0, colon));
    const auto signal = parse_number<uint8_t>(text.substr(colon + 1));
    return code && signal ? std::optional(ExitStatus{*code, *signal}) : std::nullopt;
}

std::optional<Time> parse_epoch(std::string_view text) {
    const auto time = parse_number<Time>(text);
    return time > 0 && time <= k_max_time ? time : std::nullopt;
}

}  // namespace gpu_report
