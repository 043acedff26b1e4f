#include "reporter/web/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "reporter/http/metrics_page.h"
#include "reporter/live/cluster_json.h"
#include "reporter/query/answer.h"
#include "reporter/reports/all_reports.h"
#include "reporter/scheduler/access/access.h"
#include "reporter/util/display_text.h"
#include "reporter/util/zone_lookup.h"
#include "reporter/web/pages.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_items = 50'000;

const Flag& flag_named(const std::string& name) {
    // Those with which the command line and other sidecars ask.
    static constexpr Flag k_style{"--style"};
    static constexpr Flag k_narrowing{"--only-user"};
    for (const Flag* own : {&k_style, &k_narrowing}) {
        if (name == own->name()) {
            return *own;
        }
    }
    std::vector<std::string> names;
    for (const QueryFlag& entry : query_flags()) {
        if (!entry.flag.is_local && entry.flag.name() == name) {
            return entry.flag;
        }
        if (!entry.flag.is_local) {
            names.emplace_back(entry.flag.name());
        }
    }
    if (std::ranges::any_of(query_flags(),
                            [&](const QueryFlag& entry) { return entry.flag.name() == name; })) {
        throw InputError("parameter_only_for_command_line"_msg(quote(name)));
    }
    throw InputError(with_suggestion("there_no_parameter"_msg(quote(name)), name, names));
}

// A parameter is a long flag without its dashes.
Options options_of(const HttpRequest& request) {
    Options options;
    for (auto [name, value] : request.query) {
        std::ranges::replace(name, '_', '-');
        if (name == "format" && value != "json" && value != "csv" && value != "html") {
            throw InputError("format_must_be"_msg(quote(value)));
        }
        if (name == "format") {
            options.add(value);
        } else if (name.empty() && value.empty()) {
            continue;
        } else if (flag_named(name).kind == Flag::value) {
            options.add(name, value.find('\0') == std::string::npos
                                  ? value
                                  : throw InputError("parameter_holds_nul"_msg(name)));
        } else if (value.empty() || value == "1" || value == "true" || value == "yes") {
            options.add(name);
        } else if (value != "0" && value != "false" && value != "no") {
            throw InputError("must_be_true_or_false"_msg(name, quote(value)));
        }
    }
    return options;
}

Query query_for(const Report::Route& route, Options options) {
    if (!route.flag.empty() && flag_named(std::string(route.flag)).kind == Flag::on_off) {
        options.add(route.flag);
    } else if (!route.flag.empty() && !options.has(route.flag)) {
        throw InputError("this_route_needs_parameter"_msg(route.flag));
    }
    if (!options.has("csv") && !options.has("html")) {
        options.add("json");
    }
    return Query::read(std::move(options), route.name);
}

// Such as gpu-report-bill-vision-2026-03.csv
std::string file_name_of(std::string_view route, const Options& options, Format format) {
    std::string name = "gpu-report-" + std::string(route);
    for (const char* part : {"cluster", "account", "user", "who", "job", "by", "period", "since"}) {
        if (const auto value = options.text(part); value && value != "all") {
            name += "-" + value->substr(0, 40);
        }
    }
    return name + (options.has("jobs") ? "-jobs" : "") + (format == Format::csv ? ".csv" : ".html");
}

HttpResponse response_in(Format format, std::string body) {
    return format == Format::html
               ? document_of(std::move(body))
               : HttpResponse::of(format == Format::csv ? "text/csv; charset=utf-8" : k_json_type,
                                  std::move(body));
}

HttpResponse with_age(Reply reply) {
    if (reply.as_of) {
        reply.response.headers.emplace_back(
            "X-Data-Age", std::to_string(std::max<Seconds>(std::time(nullptr) - *reply.as_of, 0)));
    }
    return std::move(reply.response);
}

}  // namespace

QueryContext Api::context_for(const Viewer& viewer, const SitePrivacy& privacy) const {
    const bool needs_accounts =
        !viewer.is_admin && AccessPolicy(m_settings, viewer, privacy).history_is_private();
    QueryContext caller{
        m_settings,
        {m_settings, viewer, privacy,
         needs_accounts ? m_poller.accounts_led_by(viewer.user) : std::vector<std::string>{}}};
    caller.poll = [this](const PollRequest& request, Warnings&) { return m_poller.poll(request.clusters); };
    caller.max_items = k_max_items;
    return caller;
}

QueryContext Api::history_context_for(const Viewer& viewer, Options& options) {
    QueryContext caller = context_for(viewer, m_privacy.refreshed());
    if (const auto user = options.text(k_only_user)) {
        caller.policy.narrow_to(*user);
        options.remove(k_only_user);
    }
    return caller;
}

// Viewers who would get the same reply share it.
std::string Api::cache_key(const Query& query, const AccessPolicy& policy) const {
    const auto is_personal = [&](const PollResult& polled) {
        return polled.cluster &&
               (policy.hides_part_of(*polled.cluster) || depends_on_caller(*polled.cluster));
    };
    const bool is_shared = query.report->is_impersonal(query.options) && !query.options.has("only-mine") &&
                           !policy.shows_only_mine() &&
                           std::ranges::none_of(m_poller.poll(query.options.list("cluster")), is_personal);
    std::string key = is_shared ? "" : fmt::format("{} {}", policy.viewer().is_admin, policy.viewer().user);
    const Wording& wording = current_wording();
    key += fmt::format("\n{} {}\n{}", wording.language, wording.is_for_page, query.report->title.english());
    for (const auto& [name, value] : query.options.entries()) {
        key += fmt::format("\n{} {} {}", name, value.size(), value);
    }
    return key;
}

