#include "reporter/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "reporter/cli/help.h"
#include "reporter/support/words.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

using Actions = std::vector<Action>;

std::string_view name_of(Action action) {
    constexpr std::array<std::string_view, 9> k_names = {
        "the map", "--free", "a fit request", "--idle", "a usage report", "--job", "--who", "sync", "import"};
    return k_names.at(static_cast<size_t>(action));
}

// Of "-M,--cluster,--clusters".
std::string long_name(const std::string& names) {
    const std::string rest = names.substr(names.find("--"));
    return rest.substr(0, rest.find(','));
}

// Declares each flag with the actions that it is for, so that no flag is ever silently ignored.
class Parser {
public:
    explicit Parser(Arguments& arguments) : m_arguments(arguments) {
        m_app.set_help_flag();
        m_app.allow_extras();
        m_app.add_flag("-h,--help", m_help);
        m_app.add_flag("-V,--version", m_version);
        declare_common();
        declare_live();
        declare_usage();
        declare_actions();
    }

    bool parse(std::vector<std::string> words) {
        const std::map<std::string, Action> verbs{{"sync", Action::sync}, {"import", Action::import}};
        // CLI11 cannot declare a flag of two letters and one dash.
        std::ranges::replace(words, "-gm", "--gpu-memory");
        std::ranges::replace(words, "-gu", "--gpu-util");
        std::ranges::reverse(words);
        try {
            m_app.parse(words);
        } catch (const CLI::ParseError& error) {
            throw InputError(std::string(error.what()) + "; see gpu-report --help");
        }
        std::vector<std::string> rest = m_app.remaining();
        const auto verb = rest.empty() ? verbs.end() : verbs.find(rest.front());
        if (verb != verbs.end()) {
            rest.erase(rest.begin());
        }
        if (m_help || m_version || rest == std::vector<std::string>{"help"}) {
            fmt::print("{}", m_version ? "gpu-report " GPU_REPORT_VERSION "\n"
                                       : help_text(verb == verbs.end() ? "" : verb->first));
            return false;
        }
        m_arguments.action = verb != verbs.end() ? verb->second : question();
        if (m_arguments.action == Action::import && !rest.empty() &&
            (rest.front() == "-" || !rest.front().starts_with('-'))) {
            m_arguments.file = rest.front();
            rest.erase(rest.begin());
        }
        if (!rest.empty()) {
            throw unknown(rest.front());
        }
        check_flags();
        return true;
    }

private:
    void add(CLI::Option* option, const Actions& actions) { m_actions_of.emplace_back(option, actions); }

    void flag(const std::string& names, bool& target, const Actions& actions) {
        add(m_app.add_flag(names, target), actions);
    }

    template <typename Target>
    void text(const std::string& names, Target& target, const Actions& actions) {
        add(m_app.add_option_function<std::string>(names,
                                                   [&target](const std::string& value) { target = value; }),
            actions);
    }

    // Takes commas, and may be repeated.
    void list(const std::string& names, Arguments::List& target, const Actions& actions) {
        const auto take = [&target, names](const std::string& value) {
            const auto items = split_list(value);
            if (items.empty()) {
                throw InputError(long_name(names) + " needs a value, and got an empty one");
            }
            target.insert(target.end(), items.begin(), items.end());
        };
        add(m_app.add_option(names)->type_size(1)->expected(1)->take_all()->each(take), actions);
    }

