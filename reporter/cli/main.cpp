#include "reporter/cli/arguments.h"
#include "reporter/util/log.h"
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
    private_setting() = call.settings.keep_private;
    return arguments.verb != nullptr ? arguments.verb->run(call) : run_query(call);
}

int exit_code_of_run(std::vector<std::string> words) {
    try {
        return is_run_as_askpass() ? answer_askpass(words.empty() ? "" : words[0])
                                   : static_cast<int>(run(std::move(words)));
    } catch (const InputError& error) {
        log_error(error.what());
        return static_cast<int>(ExitCode::bad_input);
    } catch (const std::bad_alloc&) {
        log_error(
            "out of memory. Raise the limit (ulimit -v, or the job's --mem), or ask for less at a time");
        return static_cast<int>(ExitCode::source_failed);
    } catch (const std::exception& error) {
        log_error(error.what());
        return static_cast<int>(ExitCode::source_failed);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words = begin_process(argc, argv);
    const bool is_double_click = words.empty() && was_started_from_desktop();
    const int code = exit_code_of_run(is_double_click ? std::vector<std::string>{"ui"} : words);
    if (is_double_click) {
        read_line("Press Enter to close this window.", false);
    }
    // A thread left behind on a hung mount or name server may wake, so no exit handler may free what it uses.
    // All output is unbuffered.
    exit_now(code);
}
