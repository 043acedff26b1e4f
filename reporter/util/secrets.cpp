#include "reporter/util/secrets.h"

#include <cstring>

#include "reporter/util/display_text.h"
#include "reporter/util/encoding.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

bool is_same_secret(std::string_view given, std::string_view secret) {
    unsigned difference = given.size() == secret.size() && !secret.empty() ? 0 : 1;
    for (size_t i = 0; i < given.size() && !secret.empty(); ++i) {
        difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
    }
    return difference == 0;
}

std::string read_secret_file(const std::string& path) {
    const auto text = read_file(path, 1 << 20);
    const auto info = text ? info_of(path) : std::nullopt;
    if (!text || !info) {
        throw InputError("cannot_read"_msg(path, std::strerror(errno)));
    }
    if ((info->mode & 07U) != 0) {
        throw InputError("secrets_open_to_everyone"_msg(path));
    }
    return decode_text(*text);
}

}  // namespace gpu_report
