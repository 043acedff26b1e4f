#include "reporter/hosts/env_copy.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <string_view>
#include <utility>

#include "reporter/hosts/script_messages.h"
#include "reporter/hosts/scripts.h"
#include "reporter/util/channel.h"
#include "reporter/util/display_text.h"
#include "reporter/util/framing.h"
#include "reporter/util/secrets.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;

constexpr size_t k_most_in_flight = 1 << 18;
constexpr size_t k_lines_kept = 30;

struct Watch {
    const std::function<void(const CopyProgress&)>& on_progress;
    const std::atomic<bool>& is_cancelled;
};

// One host's script. It says marked lines, and all else that it prints is its tools' output.
class Side {
public:
    Side(const SshHost& host, const HostRules& rules, const std::string& variables, const char* script,
         const Watch& watch)
        : m_host(host), m_watch(watch), m_channel(start(rules, variables, script)) {}
    Side(const Side&) = delete;
    Side& operator=(const Side&) = delete;
    // The end of its input makes it clean up.
    ~Side() { m_channel->finish(120s); }

    bool lacks_package_cache() const { return m_lacks_package_cache; }
    void tell(const std::string& line) { m_channel->send(line + "\n"); }

    // Returns what follows the word.
    std::string await(std::string_view word) {
        for (;; pump(100ms, word != "done")) {
            if (auto said = next_said(); said && said->starts_with(word)) {
                return std::string(trim(said->substr(word.size())));
            }
        }
    }

    void relay_to(Side& target, int64_t size) {
        for (int64_t sent = 0; sent < size;) {
            if (target.m_channel->unsent() < k_most_in_flight) {
                pump(m_channel->output.empty() && target.m_channel->unsent() == 0 ? 100ms : 0ms);
                sent += std::ssize(m_channel->output);
                target.m_channel->send(std::exchange(m_channel->output, {}));
                m_watch.on_progress({"send", static_cast<double>(sent) / static_cast<double>(size)});
            }
            target.pump(target.m_channel->unsent() > 0 ? 100ms : 0ms);
        }
    }

private:
    std::unique_ptr<Channel> start(const HostRules& rules, const std::string& variables,
                                   const char* script) const {
        try {
            return Connection(m_host, rules)
                .attended(variables + m_framing.prelude() + common_script(m_host) +
                          script_text("attended.sh") + script_text(script));
        } catch (const SourceError& error) {
            throw_failure(m_host, {}, message_of(error));
        }
    }

    void pump(std::chrono::milliseconds wait, bool can_cancel = true) {
        if (can_cancel && m_watch.is_cancelled) {
            throw SourceError("copy_cancelled_and_nothing_changed"_msg);
        }
        if (!m_channel->pump(wait)) {
            // Its last words may say why.
            while (next_said()) {
            }
            fail({});
        }
    }

    std::optional<std::string> next_said() {
        std::string& output = m_channel->output;
        for (size_t end = 0; (end = output.find_first_of("\r\n")) != std::string::npos;) {
            const std::string line = output.substr(0, end);
            output.erase(0, end + 1);
            const std::string said = m_framing.words_in(line).value_or("");
            if (said.starts_with("error ")) {
                fail(message_of_ids(said.substr(6)));
            } else if (said.starts_with("step ")) {
                m_lines.clear();
                m_watch.on_progress({said.substr(5)});
            } else if (!said.empty()) {
                m_lines.clear();
                return said;
            } else {
                take_output(line);
            }
        }
        return std::nullopt;
    }

    // conda-pack draws "[####    ] | 45% Completed |  1.2s".
    void take_output(std::string_view line) {
        if (const size_t end = line.find("% Completed"); end != std::string_view::npos) {
            const size_t start = line.rfind(' ', end) + 1;
            m_watch.on_progress(
                {"pack", parse_number<int>(line.substr(start, end - start)).value_or(0) / 100.0});
        } else if (!trim(line).empty()) {
            m_lines.emplace_back(trim(line.substr(0, 300)));
            m_lists_editable = m_lists_editable || line.find("editable packages") != std::string_view::npos;
            if (m_lists_editable && line.starts_with("- ")) {
                m_editable.emplace_back(trim(line.substr(2, 300)));
            }
            m_lacks_package_cache =
                m_lacks_package_cache || line.find("package cache") != std::string_view::npos;
            m_is_full = m_is_full || line.find("No space left") != std::string_view::npos ||
                        line.find("quota exceeded") != std::string_view::npos;
            m_lines.erase(m_lines.begin(),
                          m_lines.end() - static_cast<ptrdiff_t>(std::min(m_lines.size(), k_lines_kept)));
        }
    }

