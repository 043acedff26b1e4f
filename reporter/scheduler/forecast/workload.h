// A cluster's nodes and jobs as plain numbers, on which the scheduler can be played through quickly.
#pragma once

#include <algorithm>
#include <array>

#include "reporter/scheduler/queue/queue.h"

namespace gpu_report {

struct Workload {
    // Of one node. Its GPUs are counted by type, and those of further types count as the last.
    struct Amounts {
        static constexpr size_t k_types = 6;

        std::array<int, k_types> gpus{};
        int all_gpus = 0;
        int cpus = 0;
        int64_t memory_mib = 0;

        void add(const Amounts& other, int sign);
    };

    struct Machine {
        Amounts all;
        Amounts idle;
        std::vector<int> types;
        int cpus_per_core = 1;
        size_t group = 0;  // of the nodes with the same partitions and types
        bool is_up = false;
        std::vector<const Reservation*> reservations;  // of the whole node

        // Where its Amounts count GPUs of that type.
        size_t slot_of(int type) const {
            return std::min(static_cast<size_t>(std::ranges::find(types, type) - types.begin()),
                            Amounts::k_types - 1);
        }
    };

    // A limit on what some jobs may hold at once, or an array's throttle.
    struct Share {
        size_t cap = 0;
        double amount = 0;
    };

    // A running job, a pending one, or one task of a pending array.
    struct Task {
        const Job* job = nullptr;
        const Candidates* candidates = nullptr;  // null if it is running
        const Reservation* reservation = nullptr;
        QueueHistory::RunTime run_time = {};
        size_t batch = 0;  // whose jobs end alike
        Seconds limit = 0;
        int type = -1;  // or any
        // For each of its nodes:
        int gpus = 0;
        int cpus = 0;
        int64_t memory_mib = 0;
        bool takes_whole_nodes = false;
        size_t nodes = 1;
        Time not_before = 0;
        int dependencies = 0;  // -1 for those of the task before it
        std::vector<size_t> dependents = {};
        std::vector<Share> shares = {};
        std::vector<std::pair<size_t, Amounts>> held = {};  // by node, if it is running
    };

    const Cluster* cluster = nullptr;
    std::vector<Machine> machines;
    std::vector<Task> tasks;  // the pending ones first, in the queue's order
    size_t pending = 0;
    size_t batches = 0;
    std::vector<double> room_under_caps;
    std::vector<std::vector<uint64_t>> tasks_by_group;  // a bit for each pending task that could run there
    // For each place in the queue, its first task. Nothing for a job whose start does not follow from the
    // queue.
    std::vector<std::optional<size_t>> task_at;
};

// With the queue's first `length` jobs.
Workload workload_of(const Queue& queue, size_t length, LimitIndex& limits);

}  // namespace gpu_report
