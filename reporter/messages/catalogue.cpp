#include "reporter/messages/catalogue.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <map>

#include "spank/base/embedded.h"

namespace gpu_report {

std::vector<EmbeddedFile> catalogue_files();

namespace {

// Offsets in the header. Each of the two tables has a length and an offset for each entry, in order of id.
constexpr size_t k_count = 8;
constexpr size_t k_ids = 12;
constexpr size_t k_words = 16;
constexpr uint32_t k_magic = 0x950412de;
constexpr char k_end_of_context = '\x04';

std::map<std::string, Catalogue, std::less<>>& catalogues() {
    static auto all = [] {
        std::map<std::string, Catalogue, std::less<>> built_in;
        for (const EmbeddedFile& file : catalogue_files()) {
            built_in.emplace(file.name.substr(0, file.name.find('.')), Catalogue::open(file.bytes).value());
        }
        return built_in;
    }();
    return all;
}

}  // namespace

std::optional<Catalogue> Catalogue::open(std::string_view bytes) {
    const Catalogue catalogue(bytes);
    const auto holds = [&](size_t table) {
        return catalogue.number_at(table) + size_t{8} * catalogue.number_at(k_count) <= bytes.size();
    };
    return catalogue.number_at(0) == k_magic && holds(k_ids) && holds(k_words) ? std::optional(catalogue)
                                                                               : std::nullopt;
}

bool Catalogue::is_whole() const {
    constexpr size_t k_header_size = 28;
    for (uint32_t place = 0; place < number_at(k_count); ++place) {
        for (const size_t table : {k_ids, k_words}) {
            if (string_in(table, place).size() != number_at(number_at(table) + size_t{8} * place)) {
                return false;
            }
        }
    }
    return m_bytes.size() >= k_header_size;
}

uint32_t Catalogue::number_at(size_t offset) const {
    uint32_t number = 0;
    if (offset + sizeof number <= m_bytes.size()) {
        std::memcpy(&number, m_bytes.data() + offset, sizeof number);
    }
    return number;
}

std::string_view Catalogue::string_in(size_t table, uint32_t place) const {
    const size_t entry = number_at(table) + size_t{8} * place;
    return m_bytes.substr(std::min<size_t>(number_at(entry + 4), m_bytes.size()), number_at(entry));
}

std::optional<std::string_view> Catalogue::find(std::string_view id, std::string_view context) const {
    const std::string whole = context.empty() ? "" : (std::string(context) + k_end_of_context).append(id);
    const std::string_view key = context.empty() ? id : whole;
    for (uint32_t low = 0, high = number_at(k_count); low < high && !id.empty();) {
        const uint32_t middle = low + (high - low) / 2;
        const int order = string_in(k_ids, middle).compare(key);
        if (order == 0) {
            return string_in(k_words, middle);
        }
        (order < 0 ? low : high) = order < 0 ? middle + 1 : middle;
    }
    return std::nullopt;
}

std::vector<std::pair<std::string_view, std::string_view>> Catalogue::entries(
    std::string_view context) const {
    const std::string prefix = std::string(context) + k_end_of_context;
    std::vector<std::pair<std::string_view, std::string_view>> found;
    for (uint32_t place = 0; place < number_at(k_count); ++place) {
        if (const std::string_view key = string_in(k_ids, place); key.starts_with(prefix)) {
            found.emplace_back(key.substr(prefix.size()), string_in(k_words, place));
        }
    }
    return found;
}

const Catalogue* catalogue_of(std::string_view language) {
    const auto found = catalogues().find(language);
    return found == catalogues().end() ? nullptr : &found->second;
}

std::vector<std::string> languages() {
    std::vector<std::string> names;
    for (const auto& [name, catalogue] : catalogues()) {
        names.push_back(name);
    }
    return names;
}

bool add_language(const std::string& language, std::string bytes) {
    static std::list<std::string> kept;
    auto catalogue = Catalogue::open(kept.emplace_back(std::move(bytes)));
    if (catalogue && !catalogue->is_whole()) {
        catalogue.reset();
    }
    // Messages are compared and stored by their English.
    if (catalogue && language != "en") {
        catalogues().insert_or_assign(language, *catalogue);
    }
    return catalogue.has_value();
}

}  // namespace gpu_report
