#include "reporter/scheduler/request/batch_script.h"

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
                throw refusal("no_option_of_sbatch"_msg(quote(word)));
            }
            word.starts_with("--") ? read_long(word.substr(2)) : read_short(word.substr(1));
        }
        return std::move(m_options);
    }

private:
    using Argument = SbatchOption::Argument;

    InputError refusal(const Message& why) const {
        return InputError{"at_script_line"_msg(m_name, m_words.front().line, why)};
    }

    void take(const SbatchOption& option, std::optional<std::string> value) {
        if (!value && option.argument == Argument::required) {
            if (m_words.size() < 2) {
                throw refusal("sbatch_option_needs_value"_msg(option.name));
            }
            m_words = m_words.subspan(1);
            value = m_words.front().text;
        }
        if (!option.is_harmless || option.name == "ignore-pbs" || option.name == "output" ||
            option.name == "error") {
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
            throw refusal("sbatch_option_ambiguous"_msg(quote("--" + name), meant[0]->name, meant[1]->name));
        }
        if (meant.empty()) {
            m_options[name] = value.value_or("");
            m_words =
                m_words.subspan(!value && m_words.size() > 1 && !m_words[1].text.starts_with('-') ? 1 : 0);
        } else if (value && meant.front()->argument == Argument::none) {
            throw refusal("sbatch_option_takes_no_value"_msg(meant.front()->name));
        } else {
            take(*meant.front(), value);
        }
    }

    void read_short(const std::string& letters) {
        for (size_t i = 0; i < letters.size(); ++i) {
            const SbatchOption* option = find_sbatch_option(letters[i]);
            if (option == nullptr) {
                throw refusal("no_option_of_sbatch"_msg(quote("-" + letters)));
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
    const Message problem =
        without_byte_order_mark(script) != script       ? "script_has_byte_order_mark"_msg(name)
        : script.find('\0') != std::string_view::npos   ? "script_has_nul"_msg(name)
        : !script.starts_with("#!")                     ? "script_lacks_interpreter"_msg(name)
        : script.find("\r\n") != std::string_view::npos ? "script_has_dos_breaks"_msg(name)
        : script.find('\n') == std::string_view::npos && script.find('\r') != std::string_view::npos
            ? "script_has_mac_breaks"_msg(name)
            : Message();
    if (!problem.empty()) {
        throw InputError(problem);
    }
}

}  // namespace

SbatchOptions read_batch_script(std::string_view script, const std::string& name, Warnings& warnings,
                                bool with_files) {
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
                throw InputError("at_script_line"_msg(name, number, "script_quote_not_closed"_msg));
            }
            for (const std::string& word : *own) {
                is_heterogeneous =
                    is_heterogeneous || (&word == own->data() && is_among({"hetjob", "packjob"}, word));
                words.insert(words.end(), is_heterogeneous ? 0 : 1, {word, number});
            }
        } else if (equals_ignoring_case(line.substr(0, k_directive.size()), k_directive) &&
                   warnings.size() < k_most_warnings) {
            warnings.push_back("at_script_line"_msg(
                name, number, commands_have_begun ? "line_after_command"_msg : "line_not_in_capitals"_msg));
        } else if (whole.starts_with("#PBS ") || whole.starts_with("#BSUB ") ||
                   whole.starts_with("#SLURM ")) {
            other_directive = split_words(whole).front();
        }
        commands_have_begun = commands_have_begun || !(line.empty() || line.starts_with('#'));
    }
    SbatchOptions options = WordReader(words, name).read();
    if (!with_files) {
        options.erase("output");
        options.erase("error");
    }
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
