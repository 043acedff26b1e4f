#include "reporter/gpu/amd/metrics_table.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

void put(std::string& table, size_t offset, uint64_t value, size_t size) {
    table.resize(std::max(table.size(), offset + size), '\xFF');
    for (size_t i = 0; i < size; ++i) {
        table[offset + i] = static_cast<char>(value >> (8 * i));
    }
}

std::string blank_table(int version, size_t size) {
    std::string table(size, '\xFF');
    put(table, 2, 1 | static_cast<uint64_t>(version) << 8U, 2);
    return table;
}

}  // namespace

TEST_CASE("an MI300's video engines are found behind those for kernels") {
    // The size of each struct, and where its first partition begins.
    for (const auto& [version, size, partition, jpegs] :
         {std::array<size_t, 4>{6, 1664, 312, 32}, {7, 2208, 344, 32}, {8, 3872, 344, 40}}) {
        std::string table = blank_table(static_cast<int>(version), size);
        put(table, partition + 28, 99, 4);
        CHECK(!video_percent_in(table));
        put(table, partition + 32, 7, 2);
        CHECK(video_percent_in(table) == 7);
        put(table, partition + 32 + 2 * (jpegs + 3), 61, 2);
        put(table, partition + 32 + 2 * (jpegs + 4), 88, 8);
        CHECK(video_percent_in(table) == 61);
    }
}

TEST_CASE("a table that lists its entries is read, and no damage makes more than 100% of it") {
    std::string table = blank_table(9, 4);
    put(table, 4, 3, 4);
    const auto add = [&](uint64_t id, uint64_t type, size_t size, const std::vector<uint64_t>& values) {
        put(table, table.size(), type << 20U | id << 10U | values.size(), 8);
        std::ranges::for_each(values, [&](uint64_t value) { put(table, table.size(), value, size); });
    };
    add(7, 6, 8, {90});
    add(40, 4, 4, {95, 96, 97});
    add(42, 2, 2, {12, 0xFFFF, 33});
    CHECK(video_percent_in(table) == 33);
    Chance chance(1);
    for (int round = 0; round < 2000; ++round) {
        CHECK(video_percent_in(chance.mangle(table)) <= 100);
    }
}

}  // namespace gpu_report::test
