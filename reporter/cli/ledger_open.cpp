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
        throw SourceError("slurm_privacy_not_known"_msg(error.message()));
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
                             ? "stays_closed_by_config"_msg(state_dir)
                             : "stays_closed_by_slurm"_msg(slurm.controller.text(),
                                                           slurm.database.value_or(PrivateData{}).text(),
                                                           state_dir));
    }
    const bool is_dry_run = call.options.has("dry-run");
    if (!is_dry_run) {
        LedgerWriter(state_dir, "ledger").open_to_users();
    }
    return call.confirm(is_dry_run ? "would_open_to_users"_msg(state_dir) : "opened_to_users"_msg(state_dir),
                        std::move(Json::object().set("dry_run", is_dry_run)));
}

}  // namespace gpu_report
