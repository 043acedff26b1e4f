#include "reporter/cli/ledger_commands.h"
#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/scontrol.h"

namespace gpu_report {
namespace {

// Asked afresh, because the admin has just changed it.
SlurmPrivacy ask_slurm_for_privacy(const Settings& settings) {
    LocalSlurm slurm(settings.slurm_timeout);
    try {
        const SlurmConfig config = parse_config(slurm.ask({config_request()}).front());
        return {static_cast<const PrivateData&>(config),
                config.has_database ? read_database_privacy(slurm) : PrivateData{}};
    } catch (const SourceError& error) {
        throw SourceError(std::string("it is not known what Slurm keeps private: ") + error.what() +
                          ". To open the directory all the same, set private = no in the config");
    }
}

}  // namespace

ExitCode run_ledger_open(Invocation& call) {
    const Settings& settings = call.settings;
    const std::string& state_dir = required_state_dir(settings);
    require_state_directory(state_dir);
    const SlurmPrivacy slurm = settings.keep_private ? SlurmPrivacy{} : ask_slurm_for_privacy(settings);
    if (secrecy_of(slurm, {}) != Secrecy::open) {
        throw InputError(settings.keep_private
                             ? "the config says private = yes, so " + state_dir + " stays closed"
                             : "PrivateData is " + slurm.controller.text() + " in slurm.conf and " +
                                   slurm.database.value_or(PrivateData{}).text() + " in slurmdbd.conf, so " +
                                   state_dir +
                                   " stays closed. To open it all the same, set private = no in the config");
    }
    const bool is_dry_run = call.options.has("dry-run");
    if (!is_dry_run) {
        LedgerWriter(state_dir, "ledger").open_to_users();
    }
    return call.confirm((is_dry_run ? "This would open " : "Opened ") + state_dir + " to users.",
                        std::move(Json::object().set("dry_run", is_dry_run)));
}

}  // namespace gpu_report
