#pragma once

#include <string>
#include <string_view>

#include "spank/base/file.h"

namespace gpu_report {

// Holds the beginning of a long answer back until all of it is made, so that a failure prints none of it.
class HeldAnswer {
public:
    void add(std::string_view text);
    // Prints what it holds.
    void release();

private:
    std::string m_text;
    Fd m_file;  // for what came before that, if it was much
    size_t m_bytes_before = 0;
};

}  // namespace gpu_report
