// What only a cluster's own hosts have: Slurm's commands, sendmail, MUNGE, PAM and the GPUs' libraries.
#include "reporter/util/subprocess.h"

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/munge.h"
#include "reporter/util/pam.h"
#include "reporter/util/sack.h"
#include "reporter/util/shared_library.h"

namespace gpu_report {

namespace {

[[noreturn]] void refuse_on_windows(std::string_view what) {
    throw SourceError("left_out_of_windows"_msg(what));
}

}  // namespace

std::vector<CommandResult> run_commands(const std::vector<Command>& commands,
                                        std::chrono::milliseconds /*limit*/, size_t /*at_once*/) {
    const CommandResult refusal{
        CommandResult::Outcome::not_started, k_no_status, {}, {}, "does_not_run_on_windows"_msg};
    std::vector<CommandResult> results(commands.size(), refusal);
    return results;
}

bool is_on_path(std::string_view /*program*/) {
    return false;
}

bool can_run(const std::string& /*path*/) {
    return false;
}

void start_launcher() {}

std::vector<std::string> current_environment() {
    return {};
}

// That of the C library's files. Sockets have none.
size_t raise_open_file_limit() {
    return 2048;
}

std::string make_credential(const std::string& /*socket*/, const std::string& /*purpose*/) {
    refuse_on_windows("MUNGE");
}

uint32_t check_credential(const std::string& /*socket*/, const std::string& /*credential*/,
                          const std::string& /*purpose*/) {
    refuse_on_windows("MUNGE");
}

std::string make_slurm_credential(const std::vector<std::string>& /*sockets*/,
                                  const std::string& /*purpose*/) {
    refuse_on_windows("auth/slurm");
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
uint32_t SlurmCredentialChecker::check(const std::string& /*credential*/, const std::string& /*purpose*/) {
    refuse_on_windows("auth/slurm");
}

PamAnswer ask_pam(const std::string& /*service*/, const std::string& /*user*/,
                  const std::string& /*password*/, const std::string& /*address*/) {
    refuse_on_windows("PAM");
}

bool pam_allows_account(const std::string& /*service*/, const std::string& /*user*/,
                        const std::string& /*address*/) {
    refuse_on_windows("PAM");
}

SharedLibrary::SharedLibrary(const char* file, MessageId /*if_missing*/) : m_file(file), m_handle(nullptr) {
    refuse_on_windows(file);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): no object can be made
void* SharedLibrary::address_or_null(const char* /*name*/) const {
    return nullptr;
}

void* SharedLibrary::address_of(const char* /*name*/) const {
    return nullptr;
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace gpu_report
