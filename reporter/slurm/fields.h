// The pieces that the output of Slurm's commands is made of.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

// scontrol's records, each of which begins a line with `first_key`.
std::vector<std::string_view> scontrol_records(std::string_view text, std::string_view first_key);

// The Key=Value words of one scontrol record. Of a repeated key, the first counts.
class KeyValues {
public:
    explicit KeyValues(std::string_view record);

    bool has(std::string_view key) const;
    // Empty if it is absent, "(null)" or "N/A".
    std::string_view text(std::string_view key) const;
    std::optional<int64_t> number(std::string_view key) const;
    std::vector<std::string> list(std::string_view key) const;
    const std::vector<std::pair<std::string_view, std::string_view>>& pairs() const { return m_pairs; }

private:
    std::vector<std::pair<std::string_view, std::string_view>> m_pairs;
};

// Empty for Slurm's words for nothing.
std::string_view unless_null(std::string_view text);

// "1:0" for a code and a signal, or the wait status, which squeue prints before Slurm 23.02.
std::optional<ExitStatus> parse_exit_status(std::string_view text);

// Epoch seconds; nothing for "N/A", "Unknown" and the like.
std::optional<Time> parse_epoch(std::string_view text);

}  // namespace gpu_report
