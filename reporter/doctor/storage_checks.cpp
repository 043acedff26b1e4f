#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/doctor/checks.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "spank/base/file.h"
#include "spank/base/text.h"
#include "spank/record/directory_privacy.h"

namespace gpu_report {
namespace {

namespace fs = std::filesystem;
using Level = Diagnostic::Level;

constexpr Seconds k_longest_delivery = k_minute;
constexpr Seconds k_oldest_index = 15 * k_minute;
constexpr uint64_t k_least_room = 100 << 20;

std::string user_named(uint32_t uid) {
    return find_user(std::to_string(uid)).value_or(fmt::format("uid {}", uid));
}

void check_owner(const Installation& site, const std::string& path, const FileInfo& root,
                 Diagnostics& found) {
    const std::string& user = site.plugin.user;
    if (!user.empty() && !find_user(user)) {
        found.push_back({Level::problem, "plugin_user_unknown"_msg(user), "fix_create_user"_msg});
    } else if (!user.empty() && user_named(root.owner) != user) {
        found.push_back({Level::problem, "owner_is_not_plugin_user"_msg(path, user_named(root.owner), user),
                         "fix_owner_and_uid"_msg(user, path)});
    }
    if (root.others_can_write()) {
        found.push_back({Level::problem, "others_can_replace_ledger"_msg(path),
                         "fix_run_command"_msg("chmod go-w " + path)});
    }
}

void check_privacy(const Installation& site, const std::string& path, const FileInfo& root,
                   Diagnostics& found) {
    const Fd directory = open_directory(path);
    const bool has_sidecar = !site.settings.sidecar_url.empty();
    const PrivacyMarks marks = directory ? PrivacyMarks::read(directory.get(), path) : PrivacyMarks{};
    const SlurmPrivacy slurm{
        static_cast<const PrivateData&>(site.cluster.config),
        site.cluster.config.has_database ? remembered_database_privacy(path) : PrivateData{}};
    const Secrecy secrecy = secrecy_of(slurm, marks);
    if (secrecy == Secrecy::closed && !root.is_closed_to_others()) {
        found.push_back({Level::problem, "private_data_readable"_msg(path), "fix_sync_closes"_msg});
    }
    if (root.others_can_enter() || has_sidecar || secrecy_of(slurm, {}) == Secrecy::closed) {
        return;
    }
    if (secrecy != Secrecy::closed && marks.former_mode) {
        found.push_back({Level::warning, "closed_until_slurm_tells"_msg(path), "fix_sync_opens"_msg});
    } else {
        found.push_back({Level::warning, "users_cannot_read"_msg(path), "fix_open_ledger"_msg});
    }
}

// Only the first thing that is wrong is named.
void check_contents(const std::string& path, const FileInfo& root, Diagnostics& found) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, error),
         end;
         entry != end; entry.increment(error)) {
        const auto info = info_of_link(entry->path());
        if (!info) {
            continue;
        }
        const std::string name = entry->path();
        if (info->is_link) {
            found.push_back({Level::problem, "link_not_followed"_msg(name), "fix_replace_link"_msg});
        } else if (info->owner != root.owner) {
            found.push_back(
                {Level::problem, "file_belongs_to"_msg(name, user_named(info->owner)),
                 "fix_run_command"_msg(fmt::format("chown -R {} {}", user_named(root.owner), path))});
        } else if (info->others_can_write()) {
            found.push_back({Level::problem, "others_can_write"_msg(name),
                             "fix_run_command"_msg("chmod -R go-w " + path)});
        } else {
            continue;
        }
        return;
    }
}

