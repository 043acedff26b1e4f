#include <cerrno>
#include <cstring>

#include "reporter/config/settings.h"
#include "reporter/messages/catalogue.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/path.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

void add_languages_beside(const std::string& config) {
    constexpr std::string_view k_ending = ".mo";
    const std::string path = as_path(config).replace_filename("languages").string();
    // Not names_in_directory(), because a home that is closed to the caller must stop no command.
    Fd directory = open_directory(path);
    if (!directory) {
        return;
    }
    for (const std::string& name : list_directory(std::move(directory), path)) {
        const std::string lower = to_lower(name);
        if (!lower.ends_with(k_ending)) {
            continue;
        }
        const std::string file = (as_path(path) / as_path(name)).string();
        auto bytes = read_file(file);
        if (!bytes) {
            throw InputError("cannot_read"_msg(file, std::strerror(errno)));
        }
        if (!add_language(lower.substr(0, lower.size() - k_ending.size()), std::move(*bytes))) {
            throw InputError("not_a_mo_file"_msg(file));
        }
    }
}

}  // namespace

void use_languages(const Settings& settings) {
    for (const std::string& config : settings.config_files) {
        add_languages_beside(config);
        if (catalogue_of(settings.language) != nullptr) {
            break;
        }
    }
    if (catalogue_of(settings.language) == nullptr) {
        throw InputError(about(settings.language_place,
                               "no_such_language"_msg(quote(settings.language), join(languages(), ", "))));
    }
    default_wording().language = settings.language;
}

}  // namespace gpu_report