HttpResponse Api::ask(Query query, const Viewer& viewer, const std::optional<Style>& terminal) {
    // Once, so that a reply is filed under the privacy with which it was made.
    const SitePrivacy privacy = m_privacy.latest();
    const auto make = [&]() -> Reply {
        QueryContext caller = query.is_live() && (!query.report->uses_both_sources ||
                                                  query.report->is_impersonal(query.options))
                                  ? context_for(viewer, privacy)
                                  : history_context_for(viewer, query.options);
        const RequestLimiter::Slot slot(query.is_live() ? m_live_limiter : m_history_limiter);
        if (const std::string zone = query.options.text("timezone").value_or(""); !zone.empty()) {
            caller.zone = read_portable_zone(zone);
        }
        caller.style = terminal.value_or(Style{});
        Answer result = answer(query, caller);
        if (terminal) {
            return {HttpResponse::json(envelope_of(result)), result.as_of};
        }
        return {response_in(format_in(query.options), std::move(result.text)), result.as_of};
    };
    if (!query.is_live()) {
        return make().response;
    }
    // Read before the poll, so that no reply is filed under a newer generation than its own.
    const uint64_t generation = m_poller.generation();
    const std::string style =
        terminal ? fmt::format("{} {} {}\n", terminal->width, terminal->colour, terminal->unicode) : "\n";
    return with_age(m_cache.get(generation, style + cache_key(query, {m_settings, viewer, privacy}), make));
}

HttpResponse Api::snapshot(const Viewer& viewer) {
    const auto make = [&]() -> Reply {
        const RequestLimiter::Slot slot(m_live_limiter);
        // Every asker shares this reply, and words it anew.
        const WordingScope plain_english({});
        const PollResults poll = m_poller.poll({});
        const auto own = std::ranges::find_if(
            poll, [](const PollResult& seen) { return seen.cluster && !seen.cluster->is_host; });
        if (own == poll.end()) {
            throw SourceError("has_no_answer_from_slurm"_msg(poll.front().problem));
        }
        const PollResult& polled = *own;
        const AccessPolicy policy(m_settings, viewer, m_privacy.latest());
        policy.check_export(*polled.cluster);
        const Cluster cluster = policy.exported_part(polled.cluster);
        Json reply = Json::object();
        reply.set("protocol", k_snapshot_protocol).set("cluster", cluster_to_json(cluster));
        store_messages(reply, "warnings", polled.warnings);
        store_messages(reply, "telemetry_warnings", polled.telemetry_warnings);
        reply.set("warning_codes", codes_of(polled.warnings));
        return {HttpResponse::json(reply), cluster.time};
    };
    return with_age(m_cache.get(m_poller.generation(),
                                fmt::format("snapshot {} {}", viewer.is_admin, viewer.user), make));
}

HttpResponse Api::names(Options options, const Viewer& viewer) {
    const QueryContext caller = history_context_for(viewer, options);
    const RequestLimiter::Slot slot(m_history_limiter);
    return HttpResponse::json(list_names(options, caller, m_poller.accounts_led_by(viewer.user)));
}

HttpResponse Api::metrics(const Viewer& viewer) {
    const RequestLimiter::Slot slot(m_live_limiter);
    // Taken first, so that the privacy is no older than the totals.
    const auto status = m_sync_service.status();
    return HttpResponse::of(k_metrics_type,
                            metrics_page(m_poller.poll({"all"}), *status, m_recorder.is_failing(), m_requests,
                                         context_for(viewer, m_privacy.latest()).policy));
}

std::vector<Route> Api::routes() {
    std::vector<Route> all;
    const auto add = [&](std::string_view name, std::vector<std::string> formats, auto respond) {
        all.push_back({"GET", fmt::format("/api/v1/{}", name), Route::needs_admission, std::move(formats),
                       [respond](const HttpRequest& request, const Viewer& viewer) {
                           return respond(options_of(request), viewer);
                       }});
    };
    std::set<std::string_view> added;
    for (const Report& report : all_reports()) {
        for (const Report::Route& route : report.routes) {
            if (added.insert(route.name).second) {
                std::vector<std::string> formats{"json", "csv"};
                if (std::ranges::count(report.flags, "html", &Flag::name) > 0) {
                    formats.emplace_back("html");
                }
                add(route.name, std::move(formats), [this, route](Options options, const Viewer& viewer) {
                    const Query query = query_for(route, std::move(options));
                    HttpResponse response = ask(query, viewer, std::nullopt);
                    if (const Format format = format_in(query.options); format != Format::json) {
                        response.name_file(file_name_of(route.name, query.options, format),
                                           format == Format::csv);
                    }
                    return response;
                });
            }
        }
    }
    add("answer", {"text", "json", "csv"}, [this](Options options, const Viewer& viewer) {
        const Style style = take_style(options);
        return ask(Query::read(std::move(options)), viewer, style);
    });
    add("names", {"json"},
        [this](Options options, const Viewer& viewer) { return names(std::move(options), viewer); });
    add("snapshot", {"json"}, [this](const Options&, const Viewer& viewer) { return snapshot(viewer); });
    all.push_back({"GET",
                   "/metrics",
                   Route::needs_admission,
                   {"text"},
                   [this](const HttpRequest&, const Viewer& viewer) { return metrics(viewer); }});
    return all;
}

}  // namespace gpu_report
