#include "spank/base/random_id.h"

#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>

namespace gpu_report {

std::string random_id() {
    uint64_t bits = 0;
    // Early in a boot there may be no entropy, and a hook must not wait for it.
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
        bits = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()) ^
               (static_cast<uint64_t>(getpid()) << 40U);
    }
    std::array<char, 16> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size(), bits | (1ULL << 63U), 16);
    return {digits.data(), digits.size()};
}

}  // namespace gpu_report
