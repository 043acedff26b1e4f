#include <ctime>

#include "reporter/cli/commands.h"
#include "reporter/support/log.h"

namespace {

using namespace gpu_report;

ExitCode run(Invocation& call) {
    switch (call.arguments.action) {
    case Action::free:
        return run_free(call);
    case Action::map:
        return run_map(call);
    case Action::fit:
        return run_fit(call);
    case Action::idle:
        return run_idle(call);
    case Action::usage:
        return run_usage(call);
    case Action::job:
        return run_job(call);
    case Action::who:
        return run_who(call);
    case Action::sync:
        return run_sync(call);
    case Action::import:
        break;
    }
    return run_import(call);
}

ExitCode run(std::vector<std::string> words) {
    try {
        auto arguments = parse_arguments(std::move(words));
        if (!arguments) {
            return ExitCode::answered;
        }
        Invocation call;
        call.settings = load_settings(arguments->settings);
        call.arguments = std::move(*arguments);
        return run(call);
    } catch (const InputError& error) {
        log_error(error.what());
        return ExitCode::bad_input;
    } catch (const std::exception& error) {
        log_error(error.what());
        return ExitCode::source_failed;
    }
}

}  // namespace

int main(int argc, char** argv) {
    tzset();
    return static_cast<int>(run({argv + 1, argv + argc}));
}
