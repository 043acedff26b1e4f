// Linked into a copy of the plugin, this makes the clock of gpu03 two minutes slow. One machine has only one
// real clock.

#include <cstdlib>
#include <ctime>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names
extern "C" time_t __real_time(time_t* result);

extern "C" time_t __wrap_time(time_t* /*result*/) {
    const char* node = std::getenv("SLURMD_NODENAME");
    return __real_time(nullptr) - (node != nullptr && std::string_view(node) == "gpu03" ? 120 : 0);
}
// NOLINTEND(readability-identifier-naming)
