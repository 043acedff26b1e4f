#include "spank/record/directory_privacy.h"

#include <array>
#include <charconv>
#include <string_view>
#include <vector>

namespace gpu_report {
namespace {

constexpr std::string_view k_former_mode_prefix = "closed-from-";
constexpr int k_octal = 8;

bool hides_history(const SlurmPrivacy& slurm) {
    return private_setting() == true || slurm.hides_history();
}

}  // namespace

std::optional<bool>& private_setting() {
    static std::optional<bool> setting;
    return setting;
}

PrivacyMarks PrivacyMarks::read(int directory, const std::string& path) {
    PrivacyMarks marks;
    for (const std::string& name : list_directory(directory, path)) {
        marks.is_private = marks.is_private || name == k_private;
        marks.has_private_nodes = marks.has_private_nodes || name == k_private_nodes;
        marks.is_public = marks.is_public || name == k_public;
        marks.is_opening = marks.is_opening || name == k_opening;
        marks.has_ledger = marks.has_ledger || name == "ledger";
        if (mode_t mode = 0; name.starts_with(k_former_mode_prefix)) {
            std::from_chars(name.data() + k_former_mode_prefix.size(), name.data() + name.size(), mode,
                            k_octal);
            marks.former_mode = name == name_for(mode) ? mode : marks.former_mode;
        }
    }
    return marks;
}

std::string PrivacyMarks::name_for(mode_t former_mode) {
    std::array<char, 16> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size() - 1, former_mode, k_octal);
    return std::string(k_former_mode_prefix) + digits.data();
}

Secrecy secrecy_of(const SlurmPrivacy& slurm, const PrivacyMarks& marks) {
    if (!private_setting().value_or(!marks.is_public)) {
        return Secrecy::open;
    }
    if (hides_history(slurm) || slurm.hides_nodes() || marks.is_private || marks.has_private_nodes) {
        return Secrecy::closed;
    }
    return slurm.database ? Secrecy::open : Secrecy::unknown;
}

Secrecy close_if_private(StateDirectory& state, const SlurmPrivacy& slurm) {
    // The mode is read after the marks: a writer that has made the ledger meanwhile has closed it first.
    const PrivacyMarks marks = PrivacyMarks::read(state.fd(), state.path());
    const mode_t mode = state.read_mode();
    const Secrecy secrecy = secrecy_of(slurm, marks);
    if (secrecy == Secrecy::open || (secrecy == Secrecy::unknown && marks.has_ledger)) {
        return secrecy;
    }
    if (is_open_to_others(mode)) {
        if (marks.former_mode != mode) {
            if (marks.former_mode) {
                remove_file(state.fd(), PrivacyMarks::name_for(*marks.former_mode));
            }
            // With a full disk this fails, and closing matters more. The admin then has to open it.
            state.touch(PrivacyMarks::name_for(mode));
        }
        state.set_mode(mode & ~k_rights_of_others);
    }
    if ((hides_history(slurm) && !marks.is_private && !state.touch(PrivacyMarks::k_private)) ||
        (slurm.hides_nodes() && !marks.has_private_nodes && !state.touch(PrivacyMarks::k_private_nodes))) {
        throw_errno("mark as private", state.path());
    }
    return secrecy;
}

}  // namespace gpu_report
