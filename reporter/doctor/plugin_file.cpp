#include "reporter/doctor/plugin_file.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace gpu_report {
namespace {

// All zeros if it is not within the file.
template <typename Item>
Item item_at(std::string_view file, uint64_t offset) {
    Item item{};
    if (offset <= file.size() && sizeof item <= file.size() - offset) {
        std::memcpy(&item, file.data() + offset, sizeof item);
    }
    return item;
}

Elf64_Shdr section_of(std::string_view file, uint64_t number) {
    return item_at<Elf64_Shdr>(file, item_at<Elf64_Ehdr>(file, 0).e_shoff + number * sizeof(Elf64_Shdr));
}

std::optional<Elf64_Sym> find_symbol(std::string_view file, std::string_view name) {
    const std::string terminated = std::string(name) + '\0';
    const uint64_t sections = file.starts_with(ELFMAG) ? item_at<Elf64_Ehdr>(file, 0).e_shnum : 0;
    for (uint64_t number = 0; number < sections; ++number) {
        const Elf64_Shdr table = section_of(file, number);
        for (uint64_t at = 0;
             table.sh_type == SHT_DYNSYM && at < std::min<uint64_t>(table.sh_size, file.size());
             at += sizeof(Elf64_Sym)) {
            const auto symbol = item_at<Elf64_Sym>(file, table.sh_offset + at);
            const uint64_t name_at = section_of(file, table.sh_link).sh_offset + symbol.st_name;
            if (file.substr(std::min<uint64_t>(name_at, file.size())).starts_with(terminated)) {
                return symbol;
            }
        }
    }
    return std::nullopt;
}

}  // namespace

std::string release_of_plugin(std::string_view file) {
    const auto symbol = find_symbol(file, "plugin_version");
    if (!symbol) {
        return {};
    }
    const Elf64_Shdr home = section_of(file, symbol->st_shndx);
    const auto version = item_at<uint32_t>(file, symbol->st_value - home.sh_addr + home.sh_offset);
    return fmt::format("{}.{:02}", version >> 16U, (version >> 8U) & 0xFFU);
}

}  // namespace gpu_report
