#include "reporter/cli/arguments.h"

#include <fmt/core.h>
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
            for (const Flag& flag : verb.flags) {
                declare(flag, verb.name);
            }
        }
    }

    Arguments parse() {
        std::vector<std::string> words = m_words;
        const auto dashes = std::ranges::find(words, "--");
        const std::vector<std::string> verbatim(dashes == words.end() ? dashes : dashes + 1, words.end());
        words.erase(dashes, words.end());
        Arguments arguments = read(std::move(words));
        if (arguments.text_to_show.empty()) {
            check(arguments, verbatim);
        }
        return arguments;
    }

private:
    struct Declared {
        Flag flag;
        CLI::Option* option = nullptr;
        std::string_view first_use;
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
    void declare(const Flag& flag, std::string_view use) {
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
            throw InputError(std::string(error.what()) + "; see gpu-report --help");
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
                throw InputError(
                    fmt::format("{} belongs on a cluster's own hosts, so the Windows program leaves it out. "
                                "Run it there, with the program for Linux",
                                verb->name));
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

    void check(Arguments& arguments, const std::vector<std::string>& verbatim) const {
        const Verb* verb = arguments.verb;
        std::vector<std::string>& operands = arguments.operands;
        std::erase_if(operands, [&](const std::string& word) {
            const bool is_job = verb == nullptr && !word.empty() && is_digit(word.front());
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
        operands.insert(operands.end(), verbatim.begin(), verbatim.end());
        if (const size_t most = verb != nullptr ? verb->max_operands : 0; operands.size() > most) {
            throw InputError(fmt::format("{} is one word too many; see gpu-report {}--help",
                                         quote(operands[most]),
                                         verb != nullptr ? std::string(verb->name) + " " : ""));
        }
        for (const auto& [name, value] : arguments.options.entries()) {
            const bool is_taken = verb != nullptr
                                      ? std::ranges::count(verb->flags, name, &Flag::name) > 0
                                      : std::ranges::count(query_flags(), name, [](const QueryFlag& entry) {
                                            return entry.flag.name();
                                        }) > 0;
            if (!is_taken) {
                throw InputError(fmt::format("--{} is for {}, and does not go with {}", name,
                                             m_flags.at(name).first_use,
                                             verb != nullptr ? verb->name : "a question"));
            }
        }
    }

    InputError unknown(const std::string& word) const {
        if (m_flags.contains(word)) {
            return InputError{fmt::format("{0} is a flag and no command, so write gpu-report --{0}", word)};
        }
        std::vector<std::string> choices;
        for (const Verb& verb : m_verbs) {
            choices.emplace_back(verb.name);
        }
        for (const auto& [name, declared] : m_flags) {
            choices.push_back("--" + std::string(name));
        }
        const std::string hint = suggestion(word.substr(0, word.find('=')), choices);
        return InputError{fmt::format("there is no {} {}.{} See gpu-report --help",
                                      word.starts_with('-') ? "flag" : "command", quote(word), hint)};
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

}  // namespace gpu_report