    [[noreturn]] void fail(Message text) {
        const auto opening = std::ranges::find_if(m_lines, [](const std::string& line) {
            return line.starts_with("Conda") && line.find("Error") != std::string::npos;
        });
        const std::string detail = opening != m_lines.end() ? join({opening, m_lines.end()}, " ")
                                   : m_lines.empty()        ? ""
                                                            : m_lines.back();
        const int status = m_channel->finish(120s).status;
        if (!m_editable.empty()) {
            throw InputError(about(m_host.alias, "editable_packages"_msg(join(m_editable, ", "))));
        }
        if (m_is_full) {
            text = joined({text, "disk_full_or_your_quota"_msg}, ": ");
        } else if (!text.empty() && status != static_cast<int>(ExitCode::bad_input)) {
            text = joined({text, verbatim(detail)}, ": ");
        }
        throw_failure(m_host, status, text);
    }

    const SshHost& m_host;
    const Watch& m_watch;
    Framing m_framing;
    std::unique_ptr<Channel> m_channel;
    std::vector<std::string> m_lines;
    std::vector<std::string> m_editable;
    bool m_lists_editable = false;
    bool m_is_full = false;
    bool m_lacks_package_cache = false;
};

std::string name_of_copy(const CopyRequest& request) {
    const std::string path = request.env.substr(0, request.env.find_last_not_of('/') + 1);
    return request.name.empty() ? path.substr(path.rfind('/') + 1) : request.name;
}

}  // namespace

void check_copy(const CopyRequest& request) {
    const std::string name = name_of_copy(request);
    if (request.env.empty() || name.empty() || name.starts_with('.') ||
        name.find_first_of("/ :#") != std::string::npos || printable(name) != name || name == "base") {
        throw InputError("cannot_be_name_new_environment"_msg(quote(name)));
    }
    if (request.source.alias == request.target.alias && request.name.empty()) {
        throw InputError("source_and_target_one_server"_msg);
    }
}

CopyResult copy_env(const CopyRequest& request, const HostRules& rules,
                    const std::function<void(const CopyProgress&)>& on_progress,
                    const std::atomic<bool>& is_cancelled) {
    check_copy(request);
    const Watch watch{on_progress, is_cancelled};
    const bool is_shared =
        !request.stream && !request.source.shared_dir.empty() && !request.target.shared_dir.empty();
    const std::string archive = assignment("archive", new_secret().substr(0, 32) + ".tar.gz");
    const auto shared_dir_of = [&](const SshHost& host) {
        return assignment("shared_dir", is_shared ? host.shared_dir : "");
    };

    on_progress({"check"});
    Side source(request.source, rules,
                archive + shared_dir_of(request.source) + assignment("env", request.env) +
                    assignment("pack_options", join(request.pack_options, " ")),
                "pack.sh", watch);
    const std::string platform = source.await("found");
    Side target(request.target, rules,
                archive + shared_dir_of(request.target) + assignment("name", name_of_copy(request)) +
                    assignment("force", request.force ? "yes" : ""),
                "unpack.sh", watch);
    if (const std::string other = target.await("found"); other != platform) {
        throw InputError(
            "and_so_copy_would_not"_msg(request.source.alias, platform, request.target.alias, other));
    }
    source.tell("prepare");
    target.tell(source.await("folder"));
    target.await("ready");

    source.tell("pack");
    const std::string size = source.await("packed");
    target.tell(size);
    if (!is_shared) {
        source.tell("send");
        source.await("data");
        source.relay_to(target, parse_number<int64_t>(size).value_or(0));
    }
    on_progress({"unpack"});
    target.await("relocated");
    target.tell("keep");
    CopyResult result{target.await("done"), {}};
    if (source.lacks_package_cache()) {
        result.warnings.emplace_back("some_packages_no_longer_in"_msg);
    }
    return result;
}

}  // namespace gpu_report