    template <typename Number>
    void positive(const std::string& name, std::optional<Number>& target, const Actions& actions) {
        const auto take = [&target, name](const std::string& value) {
            target = parse_number<Number>(value);
            if (!target || !(*target > 0 && *target < 1'000'000'000)) {
                throw InputError(
                    fmt::format("{} needs a number above 0, not {}", long_name(name), quote(value)));
            }
        };
        add(m_app.add_option_function<std::string>(name, take), actions);
    }

    void declare_common() {
        Arguments& a = m_arguments;
        const Actions live{Action::map, Action::free, Action::fit, Action::idle};
        const auto live_and = [&](Actions more) {
            more.insert(more.begin(), live.begin(), live.end());
            return more;
        };
        const Actions all = live_and({Action::usage, Action::job, Action::who, Action::sync, Action::import});
        flag("--json", m_json, all);
        flag("--csv", m_csv, live_and({Action::usage, Action::job, Action::who}));
        flag("--strict", a.strict, all);
        text("--config", a.settings.config, all);
        text("--state-dir", a.settings.state_dir, all);
        text("--timezone", a.settings.timezone, all);
        list("-M,--cluster,--clusters", a.clusters,
             live_and({Action::usage, Action::job, Action::who, Action::import}));
        list("--type", a.types, live_and({Action::usage}));
        list("-p,--partition", a.partitions, live_and({Action::usage}));
        list("-w,--node", a.nodes, live_and({Action::usage}));
        text("--snapshot", a.snapshot, live);
        text("-t,--test-from-log", a.replay, live);
    }

    void declare_live() {
        Arguments& a = m_arguments;
        flag("-i,--index", a.index, {Action::map});
        flag("--gpu-memory", a.gpu_memory, {Action::map});
        flag("--gpu-util", a.gpu_util, {Action::map});
        flag("-f,--full", a.full, {Action::map});
        flag("-m,--only-mine", a.only_mine, {Action::map, Action::free, Action::fit, Action::idle});
        positive("-l,--loop", a.loop, {Action::map});
        flag("--free", m_free, {Action::free, Action::fit});
        flag("--idle", m_idle, {Action::idle});
        positive("--gpus", a.gpus, {Action::fit});
        positive("--cpus", a.cpus, {Action::fit});
        positive("--nodes", a.node_count, {Action::fit});
        text("--mem", a.memory, {Action::fit});
        text("--time", a.time, {Action::fit});
        text("-C,--constraint", a.constraint, {Action::fit});
        text("--min-vram", a.min_vram, {Action::fit});
        flag("--wait", a.wait, {Action::fit});
    }

    void declare_usage() {
        Arguments& a = m_arguments;
        list("-u,--user", a.users, {Action::usage, Action::who});
        flag("--me", a.me, {Action::usage, Action::who});
        list("--group", a.groups, {Action::usage});
        list("-A,--account", a.accounts, {Action::usage, Action::fit});
        list("-q,--qos", a.qos, {Action::usage, Action::fit});
        list("--state", a.states, {Action::usage});
        flag("--all-jobs", a.all_jobs, {Action::usage});
        text("-S,--since", a.since, {Action::usage, Action::who, Action::sync, Action::import});
        text("-E,--until", a.until, {Action::usage, Action::who, Action::import});
        text("--period", a.period, {Action::usage, Action::who, Action::import});
        list("--by", a.by, {Action::usage});
        positive("--top", a.top, {Action::usage});
        flag("--peak", a.peak, {Action::usage});
        flag("--jobs", a.jobs, {Action::usage});
        list("-j,--job", a.job_ids, {Action::job});
        text("--who", a.who, {Action::who});
        text("--at", a.at, {Action::who});
    }

    void declare_actions() {
        Arguments& a = m_arguments;
        flag("--index-only", a.index_only, {Action::sync});
        list("--columns", a.columns, {Action::import});
        text("--delimiter", a.delimiter, {Action::import});
        positive("--shards-per-gpu", a.shards_per_gpu, {Action::import});
    }

    bool all_flags_fit(Action action) const {
        return std::ranges::all_of(m_actions_of, [&](const auto& entry) {
            return entry.first->count() == 0 || std::ranges::count(entry.second, action) > 0;
        });
    }

    // Whether a flag was given that only this action takes.
    bool is_only_for(Action action) const {
        return std::ranges::any_of(m_actions_of, [&](const auto& entry) {
            return entry.first->count() > 0 && entry.second == Actions{action};
        });
    }

    Action question() const {
        if (!m_arguments.job_ids.empty() || m_app.count("--who") > 0) {
            return m_arguments.job_ids.empty() ? Action::who : Action::job;
        }
        if (m_free) {
            return is_only_for(Action::fit) || !m_arguments.accounts.empty() || !m_arguments.qos.empty()
                       ? Action::fit
                       : Action::free;
        }
        if (m_idle || is_only_for(Action::fit)) {
            return m_idle ? Action::idle : Action::fit;
        }
        return all_flags_fit(Action::map) || is_only_for(Action::map) ? Action::map : Action::usage;
    }

    InputError unknown(const std::string& word) const {
        std::vector<std::string> choices{"sync", "import"};
        for (const auto& [option, actions] : m_actions_of) {
            choices.push_back("--" + option->get_lnames().front());
        }
        const std::string hint = suggestion(word.substr(0, word.find('=')), choices);
        return InputError{fmt::format("there is no {} {}.{} See gpu-report --help",
                                      word.starts_with('-') ? "flag" : "command", quote(word), hint)};
    }

    void check_flags() {
        for (const auto& [option, actions] : m_actions_of) {
            if (option->count() > 0 && std::ranges::count(actions, m_arguments.action) == 0) {
                throw InputError(fmt::format("--{} is for {}, and does not go with {}",
                                             option->get_lnames().front(), name_of(actions.front()),
                                             name_of(m_arguments.action)));
            }
        }
        for (const auto& [one, other] : {std::pair("--json", "--csv"),
                                         {"--period", "--since"},
                                         {"--period", "--until"},
                                         {"--at", "--since"},
                                         {"--at", "--until"},
                                         {"--at", "--period"},
                                         {"--index-only", "--since"},
                                         {"--snapshot", "--test-from-log"},
                                         {"--wait", "--test-from-log"}}) {
            if (m_app.count(one) > 0 && m_app.count(other) > 0) {
                throw InputError(fmt::format("give {} or {}, not both", one, other));
            }
        }
        m_arguments.format = m_json ? Format::json : m_csv ? Format::csv : Format::text;
    }

    Arguments& m_arguments;
    CLI::App m_app;
    std::vector<std::pair<CLI::Option*, Actions>> m_actions_of;
    bool m_help = false;
    bool m_version = false;
    bool m_free = false;
    bool m_idle = false;
    bool m_json = false;
    bool m_csv = false;
};

}  // namespace

std::optional<Arguments> parse_arguments(std::vector<std::string> words) {
    Arguments arguments;
    return Parser(arguments).parse(std::move(words)) ? std::optional(arguments) : std::nullopt;
}

}  // namespace gpu_report
