#include "reporter/cli/arguments.h"
#include "reporter/util/process.h"
#include "reporter/util/ssh.h"
#include "reporter/util/terminal.h"
#include "spank/record/directory_privacy.h"

namespace {

using namespace gpu_report;

ExitCode run(std::vector<std::string> words) {
    const std::vector<Verb> verbs = all_verbs();
    Arguments arguments = parse_arguments(std::move(words), verbs);
    Invocation call;
    if (!arguments.text_to_show.empty()) {
        Answer answer;
        answer.text = std::move(arguments.text_to_show);
        return call.print(answer);
    }
    call.options = std::move(arguments.options);
    call.operands = std::move(arguments.operands);
    const auto text = [&](const char* flag) { return call.options.text(flag).value_or(""); };
    // `check --init` writes the config.
    call.settings = load_settings({call.options.has("init") ? "" : text("config"), text("state-dir"),
                                   text("timezone"), call.options.text("sidecar"), text("servers")});
    use_languages(call.settings);
    private_setting() = call.settings.keep_private;
    return arguments.verb != nullptr ? arguments.verb->run(call) : run_query(call);
}

int exit_code_of_run(const std::vector<std::string>& words) {
    const auto fail = [&](const Message& error, ExitCode code) {
        write_error(error, asks_for_json(words));
        return static_cast<int>(code);
    };
    try {
        return is_run_as_askpass() ? answer_askpass(words.empty() ? "" : words[0])
                                   : static_cast<int>(run(words));
    } catch (const InputError& error) {
        return fail(error.message(), ExitCode::bad_input);
    } catch (const std::bad_alloc&) {
        return fail("program_out_of_memory"_msg, ExitCode::source_failed);
    } catch (const std::exception& error) {
        return fail(message_of(error), ExitCode::source_failed);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words = begin_process(argc, argv);
    const bool is_double_click = words.empty() && was_started_from_desktop();
    const int code = exit_code_of_run(is_double_click ? std::vector<std::string>{"ui"} : words);
    if (is_double_click) {
        read_line("press_enter_to_close"_msg, false);
    }
    // A thread left behind on a hung mount or name server may wake, so no exit handler may free what it uses.
    // All output is unbuffered.
    exit_now(code);
}
