#include "reporter/slurm/sacct_layout.h"

#include <algorithm>
#include <set>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Column = SacctColumn;

// Bounds the search on a row that is all delimiters.
constexpr size_t k_max_surplus = 1100;

bool is_free_text(Column column) {
    return column == Column::name || column == Column::free_text;
}

bool is_tres_part(std::string_view text) {
    return text.starts_with("gres/") || text.starts_with("cpu=") || text.starts_with("mem=") ||
           text.starts_with("node=");
}

// Splits as a spreadsheet's CSV is read. Nothing if the quotes do not pair up.
std::optional<std::vector<std::string>> split_quoted(std::string_view text, std::string_view delimiter) {
    std::vector<std::string> parts(1);
    bool quoted = false;
    while (!text.empty()) {
        size_t taken = 1;
        if (quoted && text.starts_with("\"\"")) {
            parts.back() += '"';
            taken = 2;
        } else if (text[0] == '"' && (quoted || trim(parts.back()).empty())) {
            quoted = !quoted;
        } else if (!quoted && text.starts_with(delimiter)) {
            parts.emplace_back();
            taken = delimiter.size();
        } else {
            parts.back() += text[0];
        }
        text.remove_prefix(taken);
    }
    return quoted ? std::nullopt : std::optional(std::move(parts));
}

// What stands between the first two words.
std::string delimiter_in(std::string_view header) {
    const auto is_letter = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
    const auto* const first_end =
        std::find_if_not(std::ranges::find_if(header, is_letter), header.end(), is_letter);
    std::string gap(first_end, std::find_if(first_end, header.end(), is_letter));
    std::erase_if(gap, [](char c) { return c == '"' || c == ' '; });
    return gap;
}

}  // namespace

struct SacctLayout::Search {
    std::vector<std::string_view> parts;
    SacctRow row;
    std::set<std::pair<size_t, size_t>> dead_ends;
};

SacctLayout::SacctLayout(std::vector<std::string> names, std::string delimiter, const std::string& place)
    : m_names(std::move(names)), m_delimiter(std::move(delimiter)) {
    std::ranges::transform(m_names, std::back_inserter(m_columns), sacct_column_named);
    std::vector<Message> missing;
    const auto need = [&](bool present, const char* name) {
        if (!present) {
            missing.push_back("no_column"_msg(name));
        }
    };
    need(has(Column::job_id) || has(Column::job_id_raw), "JobID");
    need(has(Column::user) || has(Column::uid), "User");
    need(has(Column::start), "Start");
    need(has(Column::end), "End");
    need(has(Column::tres) || has(Column::gres), "AllocTRES");
    if (!missing.empty()) {
        throw InputError(about(place, "sacct_columns_missing"_msg(joined(missing, " and "))));
    }
}

std::optional<SacctLayout> SacctLayout::from_header(std::string_view line, std::string delimiter,
                                                    const std::string& place) {
    delimiter = delimiter.empty() ? delimiter_in(line) : delimiter;
    const auto words = split_words(line);
    auto names = delimiter.empty() ? std::vector<std::string>(words.begin(), words.end())
                                   : split_quoted(line, delimiter).value_or(std::vector<std::string>{});
    const auto known = std::ranges::count_if(
        names, [](const std::string& n) { return sacct_column_named(n) < Column::free_text; });
    if (known < 2 || (delimiter.empty() && known * 2 <= std::ssize(names))) {
        return std::nullopt;
    }
    if (delimiter.empty()) {
        throw InputError(about(place, "sacct_table_for_people"_msg));
    }
    while (trim(names.back()).empty()) {
        names.pop_back();
    }
    return SacctLayout(std::move(names), std::move(delimiter), place);
}

SacctLayout SacctLayout::from_names(const std::vector<std::string>& names, const std::string& delimiter,
                                    std::string_view line, const std::string& place) {
    if (delimiter.empty()) {
        std::vector<std::string> storage;
        for (const char* candidate : {"|#", "||", "|", "\t", ";", ",", "#", "^", "!", "@"}) {
            if (SacctLayout layout(names, candidate, place); layout.line_up(line, storage)) {
                return layout;
            }
        }
    }
    return {names, delimiter.empty() ? "|" : delimiter, place};
}

bool SacctLayout::has(SacctColumn column) const {
    return std::ranges::find(m_columns, column) != m_columns.end();
}

