// The words of one language, in gettext's compiled format. libintl cannot read them for us: it takes the
// language from the process's locale, which must be installed, and a sidecar serves several languages at
// once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpu_report {

class Catalogue {
public:
    // Nothing unless the bytes, which must outlast it, are a .mo file.
    static std::optional<Catalogue> open(std::string_view bytes);

    // False if the file was cut short.
    bool is_whole() const;

    // `context` is the entry's msgctxt.
    std::optional<std::string_view> find(std::string_view id, std::string_view context = {}) const;
    // Each id of the context, with its words.
    std::vector<std::pair<std::string_view, std::string_view>> entries(std::string_view context) const;

private:
    explicit Catalogue(std::string_view bytes) : m_bytes(bytes) {}
    uint32_t number_at(size_t offset) const;
    std::string_view string_in(size_t table, uint32_t place) const;

    std::string_view m_bytes;
};

// Null if there is no such language.
const Catalogue* catalogue_of(std::string_view language);
std::vector<std::string> languages();

// Adds a site's own, or replaces one of ours but English. Call it before any thread starts. False unless the
// bytes are a whole .mo file.
bool add_language(const std::string& language, std::string bytes);

}  // namespace gpu_report
