#include "reporter/scheduler/request/batch_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "reporter/model/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// With quotes and backslashes as in a shell, up to a comment. Nothing if a quote is left open.
std::optional<std::vector<std::string>> words_of(std::string_view line) {
    std::vector<std::string> words;
    char open_quote = 0;
    bool is_in_word = false;
    for (size_t i = 0; i < line.size() && (open_quote != 0 || line[i] != '#'); ++i) {
        const char c = line[i];
        if (open_quote == 0 && (c == ' ' || c == '\t' || c == '\r')) {
            is_in_word = false;
            continue;
        }
        if (!std::exchange(is_in_word, true)) {
            words.emplace_back();
        }
        if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
            open_quote = open_quote == 0 ? c : '\0';
        } else {
            words.back() += c == '\\' && i + 1 < line.size() ? line[++i] : c;
        }
    }
    return open_quote == 0 ? std::optional(std::move(words)) : std::nullopt;
}

struct Word {
    std::string text;
    size_t line = 0;
};

// As getopt does, to which sbatch gives the words of all lines in a row.
class WordReader {
public:
    WordReader(std::span<const Word> words, const std::string& name) : m_words(words), m_name(name) {}

    SbatchOptions read() {
        for (; !m_words.empty(); m_words = m_words.subspan(1)) {
            const std::string& word = m_words.front().text;
            if (word.size() < 2 || !word.starts_with('-') || word == "--") {
                throw refusal(quote(word) + " is no option of sbatch. Write each as --name=value");
            }
            word.starts_with("--") ? read_long(word.substr(2)) : read_short(word.substr(1));
        }
        return std::move(m_options);
    }

private:
    using Argument = SbatchOption::Argument;

    InputError refusal(const std::string& why) const {
        return InputError{fmt::format("{}, line {}: {}", m_name, m_words.front().line, why)};
    }

    void take(const SbatchOption& option, std::optional<std::string> value) {
        if (!value && option.argument == Argument::required) {
            if (m_words.size() < 2) {
                throw refusal(fmt::format("--{} needs a value", option.name));
            }
            m_words = m_words.subspan(1);
            value = m_words.front().text;
        }
        if (!option.is_harmless || option.name == "ignore-pbs") {
            m_options[std::string(option.name)] = value.value_or("");
        }
    }

    void read_long(const std::string& word) {
        const size_t equals = word.find('=');
        const std::string name = word.substr(0, equals);
        const auto value =
            equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1));
        const auto meant = sbatch_options_from(name);
        if (meant.size() > 1) {
            throw refusal(fmt::format("sbatch cannot tell whether {} means --{} or --{}; write it in full",
                                      quote("--" + name), meant[0]->name, meant[1]->name));
        }
        if (meant.empty()) {
            m_options[name] = value.value_or("");
            m_words =
                m_words.subspan(!value && m_words.size() > 1 && !m_words[1].text.starts_with('-') ? 1 : 0);
        } else if (value && meant.front()->argument == Argument::none) {
            throw refusal(fmt::format("--{} takes no value", meant.front()->name));
        } else {
            take(*meant.front(), value);
        }
    }

    void read_short(const std::string& letters) {
        for (size_t i = 0; i < letters.size(); ++i) {
            const SbatchOption* option = find_sbatch_option(letters[i]);
            if (option == nullptr) {
                throw refusal(quote("-" + letters) + " is no option of sbatch. Write each as --name=value");
            }
            if (option->argument != Argument::none) {
                return take(*option,
                            i + 1 < letters.size() ? std::optional(letters.substr(i + 1)) : std::nullopt);
            }
            take(*option, std::nullopt);
        }
    }

    std::span<const Word> m_words;
    const std::string& m_name;
    SbatchOptions m_options;
};

void check_text(std::string_view script, const std::string& name) {
    const char* problem =
        without_byte_order_mark(script) != script
            ? "it begins with a byte-order mark. Remove that with dos2unix"
        : script.find('\0') != std::string_view::npos
            ? "it holds NUL characters, as UTF-16 does. Save it as UTF-8"
        : !script.starts_with("#!") ? "its first line does not begin with #!. Add one such as #!/bin/bash"
        : script.find("\r\n") != std::string_view::npos ? "it has DOS line breaks. Convert them with dos2unix"
        : script.find('\n') == std::string_view::npos && script.find('\r') != std::string_view::npos
            ? "its lines end in carriage returns alone. Convert them with mac2unix"
            : nullptr;
    if (problem != nullptr) {
        throw InputError(fmt::format("sbatch refuses {}, because {}", name, problem));
    }
}

}  // namespace

SbatchOptions read_batch_script(std::string_view script, const std::string& name, Warnings& warnings) {
    constexpr std::string_view k_directive = "#SBATCH";
    constexpr size_t k_most_warnings = 10;
    check_text(script, name);
    std::vector<Word> words;
    std::string other_directive;
    size_t number = 0;
    bool commands_have_begun = false;
    bool is_heterogeneous = false;
    for (const std::string_view whole : split(script, "\n")) {
        const std::string_view line = trim(whole);
        ++number;
        if (whole.starts_with(k_directive) && !commands_have_begun) {
            const auto own = words_of(line.substr(k_directive.size()));
            if (!own) {
                throw InputError(fmt::format("{}, line {}: a quote is not closed; close it", name, number));
            }
            for (const std::string& word : *own) {
                is_heterogeneous =
                    is_heterogeneous || (&word == own->data() && is_among({"hetjob", "packjob"}, word));
                words.insert(words.end(), is_heterogeneous ? 0 : 1, {word, number});
            }
        } else if (equals_ignoring_case(line.substr(0, k_directive.size()), k_directive) &&
                   warnings.size() < k_most_warnings) {
            warnings.push_back(fmt::format("{}, line {}: sbatch ignores this line, because {}", name, number,
                                           commands_have_begun
                                               ? "it comes after a command"
                                               : "it does not begin with #SBATCH in capitals"));
        } else if (whole.starts_with("#PBS ") || whole.starts_with("#BSUB ") ||
                   whole.starts_with("#SLURM ")) {
            other_directive = split_words(whole).front();
        }
        commands_have_begun = commands_have_begun || !(line.empty() || line.starts_with('#'));
    }
    SbatchOptions options = WordReader(words, name).read();
    // Such names are no option's, so they make the verdict unknown.
    if (options.erase("ignore-pbs") == 0 && !other_directive.empty()) {
        options[other_directive];
    }
    if (is_heterogeneous) {
        options["#SBATCH hetjob"];
    }
    return options;
}

}  // namespace gpu_report
