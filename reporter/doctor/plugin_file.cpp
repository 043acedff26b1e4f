#include "reporter/doctor/plugin_file.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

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

}  // namespace

std::string release_of_plugin(std::string_view file) {
    constexpr std::string_view k_symbol("plugin_version\0", 15);
    const auto head = item_at<Elf64_Ehdr>(file, 0);
    const auto section = [&](uint64_t number) {
        return item_at<Elf64_Shdr>(file, head.e_shoff + number * sizeof(Elf64_Shdr));
    };
    for (uint64_t number = 0; file.starts_with(ELFMAG) && number < head.e_shnum; ++number) {
        const Elf64_Shdr table = section(number);
        for (uint64_t at = 0;
             table.sh_type == SHT_DYNSYM && at < std::min<uint64_t>(table.sh_size, file.size());
             at += sizeof(Elf64_Sym)) {
            const auto symbol = item_at<Elf64_Sym>(file, table.sh_offset + at);
            if (file.substr(
                        std::min<uint64_t>(section(table.sh_link).sh_offset + symbol.st_name, file.size()))
                    .starts_with(k_symbol)) {
                const Elf64_Shdr home = section(symbol.st_shndx);
                const auto version = item_at<uint32_t>(file, symbol.st_value - home.sh_addr + home.sh_offset);
                return fmt::format("{}.{:02}", version >> 16U, (version >> 8U) & 0xFFU);
            }
        }
    }
    return {};
}

}  // namespace gpu_report
