#include "reporter/reports/fit/question.h"

#include "reporter/config/values.h"
#include "reporter/model/names.h"
#include "reporter/reports/fit/sbatch_line.h"
#include "reporter/reports/live_query.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

std::optional<int64_t> size_in(const Options& options, const char* flag) {
    const auto text = options.text(flag);
    const auto mib = text ? parse_size_mib(*text) : std::nullopt;
    if (text && !mib) {
        throw InputError("cannot_read_write_size_above"_msg(flag, quote(*text)));
    }
    return mib;
}

// We also take 1.5G and 8h, which sbatch does not.
void add_sizes_and_times(const Options& options, SbatchOptions& given) {
    for (const char* flag : {"mem", "mem-per-gpu", "mem-per-cpu", "tmp"}) {
        if (const auto text = options.text(flag)) {
            given[flag] = parse_memory_mib(*text) == 0 ? "0" : slurm_size(size_in(options, flag).value());
        }
    }
    for (const char* flag : {"time", "time-min"}) {
        if (const auto text = options.text(flag)) {
            const auto time = parse_time_limit(*text);
            if (!time) {
                throw InputError("cannot_read_time_write_one"_msg(quote(*text), flag));
            }
            given[flag] = time < k_no_real_limit ? slurm_duration(*time) : "UNLIMITED";
        }
    }
}

// Our --gpus and --cpus are for one node.
void add_own_flags(const Options& options, FitQuestion& question) {
    SbatchOptions& given = question.given;
    const auto has = [&](const char* name) {
        return given.contains(name) || question.of_script.contains(name);
    };
    const auto count = [&](const char* name) {
        return std::max<int64_t>(parse_number<int64_t>(question.all()[name]).value_or(1), 1);
    };
    options.refuse_both("gpus", "total-gpus");
    if (const auto gpus = options.has("gpus") ? options.text("gpus") : options.text("total-gpus")) {
        if (!(parse_number<int64_t>(split(*gpus, ":").back()) > 0) || gpus->find(',') != std::string::npos) {
            throw InputError("needs_number_above_0_perhaps"_msg("gpus", quote(*gpus)));
        }
        const bool is_total = !options.has("gpus") || has("gpus") || options.has("nodes") ||
                              options.has("gres") || options.has("gpus-per-node") || has("gpus-per-task") ||
                              has("ntasks-per-gpu");
        const char* name = is_total ? "gpus" : has("gpus-per-node") ? "gpus-per-node" : "gres";
        given[name] = (std::string_view(name) == "gres" ? "gpu:" : "") + *gpus;
        question.may_be_spread = !is_total && question.script.empty();
    }
    options.refuse_both("cpus", "cpus-per-task");
    options.refuse_both("cpus", "cpus-per-gpu");
    if (const auto cpus = options.positive<int64_t>("cpus")) {
        const int64_t tasks =
            has("ntasks-per-node") ? count("ntasks-per-node") : divide_up(count("ntasks"), count("nodes"));
        given["cpus-per-task"] = *cpus % tasks == 0 ? std::to_string(*cpus / tasks)
                                                    : throw InputError("cpus_uneven_among_tasks"_msg);
    }
    if (question.script.empty() && !has("gres") && !has("gpus") && !has("gpus-per-node") &&
        !has("gpus-per-task") && !has("ntasks-per-gpu")) {
        given["gres"] = "gpu:1";
    }
}

void add_filters(const Options& options, const Settings& settings, JobRequest& request) {
    const NodeFilter filter = node_filter(options);
    request.filter.nodes = filter.nodes;
    if (!request.gpu_type.empty() && !is_selected(filter.types, request.gpu_type)) {
        throw InputError("and_type_name_different_types"_msg);
    }
    request.filter.types = request.gpu_type.empty() ? filter.types : std::vector{request.gpu_type};
    request.min_vram_mib = size_in(options, "min-vram");
    if (const auto vram = options.text("min-vram");
        vram && is_digit(vram->back()) && request.min_vram_mib < 1024) {
        throw InputError("min_vram_would_mean_mib"_msg(*vram));
    }
    request.vram_mib_by_type = settings.vram_mib_by_type;
}

}  // namespace

