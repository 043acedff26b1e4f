#include "reporter/cli/arguments.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <map>

#include "reporter/cli/help.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// A flag may come before its verb, so all flags are parsed, and then checked against the verb.
class Parser {
public:
    Parser(const std::vector<Verb>& verbs, std::vector<std::string> words)
        : m_verbs(verbs), m_words(std::move(words)) {
        // CLI11 cannot declare a flag of two letters and one dash.
        const auto dashes = std::ranges::find(m_words, "--");
        std::replace(m_words.begin(), dashes, std::string("-gm"), std::string("--gpu-memory"));
        std::replace(m_words.begin(), dashes, std::string("-gu"), std::string("--gpu-util"));
        m_app.set_help_flag();
        m_app.allow_extras();
        m_app.add_flag("-h,--help", m_help);
        m_app.add_flag("-V,--version", m_version);
        for (const QueryFlag& entry : query_flags()) {
            declare(entry.flag, entry.first_use);
        }
        for (const Verb& verb : verbs) {
            const Message name = verbatim(verb.name);
            for (const Flag& flag : verb.flags) {
                declare(flag, name);
            }
        }
    }

    Arguments parse() {
        std::vector<std::string> words = m_words;
        const auto dashes = std::ranges::find(words, "--");
        const std::vector<std::string> command(dashes == words.end() ? dashes : dashes + 1, words.end());
        words.erase(dashes, words.end());
        Arguments arguments = read(std::move(words));
        if (arguments.text_to_show.empty()) {
            check(arguments, command);
        }
        return arguments;
    }

private:
    struct Declared {
        Flag flag;
        CLI::Option* option = nullptr;
        Message first_use;
    };

    bool may_be_given(const Flag& flag) const {
        return std::ranges::any_of(split(flag.names, ","), [&](std::string_view name) {
            return std::ranges::any_of(m_words, [&](const std::string& word) {
                return name.starts_with("--") ? word.starts_with(name)
                                              : word.starts_with('-') && !word.starts_with("--") &&
                                                    word.find(name[1]) != std::string::npos;
            });
        });
    }

    // Telling CLI11 of every flag would take a tenth of a query's time.
    void declare(const Flag& flag, const Message& use) {
        if (const auto [entry, is_new] = m_flags.try_emplace(flag.name()); is_new) {
            const std::string names(flag.names);
            entry->second = {flag,
                             !may_be_given(flag) ? nullptr
                             : flag.kind == Flag::on_off
                                 ? m_app.add_flag(names)->disable_flag_override()
                                 : m_app.add_option(names)->type_size(1)->expected(1)->take_all(),
                             use};
        }
    }

    Arguments read(std::vector<std::string> words) {
        std::ranges::reverse(words);
        try {
            m_app.parse(words);
        } catch (const CLI::ParseError& error) {
            throw InputError("cannot_read_arguments"_msg(message_of(error)));
        }
        Arguments arguments;
        for (const auto& [name, declared] : m_flags) {
            for (const std::string& value :
                 declared.option != nullptr ? declared.option->results() : CLI::results_t{}) {
                arguments.options.add(name, declared.flag.kind == Flag::value ? value : "");
            }
        }
        std::vector<std::string>& rest = arguments.operands = m_app.remaining();
        std::string topic;
        if (!rest.empty() && rest.front() == "help") {
            m_help = true;
            rest.erase(rest.begin());
            topic = rest.empty() ? "" : rest.front();
        }
        if (const auto verb = std::ranges::find(m_verbs, rest.empty() ? "" : rest.front(), &Verb::name);
            verb != m_verbs.end()) {
            if (verb->run == nullptr) {
                throw InputError("not_in_windows_program"_msg(verb->name));
            }
            arguments.verb = &*verb;
            topic = verb->name;
            rest.erase(rest.begin());
        }
        if (m_version) {
            arguments.text_to_show = "gpu-report " GPU_REPORT_VERSION "\n";
        } else if (m_help) {
            arguments.text_to_show = help_on(topic, m_verbs);
        }
        return arguments;
    }

    void check(Arguments& arguments, const std::vector<std::string>& command) const {
        const Verb* verb = arguments.verb;
        std::vector<std::string>& operands = arguments.operands;
        std::erase_if(operands, [&](const std::string& word) {
            const bool is_job =
                verb == nullptr && !word.empty() && (is_digit(word.front()) || word == "last");
            if (is_job) {
                arguments.options.add("job", word);
            }
            return is_job;
        });
        for (const std::string& word : operands) {
            if (verb == nullptr || (word.starts_with('-') && word != "-")) {
                throw unknown(word);
            }
        }
        operands.insert(operands.end(), command.begin(), command.end());
        if (const size_t most = verb != nullptr ? verb->max_operands : 0; operands.size() > most) {
            throw InputError(verb != nullptr ? "word_too_many_for_verb"_msg(quote(operands[most]), verb->name)
                                             : "word_too_many"_msg(quote(operands[most])));
        }
        for (const auto& [name, value] : arguments.options.entries()) {
            const bool is_taken = verb != nullptr
                                      ? std::ranges::count(verb->flags, name, &Flag::name) > 0
                                      : std::ranges::count(query_flags(), name, [](const QueryFlag& entry) {
                                            return entry.flag.name();
                                        }) > 0;
            if (!is_taken) {
                throw InputError(
                    "flag_is_for_another"_msg(name, m_flags.at(name).first_use,
                                              verb != nullptr ? verbatim(verb->name) : "a_question"_msg));
            }
        }
    }

    InputError unknown(const std::string& word) const {
        if (m_flags.contains(word)) {
            return InputError{"flag_and_no_command"_msg(word)};
        }
        std::vector<std::string> choices;
        for (const Verb& verb : m_verbs) {
            choices.emplace_back(verb.name);
        }
        for (const auto& [name, declared] : m_flags) {
            choices.push_back("--" + std::string(name));
        }
        const Message problem =
            word.starts_with('-') ? "no_such_flag"_msg(quote(word)) : "no_such_command"_msg(quote(word));
        return InputError{
            joined({with_suggestion(problem, word.substr(0, word.find('=')), choices), "see_help"_msg}, " ")};
    }

    const std::vector<Verb>& m_verbs;
    std::vector<std::string> m_words;
    CLI::App m_app;
    std::map<std::string_view, Declared> m_flags;
    bool m_help = false;
    bool m_version = false;
};

}  // namespace

Arguments parse_arguments(std::vector<std::string> words, const std::vector<Verb>& verbs) {
    return Parser(verbs, std::move(words)).parse();
}

bool asks_for_json(const std::vector<std::string>& words) {
    return std::any_of(words.begin(), std::ranges::find(words, "--"), [](const std::string& word) {
        return word == "--json" || word.starts_with("--json=");
    });
}

}  // namespace gpu_report
