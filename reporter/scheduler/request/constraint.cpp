#include "reporter/scheduler/request/constraint.h"

#include <algorithm>
#include <optional>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_constraint = 1000;

// Takes one expression off `text`. Nothing if it is malformed.
std::optional<bool> evaluate(std::string_view& text, const std::vector<std::string>& features) {
    bool result = true;
    for (char joint = '&';; joint = text[0], text.remove_prefix(1)) {
        std::optional<bool> value;
        if (text.starts_with('(')) {
            text.remove_prefix(1);
            value = evaluate(text, features);
            value = text.starts_with(')') ? value : std::nullopt;
            text.remove_prefix(value ? 1 : 0);
        } else if (const std::string_view name = text.substr(0, text.find_first_of("&|,()[]* "));
                   !name.empty()) {
            value = std::ranges::find(features, name) != features.end();
            text.remove_prefix(name.size());
        }
        if (!value) {
            return std::nullopt;
        }
        result = joint == '|' ? result || *value : result && *value;
        if (text.find_first_of("&|,") != 0) {
            return result;
        }
    }
}

bool is_plain(std::string_view text) {
    return evaluate(text, {}).has_value() && text.empty();
}

// At the joints that are in no parentheses.
std::vector<std::string> terms_of(std::string_view text, std::string_view joints) {
    std::vector<std::string> terms(1);
    int depth = 0;
    for (const char c : text) {
        depth += c == '(' ? 1 : c == ')' ? -1 : 0;
        depth == 0 && joints.find(c) != std::string_view::npos ? void(terms.emplace_back())
                                                               : terms.back().push_back(c);
    }
    return terms;
}

}  // namespace

bool Constraint::read() {
    const size_t open = m_text.find('[');
    const size_t close = m_text.find(']', open);
    const bool has_brackets = close != std::string::npos;
    m_of_each_node = m_text;
    if (m_text.size() > k_max_constraint || (!has_brackets && m_text.find('*') == std::string::npos)) {
        return m_text.size() <= k_max_constraint && is_plain(m_text);
    }
    const std::string inner = has_brackets ? m_text.substr(open + 1, close - open - 1) : m_text;
    if (inner.find('*') == std::string::npos) {
        m_choices = terms_of(inner, "|");
        m_of_each_node = m_text.substr(0, open) + "(" + inner + ")" + m_text.substr(close + 1);
        return is_plain(m_of_each_node);
    }
    std::vector<std::string> plain =
        terms_of(has_brackets ? m_text.substr(0, open) + m_text.substr(close + 1) : "", "&,");
    for (const std::string& term : terms_of(inner, "&,")) {
        const size_t star = term.rfind('*');
        const auto count =
            star == std::string::npos ? std::nullopt : parse_number<uint16_t>(term.substr(star + 1));
        count > 0 ? m_counts.push_back({term.substr(0, star), count.value()}) : plain.push_back(term);
    }
    std::erase(plain, "");
    m_of_each_node = join(plain, "&");
    return (plain.empty() || is_plain(m_of_each_node)) &&
           std::ranges::all_of(m_counts, is_plain, &Count::expression);
}

Constraint::Constraint(std::string text) : m_text(std::move(text)) {
    if (!read()) {
        throw InputError("cannot_read_constraint_join_features"_msg(quote(m_text)));
    }
}

std::optional<Constraint> Constraint::of_job(const std::string& features) {
    Constraint constraint;
    constraint.m_text = features;
    return features.empty() || constraint.read() ? std::optional(std::move(constraint)) : std::nullopt;
}

bool Constraint::matches(std::string_view expression, const std::vector<std::string>& features) {
    return expression.empty() || evaluate(expression, features).value_or(false);
}

bool Constraint::allows(const std::vector<std::string>& features) const {
    return matches(m_of_each_node, features);
}

int64_t Constraint::counted_nodes() const {
    int64_t nodes = 0;
    for (const Count& count : m_counts) {
        nodes += count.nodes;
    }
    return nodes;
}

std::vector<std::string> Constraint::features() const {
    std::string text = m_text;
    std::ranges::replace_if(
        text, [](char c) { return std::string_view("&|,()[]").find(c) != std::string_view::npos; }, ' ');
    std::vector<std::string> names;
    for (const std::string_view word : split_words(text)) {
        if (!word.starts_with('*')) {
            names.emplace_back(word.substr(0, word.find('*')));
        }
    }
    return names;
}

}  // namespace gpu_report
