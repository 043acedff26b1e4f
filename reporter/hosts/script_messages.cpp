#include "reporter/hosts/script_messages.h"

#include <string>
#include <utility>
#include <vector>

#include "reporter/util/http_client.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_mark_of_ids = "@message ";
constexpr size_t k_longest_told = 1000;
constexpr size_t k_longest_read = 64 << 10;

}  // namespace

Message message_of_ids(std::string_view ids) {
    ids = ids.substr(0, k_longest_read);
    const auto words = split_words(ids);
    std::vector<Message> clauses;
    for (auto word = words.begin(); word != words.end();) {
        const std::string_view id = *word;
        std::vector<std::string> arguments;
        while (++word != words.end() && word->starts_with('=')) {
            arguments.push_back(url_decode(word->substr(1)));
        }
        if (clauses.emplace_back(message_named(id, arguments)).empty()) {
            return verbatim(ids);
        }
    }
    return joined(std::move(clauses), "; ");
}

Message message_in_output(std::string_view output) {
    output = output.substr(0, k_longest_read);
    Message message = verbatim(output);
    if (const size_t mark = output.rfind(k_mark_of_ids); mark != std::string_view::npos) {
        const std::string_view rest = output.substr(mark + k_mark_of_ids.size());
        const std::string_view ids = rest.substr(0, rest.find('\n'));
        message = joined(
            {verbatim(output.substr(0, mark)), message_of_ids(ids), verbatim(rest.substr(ids.size()))}, "");
    }
    const std::string_view told = trim(std::string_view(message.english()).substr(0, k_longest_told));
    return told == message.english() ? message : verbatim(told);
}

}  // namespace gpu_report
