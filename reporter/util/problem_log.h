#pragma once

#include <utility>

#include "reporter/util/log.h"

namespace gpu_report {

// Logs a problem of something that is tried again and again: when it begins, changes or ends, and not each
// time.
class ProblemLog {
public:
    explicit ProblemLog(Message subject) : m_subject(std::move(subject)) {}

    // Empty for none.
    void note(const Message& problem) {
        if (problem != m_last && problem.empty()) {
            log_note("in_order_again"_msg(m_subject));
        } else if (problem != m_last) {
            log_warning(joined({m_subject, problem}, ": "));
        }
        m_last = problem;
    }

private:
    Message m_subject;
    Message m_last;
};

}  // namespace gpu_report
