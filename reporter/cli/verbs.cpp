#include "reporter/cli/commands.h"

namespace gpu_report {

std::vector<Flag> with_document_flags(std::vector<Flag> own) {
    own.insert(own.end(), {{"--period"},
                           {"--account"},
                           {"--html"},
                           {"--json"},
                           {"--csv"},
                           {"--strict"},
                           {"--cluster"},
                           {"--sidecar"},
                           {"--state-dir"},
                           {"--config"},
                           {"--timezone"}});
    return own;
}

std::vector<Verb> all_verbs() {
    return {doctor_verb(), sync_verb(),    import_verb(), ledger_verb(),  serve_verb(),
            sample_verb(), enforce_verb(), check_verb(),  servers_verb(), env_verb(),
            queue_verb(),  ui_verb(),      bill_verb(),   summary_verb(), relay_verb()};
}

}  // namespace gpu_report
