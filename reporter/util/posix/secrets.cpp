#include "reporter/util/secrets.h"

#include <fmt/core.h>
#include <sys/random.h>
#include <array>

#include "reporter/util/error.h"
#include "spank/base/file.h"

namespace gpu_report {

std::string new_secret() {
    std::array<uint64_t, 4> bits{};
    if (getentropy(bits.data(), sizeof bits) != 0) {
        throw_errno("read", "random bytes");
    }
    return fmt::format("{:016x}{:016x}{:016x}{:016x}", bits[0], bits[1], bits[2], bits[3]);
}

bool has_credential_store() {
    return false;
}

std::string save_credential(const std::string& /*label*/, const std::string& /*secret*/) {
    throw SourceError("no_store_for_passwords"_msg);
}

std::optional<std::string> read_credential(const std::string& /*name*/) {
    return std::nullopt;
}

void remove_credential(const std::string& /*name*/) {}

}  // namespace gpu_report