bool SacctLayout::ends_with_free_text() const {
    return is_free_text(m_columns.back());
}

bool SacctLayout::can_span(size_t column) const {
    const Column kind = m_columns[column];
    const bool holds_commas = kind == Column::tres || kind == Column::gres || kind == Column::node_list ||
                              kind == Column::other_list || kind == Column::usage ||
                              kind == Column::partition;
    return is_free_text(kind) || (m_delimiter == "," && holds_commas);
}

bool SacctLayout::assign(Search& search, size_t column, size_t part) const {
    if (column == m_columns.size()) {
        return part == search.parts.size();
    }
    const Column kind = m_columns[column];
    const size_t surplus = search.parts.size() - part - (m_columns.size() - column);
    const size_t most = can_span(column) ? surplus : 0;
    if (most > 0 && !search.dead_ends.emplace(column, part).second) {
        return false;
    }
    // An allocation takes all the parts that it can, and anything else as few as it must.
    for (size_t tried = 0; tried <= most; ++tried) {
        const size_t last = part + (kind == Column::tres || kind == Column::gres ? most - tried : tried);
        const std::string_view value = trim({search.parts[part].begin(), search.parts[last].end()});
        const bool is_cut = kind == Column::tres && m_delimiter == "," && column + 1 < m_columns.size() &&
                            m_columns[column + 1] != Column::other_list &&
                            m_columns[column + 1] != Column::usage && is_tres_part(search.parts[last + 1]);
        if (!is_cut && fits_column(kind, value) && assign(search, column + 1, last + 1)) {
            search.row.set(kind, value);
            return true;
        }
    }
    return false;
}

std::optional<SacctRow> SacctLayout::line_up(std::string_view text, std::vector<std::string>& storage) const {
    const auto attempt = [&](std::vector<std::string_view> parts,
                             size_t max_surplus) -> std::optional<SacctRow> {
        // sacct -p ends a row with the delimiter, and a spreadsheet may add empty columns.
        while (parts.size() > m_columns.size() && trim(parts.back()).empty()) {
            parts.pop_back();
        }
        if (parts.size() < m_columns.size() || parts.size() > m_columns.size() + max_surplus) {
            return std::nullopt;
        }
        Search search{std::move(parts), {}, {}};
        return assign(search, 0, 0) ? std::optional(search.row) : std::nullopt;
    };
    if (m_delimiter.size() == 1 && text.find('"') != std::string_view::npos) {
        storage = split_quoted(text, m_delimiter).value_or(std::vector<std::string>{});
        if (auto row = attempt({storage.begin(), storage.end()}, 0)) {
            return row;
        }
    }
    return attempt(split(text, m_delimiter), k_max_surplus);
}

Message SacctLayout::misfit(std::string_view text) const {
    const std::string_view line = text.substr(0, text.find('\n'));
    const auto plain = split(line, m_delimiter);
    const auto parts =
        split_quoted(line, m_delimiter).value_or(std::vector<std::string>(plain.begin(), plain.end()));
    if (parts.size() == m_columns.size() || (parts.size() == m_columns.size() + 1 && parts.back().empty())) {
        for (size_t i = 0; i < m_columns.size(); ++i) {
            if (!fits_column(m_columns[i], trim(parts[i]))) {
                const bool is_time = m_columns[i] == Column::start || m_columns[i] == Column::end;
                return joined({"cannot_read_value_as"_msg(quote(parts[i]), trim(m_names[i])),
                               is_time ? "times_begin_with_year"_msg : Message()},
                              "; ");
            }
        }
    }
    return "wrong_number_of_fields"_msg(parts.size(), m_columns.size());
}

bool SacctLayout::could_begin_row(std::string_view line) const {
    line.remove_suffix(line.ends_with(m_delimiter) ? m_delimiter.size() : 0);
    const auto parts = split(line, m_delimiter);
    if (parts.size() + 1 >= m_columns.size()) {
        return true;
    }
    for (size_t i = 0; i + 1 < parts.size() && i < m_columns.size() && !can_span(i); ++i) {
        if (m_columns[i] == Column::job_id || m_columns[i] == Column::job_id_raw ||
            m_columns[i] == Column::start) {
            return fits_column(m_columns[i], trim(parts[i]));
        }
    }
    return parts.size() > 1;
}

}  // namespace gpu_report