void check_spool_dirs(const std::string& path, Diagnostics& found) {
    int64_t stuck = 0;
    std::vector<std::string> damaged;
    for (const char* spool_dir : {"/observed", "/ready", "/open"}) {
        std::error_code absent;
        for (const fs::directory_entry& entry : fs::directory_iterator(path + spool_dir, absent)) {
            const std::string name = entry.path().filename();
            const auto info = info_of(entry.path());
            if (name.starts_with(".damaged")) {
                damaged.push_back(entry.path());
            } else if (!name.starts_with('.') && std::string_view(spool_dir) != "/open" && info) {
                stuck += std::time(nullptr) - info->modified() > k_longest_delivery ||
                                 path_exists(path + "/problem")
                             ? 1
                             : 0;
            }
        }
    }
    if (stuck > 0) {
        const auto noted = read_file(path + "/problem");
        const Message cause = noted ? verbatim(trim(*noted)) : "no_worker_delivers"_msg;
        found.push_back({Level::problem, "records_stuck"_msg(stuck, path, cause), "fix_stuck_records"_msg});
    }
    if (!damaged.empty()) {
        found.push_back(
            {Level::warning, "damaged_records_set_aside"_msg(listed(damaged, 3)), "fix_damaged_records"_msg});
    }
}

}  // namespace

Diagnostics check_state_directory(const Installation& site) {
    if (!site.settings.state_dir) {
        return {{Level::problem, "doctor_no_state_directory"_msg, "fix_name_state_directory"_msg}};
    }
    const std::string& path = *site.settings.state_dir;
    const auto info = info_of(path + "/");
    if (!info) {
        return {{Level::problem, about(path, verbatim(std::strerror(errno))),
                 "fix_mount_or_create"_msg(site.plugin.user.empty() ? "root" : site.plugin.user, path)}};
    }
    const FileInfo& root = *info;
    Diagnostics found;
    if (std::error_code error;
        !site.plugin.state_dir.empty() && !fs::equivalent(path, site.plugin.state_dir, error)) {
        found.push_back({Level::warning, "state_directories_differ"_msg(path, site.plugin.state_dir),
                         "fix_same_directory"_msg});
    }
    check_owner(site, path, root, found);
    check_privacy(site, path, root, found);
    check_contents(path, root, found);
    if (std::error_code error; fs::space(path, error).available < k_least_room) {
        found.push_back({Level::problem, "little_room_left"_msg(path), "fix_make_room"_msg});
    } else if (is_in_memory(path)) {
        found.push_back({Level::warning, "ledger_on_tmpfs"_msg(path), "fix_move_to_shared_disk"_msg});
    }
    return or_ok(std::move(found),
                 "owner_and_mode"_msg(path, user_named(root.owner), fmt::format("{:o}", root.mode)));
}

Diagnostics check_spool(const Installation& site) {
    const std::string& path = site.plugin.spool_dir;
    const auto info = info_of_link(path);
    if (!info || !can_read(path)) {
        return {{Level::skipped, "spool_unreadable"_msg(path)}};
    }
    Diagnostics found;
    if (!info->is_directory || info->others_can_write() || (is_root() && info->owner != 0)) {
        found.push_back({Level::problem, "plugin_refuses_spool"_msg(path), "fix_spool_owner"_msg});
    }
    if (is_in_memory(path)) {
        found.push_back({Level::problem, "spool_on_tmpfs"_msg(path), "fix_spool_on_disk"_msg});
    }
    check_spool_dirs(path, found);
    return or_ok(std::move(found), "no_record_stuck"_msg(path));
}

Diagnostics check_index(const Installation& site) {
    Time indexed_at = 0;
    Warnings damage;
    const Message problem = with_ledger(required_state_dir(site.settings), {}, [&](Ledger& ledger) {
        indexed_at = ledger.indexed_at();
        damage.clear();
        ledger.add_warnings(damage);
    });
    Diagnostics found;
    const Seconds age = std::max<Seconds>(std::time(nullptr) - indexed_at, 0);
    if (age > k_oldest_index) {
        found.push_back({Level::problem,
                         !problem.empty()  ? problem
                         : indexed_at == 0 ? "sync_has_never_run"_msg
                                           : "sync_last_ran"_msg(format_duration(age)),
                         "fix_enable_sync"_msg});
    }
    for (const Message& warning : damage) {
        found.push_back({Level::warning, warning, "fix_damaged_line"_msg});
    }
    return or_ok(std::move(found), "index_age"_msg(format_duration(age)));
}

}  // namespace gpu_report
