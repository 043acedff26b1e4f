#include "spank/spool/delivery.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <stdexcept>

#include "spank/record/line.h"
#include "spank/record/state_directory.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;

constexpr size_t k_max_records = 1000;
constexpr auto k_slow = 5s;
// A mount that was replaced never answers those who wait on the old one.
constexpr auto k_give_up = 30s;
// The child answers with one of these for each batch, and then with the first problem.
constexpr char k_delivered = '\1';
constexpr char k_failed = '\2';

void become(const std::string& user) {
    if (user.empty()) {
        return;
    }
    const passwd* account = getpwnam(user.c_str());
    if (account == nullptr) {
        throw std::runtime_error("user=" + user + " in plugstack.conf is not an account on this node");
    }
    const uid_t uid = account->pw_uid;
    const gid_t gid = account->pw_gid;
    if (uid != geteuid() && (initgroups(user.c_str(), gid) != 0 || setgid(gid) != 0 || setuid(uid) != 0)) {
        throw_errno("become the user", user);
    }
}

}  // namespace

Delivery::Delivery(const Spool& spool, Options options) : m_spool(spool), m_options(std::move(options)) {
    std::vector<std::string> names = spool.ready().names();
    names.resize(std::min(names.size(), k_max_records));
    for (const std::string& name : names) {
        if (const auto record = spool.ready().get(name)) {
            auto batch = std::ranges::find_if(m_batches, [&](const Batch& candidate) {
                return candidate.cluster == record->job.cluster && candidate.node == record->node;
            });
            if (batch == m_batches.end()) {
                batch = m_batches.insert(batch, {record->job.cluster, record->node, {}, {}});
            }
            batch->lines += to_line(*record) + "\n";
            batch->names.push_back(name);
        }
    }
    m_child = std::make_unique<Child>([this](const Fd& answer) { deliver(answer); });
}

void Delivery::deliver(const Fd& answer) const {
    if (m_options.state_dir.empty()) {
        throw std::runtime_error("the plugin's line in plugstack.conf has no state_dir=/DIR");
    }
    become(m_options.user);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const StateDirectory state(m_options.state_dir);
    std::string problem;
    for (const Batch& batch : m_batches) {
        char outcome = k_delivered;
        try {
            append_to_ledger(state, batch.cluster, batch.node, batch.lines, std::time(nullptr));
        } catch (const std::runtime_error& error) {
            outcome = k_failed;
            problem = problem.empty() ? error.what() : problem;
        }
        write_all(answer.get(), {&outcome, 1});
    }
    write_all(answer.get(), problem);
}

bool Delivery::wait(std::chrono::milliseconds limit) {
    if (!m_child->wait(limit)) {
        const auto age = std::chrono::steady_clock::now() - m_began;
        if (age > k_slow) {
            m_problem = "the state directory " + m_options.state_dir + " does not answer";
        }
        if (age > k_give_up) {
            abandon();
        }
        return false;
    }
    std::string_view answer = m_child->answer();
    bool all_delivered = true;
    for (const Batch& batch : m_batches) {
        if (answer.starts_with(k_delivered)) {
            for (const std::string& name : batch.names) {
                m_spool.ready().remove(name);
            }
        } else {
            all_delivered = false;
        }
        answer.remove_prefix(answer.starts_with(k_delivered) || answer.starts_with(k_failed) ? 1 : 0);
    }
    if (all_delivered || !answer.empty()) {
        m_problem = answer;
    } else if (m_problem.empty()) {
        m_problem = "delivery to " + m_options.state_dir + " was interrupted";
    }
    return true;
}

}  // namespace gpu_report::spank
