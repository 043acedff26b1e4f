// Follows one GPU of one job, to see whether it only looks busy, as one that waits in a collective does.
#pragma once

#include <array>

#include "reporter/model/cluster.h"

namespace gpu_report {

class StallWatch {
public:
    void add(Window during, const Reading& reading, double idle_below_percent);
    // Nothing is known of the time since the last reading.
    void note_gap() { m_spin = {}; }

    std::optional<Stall> stall() const;

private:
    struct Level {
        double count = 0;
        double sum = 0;
        double squares = 0;

        double mean() const { return sum / count; }
        double deviation() const;
    };
    // Of the power, and then of each kind of activity.
    using Levels = std::array<Level, 5>;
    // Readings in a row in which it looked busy and did next to nothing.
    struct Spin {
        std::optional<Window> time;
        Levels levels;
        bool is_over = false;
    };

    static void add_to(Levels& levels, const Reading& reading);
    bool has_fallen(const Reading& reading) const;

    Levels m_work;
    Spin m_spin;
    std::optional<Time> m_paused_since;
    Seconds m_longest_pause = 0;  // after which it worked again
};

}  // namespace gpu_report
