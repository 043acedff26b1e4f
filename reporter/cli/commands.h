#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/query/answer.h"

namespace gpu_report {

// One run of the program.
struct Invocation {
    Options options;
    std::vector<std::string> operands;  // the words after the verb that are not flags
    Settings settings;
    Style style = Style::of_standard_output();
    Warnings warnings;

    // Prints the answer on standard output, and all else on standard error.
    ExitCode print(const Answer& answer) const;
    ExitCode print(const Answer::Forms& forms) const;
    // For a command that changes something. `json` has what a program needs to know of it.
    ExitCode confirm(const Message& message, Json json = Json::object()) const;

    // For verbs with several actions. Both throw InputError.
    std::string action_in(size_t operand, const std::vector<std::string>& actions,
                          std::string_view verb) const;
    void allow_only(const std::vector<std::string_view>& flags, const Message& action) const;
};

// To standard output. Throws std::system_error.
void write_answer(std::string_view text);
// Logs it. With `as_json` it also stands on standard output in place of the answer, unless that has begun.
void write_error(const Message& error, bool as_json);
// For a run that gives one answer after another.
void begin_next_answer();

// Printable, and not broken however narrow the terminal is.
std::string whole_line(const Message& message);

struct Verb {
    std::string_view name;    // its help is help/NAME.txt
    std::vector<Flag> flags;  // one that a question takes too needs only its long name
    size_t max_operands = 0;
    ExitCode (*run)(Invocation& call) = nullptr;  // null if this platform leaves it out
};

// Its own flags, and those of any verb that prints a document.
std::vector<Flag> with_document_flags(std::vector<Flag> own);

Verb bill_verb();
Verb summary_verb();
Verb sync_verb();
Verb import_verb();
Verb ledger_verb();
Verb serve_verb();
Verb relay_verb();
Verb sample_verb();
Verb enforce_verb();
Verb check_verb();
Verb doctor_verb();
Verb servers_verb();
Verb env_verb();
Verb queue_verb();
Verb ui_verb();
std::vector<Verb> all_verbs();

// With no verb, the flags put a question.
ExitCode run_query(Invocation& call);
// Of the site's sidecar if there is one, and else of this machine. The whole answer is returned.
Answer ask_question(const Options& options, const Invocation& call);

}  // namespace gpu_report
