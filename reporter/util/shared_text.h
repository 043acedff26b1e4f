// A text in memory that one process replaces and others read. None of them ever waits for another.
#pragma once

#include <string>

#include "spank/base/file.h"

namespace gpu_report {

// The end for writing, and one that can only read. Throws std::system_error.
std::pair<Fd, Fd> make_shared_text();
void write_shared_text(int fd, std::string_view text);
// Empty before the first write.
std::string read_shared_text(int fd);

}  // namespace gpu_report
