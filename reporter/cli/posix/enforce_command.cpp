#include <algorithm>

#include "reporter/cli/commands.h"
#include "reporter/enforcer/enforcer.h"

namespace gpu_report {

namespace {

ExitCode run_enforce(Invocation& call) {
    Settings& settings = call.settings;
    settings.waste.is_dry_run = settings.waste.is_dry_run || call.options.has("dry-run");
    const std::vector<WasteAction> actions = enforce_round(settings, call.warnings);
    const auto text = [&] {
        std::string lines = actions.empty() ? whole_line("nothing_to_do"_msg) : "";
        std::ranges::for_each(
            actions, [&](const WasteAction& action) { lines += call.style.line(action.describe(settings)); });
        return lines;
    };
    const auto json = [&] {
        Json list = Json::array();
        std::ranges::for_each(actions,
                              [&](const WasteAction& action) { list.add(action.json(settings.zone)); });
        return std::move(Json::object().set("actions", list));
    };
    const ExitCode code = call.print({text, json, nullptr});
    return std::ranges::count(actions, "failed", &WasteAction::outcome) > 0 ? ExitCode::source_failed : code;
}

}  // namespace

Verb enforce_verb() {
    return {"enforce",
            {{"--dry-run", Flag::on_off},
             {"--json"},
             {"--strict"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            0,
            run_enforce};
}

}  // namespace gpu_report
