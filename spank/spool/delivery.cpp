#include "spank/spool/delivery.h"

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
constexpr auto k_give_up = 30s;
constexpr auto k_time_to_die = 2s;
constexpr int k_slots = 16;
// The child answers with one of these for each batch, and then with the first problem.
constexpr char k_delivered = '\1';
constexpr char k_failed = '\2';

std::pair<int, Fd> take_slot(const Spool& spool, const std::string& state_dir) {
    for (int slot = 1; slot <= k_slots; ++slot) {
        if (Fd lock = spool.try_lock("delivery-" + std::to_string(slot) + ".lock")) {
            return {slot, std::move(lock)};
        }
    }
    throw std::runtime_error(std::to_string(k_slots) + " deliveries to " + state_dir +
                             " are stuck in the kernel; free them with `umount -f`, or reboot the node");
}

}  // namespace

Delivery::Delivery(const Spool& spool, Options options) : m_spool(spool), m_options(std::move(options)) {
    auto slot = take_slot(spool, m_options.state_dir);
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
    m_child = std::make_unique<Child>([&](const Fd& answer) { deliver(answer, slot.first); },
                                      std::move(slot.second));
}

void Delivery::deliver(const Fd& answer, int slot) const {
    if (m_options.state_dir.empty()) {
        throw std::runtime_error("the plugin's line in plugstack.conf has no state_dir=/DIR");
    }
    const std::string slurm_conf = m_spool.load_settings().slurm_conf;
    const auto privacy = SlurmPrivacy::of_slurm_conf(slurm_conf.empty() ? slurm_conf_path() : slurm_conf);
    become(m_options.user);
    end_with_parent();
    const StateDirectory state(m_options.state_dir, privacy);
    const std::string suffix = slot == 1 ? "" : "@" + std::to_string(slot);
    std::string problem;
    for (const Batch& batch : m_batches) {
        char outcome = k_delivered;
        try {
            append_to_ledger(state, batch.cluster, batch.node + suffix, batch.lines, std::time(nullptr));
        } catch (const std::runtime_error& error) {
            outcome = k_failed;
            problem = problem.empty() ? error.what() : problem;
        }
        write_all(answer.get(), {&outcome, 1});
    }
    write_all(answer.get(), problem);
}

void Delivery::abandon() {
    m_child->kill();
    m_killed = m_killed.value_or(Clock::now());
}

bool Delivery::wait(std::chrono::milliseconds limit) {
    if (!m_child->wait(limit)) {
        const auto age = Clock::now() - m_began;
        if (age > k_slow) {
            m_problem = "the state directory " + m_options.state_dir + " does not answer";
        }
        if (age > k_give_up) {
            abandon();
        }
        m_is_left_behind = m_killed && Clock::now() > *m_killed + k_time_to_die;
        if (!m_is_left_behind) {
            return false;
        }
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
