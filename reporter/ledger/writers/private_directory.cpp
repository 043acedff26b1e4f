#include "reporter/ledger/writers/private_directory.h"

#include <ctime>

#include "reporter/util/calendar.h"
#include "reporter/util/file_system.h"

namespace gpu_report {
namespace {

constexpr mode_t k_usual_rights_of_others = 055;
// Longer than the plugin lets a delivery take.
constexpr Seconds k_longest_write = k_minute;

void leave_privacy_mark(const StateDirectory& state, const char* name) {
    if (!state.touch(name)) {
        throw_errno("write to", state.path());
    }
}

}  // namespace

void maintain_privacy(StateDirectory& state) {
    // Version 0.1.0 wrote it with the mode of any closed file.
    state.enter("sync").keep_secret("forgotten.json");
    const PrivacyMarks marks = PrivacyMarks::read(state.fd(), state.path());
    if (private_setting() == false && !marks.is_public) {
        leave_privacy_mark(state, PrivacyMarks::k_public);
    } else if (private_setting() != false && marks.is_public) {
        remove_file(state.fd(), PrivacyMarks::k_public);
        close_if_private(state, SlurmPrivacy::of_slurm_conf(slurm_conf_path()));
    }
    // A writer that began before the opening has made closed files, and a closing may have been cut short.
    if (const mode_t mode = state.read_mode();
        is_open_to_others(mode) ? marks.is_opening : marks.is_private || marks.has_private_nodes) {
        state.pass_mode_down();
    }
    if (const auto opened = marks.is_opening ? info_of(state.fd(), PrivacyMarks::k_opening) : std::nullopt;
        opened && std::time(nullptr) - opened->modified() > k_longest_write) {
        remove_file(state.fd(), PrivacyMarks::k_opening);
    }
}

Secrecy follow_privacy(StateDirectory& state, const SlurmPrivacy& slurm) {
    const Secrecy secrecy = close_if_private(state, slurm);
    if (secrecy == Secrecy::open && PrivacyMarks::read(state.fd(), state.path()).former_mode) {
        open_to_users(state);
    }
    return secrecy;
}

void open_to_users(StateDirectory& state) {
    const PrivacyMarks marks = PrivacyMarks::read(state.fd(), state.path());
    // First take away each reason for which another writer would close it again.
    state.enter("ledger");
    for (const char* mark :
         {PrivacyMarks::k_private, PrivacyMarks::k_private_nodes, PrivacyMarks::k_opening}) {
        remove_file(state.fd(), mark);
    }
    leave_privacy_mark(state, PrivacyMarks::k_opening);
    const mode_t mode = state.read_mode();
    state.set_mode(is_open_to_others(mode) ? mode
                                           : marks.former_mode.value_or(mode | k_usual_rights_of_others));
    if (marks.former_mode) {
        remove_file(state.fd(), PrivacyMarks::name_for(*marks.former_mode));
    }
}

bool is_marked_private(const std::string& state_dir) {
    return path_exists(state_dir + "/" + PrivacyMarks::k_private);
}

}  // namespace gpu_report