SbatchOptions FitQuestion::all() const {
    SbatchOptions options = given;
    options.insert(of_script.begin(), of_script.end());
    return options;
}

FitQuestion FitQuestion::with(SbatchOptions flags) const {
    FitQuestion other{script, of_script, std::move(flags), {}};
    other.request = read_job_request(other.all());
    other.request.filter.nodes = request.filter.nodes;
    other.request.filter.types =
        other.request.gpu_type.empty() ? request.filter.types : std::vector{other.request.gpu_type};
    other.request.min_vram_mib = request.min_vram_mib;
    other.request.vram_mib_by_type = request.vram_mib_by_type;
    return other;
}

const std::vector<Flag>& fit_flags() {
    static const std::vector<Flag> flags{{"--gpus"},
                                         {"--gres"},
                                         {"-G,--total-gpus"},
                                         {"--gpus-per-node"},
                                         {"--gpus-per-task"},
                                         {"--cpus"},
                                         {"-c,--cpus-per-task"},
                                         {"--cpus-per-gpu"},
                                         {"-N,--nodes"},
                                         {"-n,--ntasks"},
                                         {"--ntasks-per-node"},
                                         {"--ntasks-per-gpu"},
                                         {"--ntasks-per-core"},
                                         {"--mincpus"},
                                         {"--hint"},
                                         {"--threads-per-core"},
                                         {"--mem"},
                                         {"--mem-per-gpu"},
                                         {"--mem-per-cpu"},
                                         {"--tmp"},
                                         {"--time"},
                                         {"--time-min"},
                                         {"--array"},
                                         {"-C,--constraint"},
                                         {"--nodelist"},
                                         {"-x,--exclude"},
                                         {"--exclusive", Flag::on_off},
                                         {"--use-min-nodes", Flag::on_off},
                                         {"--reservation"},
                                         {"--min-vram"},
                                         {"--fit"},
                                         {"--script-option"},
                                         {"--script-warning"},
                                         {"--sbatch-answer"},
                                         {"--wait", Flag::on_off, true}};
    return flags;
}

std::optional<Seconds> parse_time_limit(std::string_view text) {
    const auto time = is_among({"unlimited", "infinite"}, text) ? 0
                      : parse_duration(text)                    ? parse_duration(text)
                                                                : parse_slurm_duration(text);
    return time == 0                        ? k_no_real_limit
           : time > 0 && time <= k_max_time ? std::optional(divide_up(time.value(), k_minute) * k_minute)
                                            : std::nullopt;
}

FitQuestion read_fit_question(const Options& options, const Settings& settings) {
    FitQuestion question{options.text("fit").value_or(""), {}, {}, {}};
    for (const auto& [name, value] : options.entries()) {
        if (const size_t equals = value.find('='); name == k_script_option) {
            question.of_script[value.substr(0, equals)] =
                equals == std::string::npos ? "" : value.substr(equals + 1);
        }
    }
    for (const Flag& flag : fit_flags()) {
        if (const SbatchOption* own = find_sbatch_option(flag.name());
            own != nullptr && !own->is_harmless && own->name != "gpus" && options.has(flag.name())) {
            question.given[std::string(flag.name())] = flag.name() == "exclude"
                                                           ? join(options.list("exclude"), ",")
                                                           : options.text(flag.name()).value();
        }
    }
    if (const auto partitions = options.list("partition"); !partitions.empty()) {
        question.given["partition"] = join(partitions, ",");
    }
    for (const char* flag : {"account", "qos"}) {
        if (options.has(flag)) {
            question.given[flag] = name_for_job_in(options, flag);
        }
    }
    add_sizes_and_times(options, question.given);
    add_own_flags(options, question);
    if (const auto types = options.list("type"); !question.script.empty() && types.size() == 1 &&
                                                 types.front() != k_untyped &&
                                                 read_job_request(question.all()).gpu_type.empty()) {
        add_type(question.all(), "", types.front(), question.given);
    }
    question.request = read_job_request(question.all());
    add_filters(options, settings, question.request);
    return question;
}

}  // namespace gpu_report
