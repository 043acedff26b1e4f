#include <algorithm>

#include "reporter/cli/commands.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/terminal.h"
#include "spank/base/file.h"

namespace gpu_report {
namespace {

bool answer_has_begun = false;

}  // namespace

void write_answer(std::string_view text) {
    answer_has_begun = answer_has_begun || !text.empty();
    if (!write_to(Stream::output, text)) {
        throw_errno("write", "the answer");
    }
}

void write_error(const Message& error, bool as_json) {
    log_error(error);
    if (as_json && !answer_has_begun) {
        write_to(Stream::output, error_json(error).print() + "\n");
    }
}

void begin_next_answer() {
    answer_has_begun = false;
}

std::string whole_line(const Message& message) {
    return printable(message.text()) + "\n";
}

ExitCode Invocation::print(const Answer& answer) const {
    write_answer(answer.text);
    std::ranges::for_each(answer.notes, log_note);
    std::ranges::for_each(answer.warnings, log_warning);
    if (answer.is_unknown || (options.has("strict") && !answer.warnings.empty())) {
        return ExitCode::source_failed;
    }
    return answer.is_no ? ExitCode::no : ExitCode::answered;
}

ExitCode Invocation::confirm(const Message& message, Json json) const {
    return print({[&] { return whole_line(message); }, [&] { return std::move(json); }, nullptr});
}

std::string Invocation::action_in(size_t operand, const std::vector<std::string>& actions,
                                  std::string_view verb) const {
    std::string word = operand < operands.size() ? operands[operand] : "";
    if (std::ranges::count(actions, word) == 0) {
        const Message problem = "say_what_to_do"_msg(join(actions, ", "));
        throw InputError(joined(
            {word.empty() ? problem : with_suggestion(problem, word, actions), "see_help_of_verb"_msg(verb)},
            " "));
    }
    return word;
}

void Invocation::allow_only(const std::vector<std::string_view>& flags, const Message& action) const {
    for (const auto& [name, value] : options.entries()) {
        if (std::ranges::count(flags, name) == 0) {
            throw InputError("flag_does_not_go_with"_msg(name, action));
        }
    }
}

ExitCode Invocation::print(const Answer::Forms& forms) const {
    return print(Answer{{}, warnings}.draw(format_in(options), forms));
}

}  // namespace gpu_report
