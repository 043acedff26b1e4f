#include "reporter/query/answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "reporter/config/auth_sockets.h"
#include "reporter/model/names.h"
#include "reporter/query/history.h"
#include "reporter/query/sacct_runs.h"
#include "reporter/reports/flags.h"
#include "reporter/util/zone_lookup.h"

namespace gpu_report {
namespace {

PollRequest poll_request(const Options& options, const Settings& settings, const LiveNeeds& needs) {
    PollRequest request{
        options.list("cluster"),
        settings.remotes,
        settings.slurm_timeout,
        {needs, false, settings.state_dir, settings.state_dir_breakers},
        needs.with_telemetry ? std::optional(settings.telemetry) : std::nullopt,
        [wanted = NameSet(needs.telemetry_nodes.empty() ? nodes_in(options) : needs.telemetry_nodes)](
            const Node& node) { return wanted.selects(node.name); },
        options.text("snapshot").value_or(""),
        options.text("test-from-log").value_or(""),
        settings.hosts,
        settings.host_rules};
    if (!settings.sidecar_url.empty() && !settings.hosts.empty()) {
        request.site_sidecar = {
            "local", {}, {}, {}, {}, settings.sidecar_url, {}, {}, auth_sockets_of(settings)};
    }
    request.snapshot_keeps_names = options.has("keep-job-names");
    if (needs.only_slurm) {
        request.hosts.clear();
    }
    return request;
}

// Among several clusters, one that the viewer may not see is like one that does not answer.
PollResults visible_parts(PollResults poll, const LiveNeeds& needs, const AccessPolicy& policy) {
    for (PollResult& polled : poll) {
        try {
            polled.cluster = polled.cluster ? policy.visible_part(polled.cluster) : nullptr;
        } catch (const AccessError& error) {
            if (poll.size() == 1) {
                throw;
            }
            polled = {polled.name, nullptr, message_of(error)};
        }
        if (polled.cluster) {
            policy.check(needs, *polled.cluster);
        }
    }
    return poll;
}

// A peer's history is its own sidecar's to tell.
const RemoteCluster* peer_for(const Options& options, const Settings& settings) {
    const auto names = options.list("cluster");
    for (const RemoteCluster& remote : settings.remotes) {
        if (!remote.url.empty() && names.size() == 1 && equals_ignoring_case(names.front(), remote.name)) {
            return &remote;
        }
    }
    return nullptr;
}

// What is private here is private of a peer too.
template <typename Ask>
auto ask_peer(const RemoteCluster& peer, Options options, const QueryContext& caller, const Ask& ask) {
    SidecarClient sidecar = SidecarClient::of_peer(peer, caller.settings.slurm_timeout);
    if (const Viewer& viewer = caller.policy.viewer(); !viewer.is_self && !viewer.is_admin) {
        sidecar.act_for(viewer.user);
    }
    if (const auto user = caller.policy.required_history_scope().user) {
        options.add(k_only_user, *user);
    }
    return ask(sidecar, std::move(options));
}

Json jobs_json(const std::vector<JobInAnswer>& jobs) {
    Json list = Json::array();
    for (const JobInAnswer& job : jobs) {
        Json item = Json::object();
        item.set("display_id", job.display_id).set("cluster", job.cluster).set("user", job.user);
        item.set("cause", job.cause).set("over", job.is_over).set("id", job.id).set("name", job.name);
        list.add(item.set("node", job.first_node).set("start", job.start).set("end", job.end));
    }
    return list;
}

std::vector<JobInAnswer> jobs_in(const cJSON* envelope) {
    std::vector<JobInAnswer> jobs;
    for (const cJSON* item : items_in(envelope, "jobs")) {
        const auto text = [&](const char* key) { return std::string(text_in(item, key)); };
        jobs.push_back({text("display_id"), text("cluster"), text("user"), text("cause"),
                        flag_in(item, "over"), number_in(item, "id", JobId{UINT32_MAX}).value_or(0),
                        text("name"), text("node"), number_in(item, "start", k_max_time).value_or(0),
                        number_in(item, "end", k_max_time).value_or(0)});
    }
    return jobs;
}

}  // namespace

Answer answer(const Query& query, const QueryContext& caller) {
    const std::string& user = caller.policy.viewer().user;
    if (const RemoteCluster* peer = query.is_live() ? nullptr : peer_for(query.options, caller.settings)) {
        Options options = query.portable_options(user);
        options.remove("cluster");
        return ask_peer(*peer, std::move(options), caller, [&](const SidecarClient& sidecar, Options all) {
            return ask_sidecar(sidecar, std::move(all), caller);
        });
    }
    const bool only_mine = query.options.has("only-mine") || caller.policy.shows_only_mine();
    caller.policy.check_people(*query.report, query.options, only_mine);
    const Time now = current_time();
    const auto poll = [&](const LiveNeeds& needs, Warnings& warnings) {
        return visible_parts(caller.poll(poll_request(query.options, caller.settings, needs), warnings),
                             needs, caller.policy);
    };
    const auto history = [&](const HistoryNeeds& needs, const HistoryReader& reader) {
        return read_history(caller, now, needs, reader);
    };
    ReportContext context{query.options, caller.settings, user,         only_mine,
                          now,           caller.zone,     caller.style, poll,
                          history,       nullptr,         caller.write};
    if (caller.policy.viewer().is_self) {
        context.ask_sacct = [&](const std::vector<JobInfo>& jobs, const std::string& whose) {
            return runs_from_sacct(jobs, whose, query.options.list("cluster"), caller.settings);
        };
    }
    Answer result = query.report->answer(context);
    if (Message note = until_note(query.options, now, caller.zone); !note.empty()) {
        if (format_in(query.options) == Format::text) {
            result.text += caller.style.note(note);
        } else {
            result.notes.push_back(std::move(note));
        }
    }
    return result;
}

Json list_names(const Options& options, const QueryContext& caller, const AccountsLed& accounts_led) {
    if (const RemoteCluster* peer = peer_for(options, caller.settings)) {
        return ask_peer(*peer, {}, caller, [](const SidecarClient& sidecar, const Options& all) {
            return Json(sidecar.get("names", all));
        });
    }
    return names_in_history(options.list("cluster"), caller, accounts_led);
}

Answer ask_sidecar(const SidecarClient& sidecar, Options options, const QueryContext& caller) {
    const Style& style = caller.style;
    if (options.has("timezone") || caller.settings.zone_is_named) {
        options.remove("timezone");
        options.add("timezone", to_portable_text(caller.zone));
    }
    options.add("style", fmt::format("{},{:d},{:d}", style.width, style.colour, style.unicode));
    const JsonTree reply = sidecar.get("answer", options);
    const auto as_of = number_in(reply.get(), "as_of");
    auto bill = parse_bill(text_in(reply.get(), "bill"));
    return {std::string(text_in(reply.get(), "text")),
            stored_messages(reply.get(), "warnings"),
            stored_messages(reply.get(), "notes"),
            flag_in(reply.get(), "no"),
            flag_in(reply.get(), "worth_waiting"),
            as_of > 0 && as_of < k_max_time ? std::optional(static_cast<Time>(as_of.value())) : std::nullopt,
            flag_in(reply.get(), "unknown"),
            bill ? std::make_shared<const Bill>(std::move(*bill)) : nullptr,
            jobs_in(reply.get())};
}

Style take_style(Options& options) {
    constexpr size_t k_widest = 10'000;
    const std::string text = options.text("style").value_or("0,0,0");
    options.remove("style");
    const auto parts = split(text, ",");
    const auto width = parse_number<size_t>(parts.front());
    if (parts.size() < 3 || !width) {
        throw InputError("cannot_read_style"_msg);
    }
    return {parts[1] == "1", parts[2] == "1", std::min(*width, k_widest)};
}

Json envelope_of(const Answer& answer) {
    Json envelope = Json::object();
    envelope.set("text", answer.text);
    store_messages(envelope, "warnings", answer.warnings);
    store_messages(envelope, "notes", answer.notes);
    envelope.set("warning_codes", codes_of(answer.warnings))
        .set("no", answer.is_no)
        .set("worth_waiting", answer.is_worth_waiting)
        .set("as_of", answer.as_of)
        .set("unknown", answer.is_unknown);
    if (answer.bill) {
        envelope.set("bill", stored_bill_json(*answer.bill).print());
    }
    if (!answer.jobs.empty()) {
        envelope.set("jobs", jobs_json(answer.jobs));
    }
    return envelope;
}

}  // namespace gpu_report
