#include "reporter/web/messages.h"

#include <cjson/cJSON.h>
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <vector>

#include "reporter/web/pages.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::array<std::string_view, 4> k_clause_ends{"; ", ". ", ": ", ", "};
// Matching can take time that grows with a power of the length.
constexpr size_t k_longest_message = 2000;
constexpr size_t k_most_clauses = 12;

struct Pattern {
    std::string_view code;
    std::string_view text;
    std::string_view longest_literal;
    size_t weight = 0;  // of two that match, the one with more fixed text is meant
};

const std::vector<Pattern>& patterns() {
    static const std::vector<Pattern> all = [] {
        std::vector<Pattern> found;
        for (const std::string_view line : split(page_file("messages.tsv"), "\n")) {
            if (const auto fields = split(line, "\t"); fields.size() > 2) {
                Pattern& pattern = found.emplace_back(Pattern{fields[0], fields[1], {}});
                for (std::string_view part : split(fields[1], "{")) {
                    part.remove_prefix(part.find('}') + 1);
                    pattern.weight += part.size();
                    part = part.substr(0, part.find("(s)"));
                    pattern.longest_literal = std::max(pattern.longest_literal, part,
                                                       [](auto a, auto b) { return a.size() < b.size(); });
                }
            }
        }
        std::ranges::stable_sort(found, std::greater{}, &Pattern::weight);
        return found;
    }();
    return all;
}

bool ends_clause(std::string_view rest) {
    return std::ranges::count(k_clause_ends, rest.substr(0, 2)) > 0;
}

// NOLINTBEGIN(misc-no-recursion): each level takes a shorter text
bool matches(std::string_view pattern, std::string_view text, std::vector<std::string_view>& arguments) {
    while (!pattern.empty() && pattern.front() != '{') {
        if (pattern.starts_with("(s)")) {
            pattern.remove_prefix(3);
            text.remove_prefix(text.starts_with('s') ? 1 : 0);
        } else if (text.starts_with(pattern.front())) {
            pattern.remove_prefix(1);
            text.remove_prefix(1);
        } else {
            return false;
        }
    }
    if (pattern.empty()) {
        return text.empty();
    }
    const char kind = pattern[1];
    pattern.remove_prefix(pattern.find('}') + 1);
    for (size_t size = 1; size <= text.size(); ++size) {
        const char last = text[size - 1];
        if ((kind != '*' && ends_clause(text.substr(size - 1))) ||
            (kind == '#' && !is_digit(last) && last != ',' && last != '.')) {
            return false;
        }
        arguments.push_back(text.substr(0, size));
        if (matches(pattern, text.substr(size), arguments)) {
            return true;
        }
        arguments.pop_back();
    }
    return false;
}

Json coded(std::string_view code, Json arguments) {
    return std::move(Json::object().set("code", code).set("arguments", std::move(arguments)));
}

class MessageReader {
public:
    explicit MessageReader(std::string_view text) {
        for (const Pattern& pattern : patterns()) {
            if (text.find(pattern.longest_literal) != std::string_view::npos) {
                m_candidates.push_back(&pattern);
            }
        }
    }

    // Takes as many clauses at a time as one pattern has.
    std::optional<Json> read(std::string_view text) const {
        std::vector<size_t> ends;
        for (size_t i = 0; i < text.size(); ++i) {
            if (ends_clause(text.substr(i))) {
                ends.push_back(i);
            }
        }
        ends.push_back(text.size() - (text.ends_with('.') ? 1 : 0));
        Json parts = Json::array();
        bool knows_any = false;
        for (size_t first = 0, from = 0; first < ends.size();) {
            size_t last = std::min(ends.size(), first + k_most_clauses) - 1;
            std::optional<Json> message;
            while (!(message = match(text.substr(from, ends[last] - from))) && last > first) {
                --last;
            }
            if (from == 0 && ends[last] == text.size()) {
                return message;
            }
            knows_any = knows_any || message;
            parts.add(message ? std::move(*message) : Json(text.substr(from, ends[last] - from)));
            parts.add(text.substr(ends[last], 2));
            from = ends[last] + 2;
            first = last + 1;
        }
        return knows_any ? std::optional(coded("clauses", std::move(parts))) : std::nullopt;
    }

private:
    std::optional<Json> match(std::string_view text) const {
        std::vector<std::string_view> found;
        for (const Pattern* pattern : m_candidates) {
            if (matches(pattern->text, text, found)) {
                Json arguments = Json::array();
                for (const std::string_view argument : found) {
                    auto inner = argument.starts_with('\'') ? std::nullopt : read(argument);
                    arguments.add(inner ? std::move(*inner) : Json(argument));
                }
                return coded(pattern->code, std::move(arguments));
            }
        }
        return std::nullopt;
    }

    std::vector<const Pattern*> m_candidates;
};

void collect_sentences(const cJSON* node, std::string_view key, std::set<std::string_view>& sentences) {
    constexpr auto k_keys =
        std::to_array<std::string_view>({"change", "description", "error", "explanation", "headline", "item",
                                         "note", "notes", "outlook", "reason", "text", "warnings"});
    if (cJSON_IsString(node) != 0 && std::ranges::binary_search(k_keys, key)) {
        sentences.insert(node->valuestring);
    }
    for (const cJSON* child = node->child; child != nullptr; child = child->next) {
        collect_sentences(child, child->string != nullptr ? child->string : key, sentences);
    }
}
// NOLINTEND(misc-no-recursion)

std::optional<Json> known_message(std::string_view text) {
    return text.size() > k_longest_message ? std::nullopt : MessageReader(text).read(text);
}

}  // namespace

Json message_for(std::string_view text) {
    auto message = known_message(text);
    return message ? std::move(*message) : coded("text", std::vector{text});
}

std::string with_messages(std::string json) {
    const JsonTree tree = parse_json(json);
    if (cJSON_IsObject(tree.get()) == 0 || tree->child == nullptr) {
        return json;
    }
    std::set<std::string_view> sentences;
    collect_sentences(tree.get(), "", sentences);
    Json messages = Json::object();
    for (const std::string_view sentence : sentences) {
        if (const auto message = known_message(sentence)) {
            messages.set_copied(sentence, message->packed());
        }
    }
    return std::move(json.insert(json.rfind('}'), ",\"messages\":" + messages.print()));
}

HttpResponse error_reply(int status, const std::string& text) {
    return HttpResponse::json(message_for(text).set("error", text), status);
}

}  // namespace gpu_report
