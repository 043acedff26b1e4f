#include <fmt/format.h>

#include <algorithm>

#include "reporter/cli/commands.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/terminal.h"
#include "spank/base/file.h"

namespace gpu_report {

void write_answer(std::string_view text) {
    if (!write_to(Stream::output, text)) {
        throw_errno("write", "the answer");
    }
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

ExitCode Invocation::confirm(const std::string& text, Json json) const {
    return print({[&] { return printable(text) + "\n"; }, [&] { return std::move(json); }, nullptr});
}

std::string Invocation::action_in(size_t operand, const std::vector<std::string>& actions,
                                  std::string_view verb) const {
    std::string word = operand < operands.size() ? operands[operand] : "";
    if (std::ranges::count(actions, word) == 0) {
        throw InputError(fmt::format("say what to do: {}.{} See gpu-report {} --help", join(actions, ", "),
                                     word.empty() ? "" : suggestion(word, actions), verb));
    }
    return word;
}

void Invocation::allow_only(const std::vector<std::string_view>& flags, const std::string& action) const {
    for (const auto& [name, value] : options.entries()) {
        if (std::ranges::count(flags, name) == 0) {
            throw InputError(fmt::format("--{} does not go with {}", name, action));
        }
    }
}

ExitCode Invocation::print(const Answer::Forms& forms) const {
    return print(Answer{{}, warnings}.draw(format_in(options), forms));
}

}  // namespace gpu_report
