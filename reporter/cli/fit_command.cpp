#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <thread>

#include "reporter/cli/live.h"
#include "reporter/support/log.h"
#include "reporter/support/words.h"
#include "reporter/views/fit_view.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

constexpr double k_first_pause = 3;
constexpr double k_longest_pause = 60;

std::optional<int64_t> size_argument(const char* flag, const std::optional<std::string>& text) {
    const auto mib = text ? parse_size_mib(*text) : std::nullopt;
    if (text && !mib) {
        throw InputError(
            fmt::format("cannot read {} {}; write a size above 0, such as 200G or 512M", flag, quote(*text)));
    }
    return mib;
}

std::string only_one(const char* flag, const Arguments::List& names) {
    if (names.size() > 1) {
        throw InputError(fmt::format("a job has one {}, so give only one", flag));
    }
    return names.empty() ? "" : names.front();
}

FitRequest fit_request(const Invocation& call) {
    const Arguments& arguments = call.arguments;
    FitRequest request;
    request.filter = node_filter(call);
    request.gpus = arguments.gpus.value_or(1);
    request.nodes = arguments.node_count.value_or(1);
    request.cpus = arguments.cpus;
    request.memory_mib = size_argument("--mem", arguments.memory);
    request.min_vram_mib = size_argument("--min-vram", arguments.min_vram);
    if (arguments.min_vram && is_digit(arguments.min_vram->back()) && request.min_vram_mib < 1024) {
        throw InputError(fmt::format("--min-vram {0} would mean {0} MiB; write {0}G", *arguments.min_vram));
    }
    request.vram_mib_by_type = call.settings.vram_mib_by_type;
    request.account = only_one("--account", arguments.accounts);
    request.qos = only_one("--qos", arguments.qos);
    if (arguments.constraint) {
        request.constraint = Constraint(*arguments.constraint);
    }
    if (arguments.time) {
        const auto in_units = parse_duration(*arguments.time);
        const Seconds time = in_units.value_or(parse_slurm_duration(*arguments.time).value_or(0));
        if (time <= 0 || time > k_max_time) {
            throw InputError("cannot read --time " + quote(*arguments.time) +
                             "; write one such as 30min, 8h, 2d or 1-12:00:00");
        }
        // Slurm counts whole minutes.
        request.time = (time + k_minute - 1) / k_minute * k_minute;
    }
    return request;
}

// The cluster with the most room comes first, in `reports` too.
std::vector<FitReport> find_fits(LiveReports& reports, const FitRequest& request) {
    std::vector<FitReport> fits;
    for (const FreeReport& report : reports.clusters) {
        fits.push_back(find_fit(*report.cluster, request));
    }
    std::ranges::stable_sort(fits, {}, [](const FitReport& fit) {
        return std::tuple(fit.options.empty(), !fit.options.empty() && fit.options.front().needs_boot,
                          -std::ssize(fit.node_names()), fit.earliest.value_or(k_max_time));
    });
    std::ranges::sort(reports.clusters, {}, [&](const FreeReport& report) {
        return std::ranges::find(fits, report.cluster, &FitReport::cluster);
    });
    return fits;
}

// Nothing if the request does not fit yet and `call` is to wait for it.
std::optional<ExitCode> try_once(Invocation& call, const FitRequest& request) {
    call.warnings.clear();
    LiveOptions options;
    options.jobs = JobQuery::planning;
    options.with_limits = true;
    std::vector<FitReport> fits;
    const Look look(call, options, request.min_vram_mib.has_value(), call.warnings,
                    [&](LiveReports& reports) { fits = find_fits(reports, request); });
    const bool any_fits = !fits.front().options.empty();
    const bool has_hope =
        !look.reports.unreachable.empty() || std::ranges::any_of(fits, &FitReport::could_ever_fit);
    if (!any_fits && has_hope && call.arguments.wait) {
        return std::nullopt;
    }
    const ExitCode code =
        call.answer({[&] { return fit_text(look.reports, fits, request, call.style); },
                     [&] { return fit_json(look.reports, fits); }, [&] { return fit_csv(fits); }});
    return any_fits || code != ExitCode::answered ? code : ExitCode::no;
}

}  // namespace

ExitCode run_fit(Invocation& call) {
    const FitRequest request = fit_request(call);
    std::optional<ExitCode> code = try_once(call, request);
    if (!code) {
        log_note("no room yet; waiting, and asking Slurm ever less often, down to once a minute");
    }
    // The pauses vary, so that many waiting users do not all ask at once.
    std::minstd_rand chance(std::random_device{}());
    for (double pause = k_first_pause; !code; pause = std::min(pause * 1.3, k_longest_pause)) {
        std::this_thread::sleep_for(
            std::chrono::duration<double>(pause * std::uniform_real_distribution(0.9, 1.1)(chance)));
        try {
            code = try_once(call, request);
        } catch (const SourceError& error) {
            log_warning(std::string(error.what()) + ". Still waiting");
        }
    }
    return *code;
}

}  // namespace gpu_report
