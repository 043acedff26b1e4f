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
        found.push_back({Level::problem, "the plugin writes as " + user + ", which is no account here",
                         "Create it on every host, with one uid."});
    } else if (!user.empty() && user_named(root.owner) != user) {
        found.push_back(
            {Level::problem,
             fmt::format("{} belongs to {}, and the plugin writes as {}", path, user_named(root.owner), user),
             fmt::format("Run `chown -R {0} {1}`, and see that {0} has one uid on every host.", user, path)});
    }
    if (root.others_can_write()) {
        found.push_back({Level::problem,
                         "others than its owner can write " + path + ", and so replace the ledger",
                         "Run `chmod go-w " + path + "`."});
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
        found.push_back({Level::problem, "this site keeps data private, but others can read " + path,
                         "Run `gpu-report sync` as its owner, which closes it."});
    }
    if (root.others_can_enter() || has_sidecar || secrecy_of(slurm, {}) == Secrecy::closed) {
        return;
    }
    if (secrecy != Secrecy::closed && marks.former_mode) {
        found.push_back({Level::warning, path + " is closed until Slurm has told that nothing is private",
                         "Run `gpu-report sync` as its owner, which asks and then opens it."});
    } else {
        found.push_back({Level::warning, "users cannot read " + path,
                         "Run `gpu-report ledger open` as its owner, or name a sidecar in the config."});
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
            found.push_back({Level::problem, name + " is a symbolic link, which the plugin does not follow",
                             "Put the real thing in its place."});
        } else if (info->owner != root.owner) {
            found.push_back({Level::problem, name + " belongs to " + user_named(info->owner),
                             fmt::format("Run `chown -R {} {}`.", user_named(root.owner), path)});
        } else if (info->others_can_write()) {
            found.push_back({Level::problem, "others than its owner can write " + name,
                             "Run `chmod -R go-w " + path + "`."});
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
        const std::string cause(trim(read_file(path + "/problem").value_or("no worker is delivering them")));
        found.push_back({Level::problem,
                         fmt::format("{} stuck in {}: {}", counted(stuck, "record"), path, cause),
                         "Mend the cause. They are then delivered, at the latest with the next job or "
                         "restart of slurmd."});
    }
    if (!damaged.empty()) {
        found.push_back({Level::warning, "damaged records were set aside: " + listed(damaged, 3),
                         "sync takes those jobs from Slurm. Delete the files."});
    }
}

}  // namespace

Diagnostics check_state_directory(const Installation& site) {
    if (!site.settings.state_dir) {
        return {{Level::problem, "none is named",
                 "Give the plugin's line a state_dir=DIR, on a file system that all hosts share."}};
    }
    const std::string& path = *site.settings.state_dir;
    const auto info = info_of(path + "/");
    if (!info) {
        return {{Level::problem, fmt::format("{}: {}", path, std::strerror(errno)),
                 fmt::format("Mount it, or run `install -d -o {} -m 755 {}`.",
                             site.plugin.user.empty() ? "root" : site.plugin.user, path)}};
    }
    const FileInfo& root = *info;
    Diagnostics found;
    if (std::error_code error;
        !site.plugin.state_dir.empty() && !fs::equivalent(path, site.plugin.state_dir, error)) {
        found.push_back({Level::warning,
                         "reports read " + path + ", and the plugin writes " + site.plugin.state_dir,
                         "Unless those are one directory under two names, make them the same."});
    }
    check_owner(site, path, root, found);
    check_privacy(site, path, root, found);
    check_contents(path, root, found);
    if (std::error_code error; fs::space(path, error).available < k_least_room) {
        found.push_back({Level::problem, path + " has less than 100 MB left",
                         "Make room. Until then, records wait on the nodes."});
    } else if (is_in_memory(path)) {
        found.push_back({Level::warning, path + " is on tmpfs, so a reboot would lose the ledger",
                         "Move it to a shared disk."});
    }
    return or_ok(std::move(found),
                 fmt::format("{} belongs to {}, with mode {:o}", path, user_named(root.owner), root.mode));
}

Diagnostics check_spool(const Installation& site) {
    const std::string& path = site.plugin.spool_dir;
    const auto info = info_of_link(path);
    if (!info || !can_read(path)) {
        return {
            {Level::skipped, path + " is not here, or is closed to you; run doctor as root on a GPU node"}};
    }
    Diagnostics found;
    if (!info->is_directory || info->others_can_write() || (is_root() && info->owner != 0)) {
        found.push_back({Level::problem, "the plugin refuses " + path + ", and records nothing",
                         "Make it a real directory of root's, with mode 700."});
    }
    if (is_in_memory(path)) {
        found.push_back({Level::problem, path + " is on tmpfs, so a reboot loses the records that wait there",
                         "Give the plugin a spool_dir on the node's disk."});
    }
    check_spool_dirs(path, found);
    return or_ok(std::move(found), "no record is stuck in " + path + " on this host");
}

Diagnostics check_index(const Installation& site) {
    Time indexed_at = 0;
    Warnings damage;
    const std::string problem = with_ledger(required_state_dir(site.settings), {}, [&](Ledger& ledger) {
        indexed_at = ledger.indexed_at();
        damage.clear();
        ledger.add_warnings(damage);
    });
    Diagnostics found;
    const Seconds age = std::max<Seconds>(std::time(nullptr) - indexed_at, 0);
    if (age > k_oldest_index) {
        found.push_back({Level::problem,
                         !problem.empty()  ? problem
                         : indexed_at == 0 ? "there is none, so sync has never run"
                                           : "sync last ran " + format_duration(age) + " ago",
                         "On one host, run `systemctl enable --now gpu-report-sync.timer`, or the sidecar."});
    }
    for (const std::string& warning : damage) {
        found.push_back(
            {Level::warning, warning, "Delete such a line while its writer is idle, and run sync."});
    }
    return or_ok(std::move(found), "it is " + format_duration(age) + " old");
}

}  // namespace gpu_report
