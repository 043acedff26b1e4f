#pragma once

#include <functional>

#include "reporter/cli/arguments.h"
#include "reporter/views/style.h"
#include "spank/record/json.h"

namespace gpu_report {

// One run of the program.
struct Invocation {
    Arguments arguments;
    Settings settings;
    Style style = Style::of_standard_output();
    Warnings warnings;

    // Only the form that was asked for is made.
    struct Forms {
        std::function<std::string()> text;
        std::function<Json()> json;
        std::function<std::string()> csv;
    };

    // Prints the answer on standard output, and the warnings on standard error.
    ExitCode answer(const Forms& forms) const;

    // From --since, --until and --period. Throws InputError.
    Window window(Time now) const;

    // The names in --node's hostlists. Throws InputError.
    std::vector<std::string> nodes() const;
};

// Throws InputError, naming the flag.
Time time_argument(const char* flag, const std::string& text, Time now);

ExitCode run_map(Invocation& call);
ExitCode run_free(Invocation& call);
ExitCode run_fit(Invocation& call);
ExitCode run_idle(Invocation& call);
ExitCode run_usage(Invocation& call);
ExitCode run_job(Invocation& call);
ExitCode run_who(Invocation& call);
ExitCode run_sync(Invocation& call);
ExitCode run_import(Invocation& call);

}  // namespace gpu_report
