// Fills in a catalogue's entry. docs/languages.md has its syntax.
#include <algorithm>
#include <cctype>

#include "reporter/messages/catalogue.h"
#include "reporter/messages/message_parts.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::optional<std::string_view> entry_in(std::string_view language, std::string_view id,
                                         std::string_view context = {}) {
    const Catalogue* const catalogue = catalogue_of(language);
    return catalogue != nullptr ? catalogue->find(id, context) : std::nullopt;
}

// A page gets its own English before it gets a sentence that names a flag.
std::optional<std::string_view> entry_for(std::string_view id, const Wording& wording) {
    for (const std::string_view context : {"page", ""}) {
        for (const std::string_view language : {std::string_view(wording.language), std::string_view("en")}) {
            if (const auto entry =
                    context.empty() || wording.is_for_page ? entry_in(language, id, context) : std::nullopt) {
                return entry;
            }
        }
    }
    return std::nullopt;
}

std::string in_form(std::string text, std::string_view form, const Wording& wording) {
    if (const size_t bar = form.find('|'); bar != std::string_view::npos) {
        return std::string(text == "1" ? form.substr(0, bar) : form.substr(bar + 1));
    }
    if (form == "field") {
        return std::string(
            entry_in(wording.language, text, form).value_or(entry_in("en", text, form).value_or(text)));
    }
    if (const auto number = form == "," ? parse_number<int64_t>(text) : std::nullopt) {
        return with_commas(*number);
    }
    if (form == "capital" && !text.empty()) {
        text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
    }
    return text;
}

// NOLINTBEGIN(misc-no-recursion): as deep as the message
std::string joined_words(const std::vector<Message>& parts, const Wording& wording) {
    std::string text;
    for (size_t i = 0; i < parts.size(); i += 2) {
        const std::string part = parts[i].text(wording);
        if (!text.empty() && !part.empty()) {
            const std::string& joint = parts[i - 1].english();
            text +=
                wording.language == "en" ? joint : entry_in(wording.language, joint, "joint").value_or(joint);
        }
        text += part;
    }
    return text;
}

}  // namespace

std::string words_for(std::string_view id, const std::vector<Message>& arguments, const Wording& wording) {
    if (id == k_clauses) {
        return joined_words(arguments, wording);
    }
    if (id == "sentence" && arguments.size() == 1 && arguments[0].text(wording).empty()) {
        return {};
    }
    std::string_view rest = entry_for(id, wording).value_or(id);
    std::string text;
    for (size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
        const std::string_view inside = rest.substr(open + 1, rest.find('}', open) - open - 1);
        const size_t colon = std::min(inside.find(':'), inside.size());
        const size_t place = parse_number<size_t>(inside.substr(0, colon)).value_or(SIZE_MAX);
        const bool is_argument = place < arguments.size() && open + inside.size() + 2 <= rest.size();
        text += rest.substr(0, is_argument ? open : open + 1);
        if (is_argument) {
            text += in_form(arguments[place].text(wording), inside.substr(std::min(colon + 1, inside.size())),
                            wording);
        }
        rest.remove_prefix(is_argument ? open + inside.size() + 2 : open + 1);
    }
    // To gettext an empty entry is one that is not translated, so a space stands for no words.
    return text.append(rest) == " " ? "" : text;
}
// NOLINTEND(misc-no-recursion)

}  // namespace gpu_report
