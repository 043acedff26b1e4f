#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/slurm/sacct_row.h"

namespace gpu_report {

// The columns and delimiter of sacct output. sacct escapes nothing, so a row is lined up with the columns
// by what each may hold.
class SacctLayout {
public:
    // Throws InputError, naming `place`, if a needed column is missing.
    SacctLayout(std::vector<std::string> names, std::string delimiter, const std::string& place);

    // Nothing if the line is no header. An empty `delimiter` is read off the line.
    static std::optional<SacctLayout> from_header(std::string_view line, std::string delimiter,
                                                  const std::string& place);

    // For output with no header: the first common delimiter with which `line` fits.
    static SacctLayout from_names(const std::vector<std::string>& names, const std::string& delimiter,
                                  std::string_view line, const std::string& place);

    // The row points into `text` and `storage`.
    std::optional<SacctRow> line_up(std::string_view text, std::vector<std::string>& storage) const;

    // Why line_up() fails.
    Message misfit(std::string_view text) const;

    // Whether a line that is no row could be the first part of one.
    bool could_begin_row(std::string_view line) const;

    bool has(SacctColumn column) const;
    bool ends_with_free_text() const;
    const std::string& delimiter() const { return m_delimiter; }

private:
    struct Search;

    bool assign(Search& search, size_t column, size_t part) const;
    bool can_span(size_t column) const;

    std::vector<std::string> m_names;
    std::vector<SacctColumn> m_columns;
    std::string m_delimiter;
};

}  // namespace gpu_report
