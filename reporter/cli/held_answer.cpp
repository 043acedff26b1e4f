#include "reporter/cli/held_answer.h"

#include <array>
#include <system_error>

#include "reporter/cli/commands.h"
#include "reporter/model/history.h"
#include "reporter/util/compression.h"
#include "reporter/util/file_system.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_held_in_memory = 4 << 20;
constexpr const char* k_held_file = "a temporary file";
constexpr int k_fast_level = -1;
// At this level zstd only stores.
constexpr int k_store_level = -100'000;
constexpr size_t k_most_stored = 512 << 20;

}  // namespace

// Compression slows a list by a sixth. But a million jobs are gigabytes of JSON, and a login node's /tmp is
// small or is its memory.
void HeldAnswer::add(std::string_view text) {
    if ((m_text += text).size() <= k_most_held_in_memory) {
        return;
    }
    const int level = (m_bytes_before += m_text.size()) <= k_most_stored ? k_store_level : k_fast_level;
    std::array<std::string, k_lanes> frames;
    const size_t share = m_text.size() / k_lanes + 1;
    for_each_in_parallel(k_lanes, k_lanes, [&](size_t i) {
        frames.at(i) = compress_zstd(std::string_view(m_text).substr(i * share, share), level);
    });
    try {
        if (!m_file) {
            m_file = open_temporary_file("");
        }
        for (const std::string& frame : frames) {
            if (write_all(m_file.get(), frame) != frame.size()) {
                throw_errno("write", k_held_file);
            }
        }
    } catch (const std::system_error& error) {
        throw SourceError("temporary_answer_file_failed"_msg(error.code().message()));
    }
    m_text.clear();
}

void HeldAnswer::release() {
    if (m_file) {
        read_decompressed(m_file.get(), k_held_file,
                          [](std::string_view piece, uint64_t) { write_answer(piece); });
    }
    write_answer(m_text);
}

}  // namespace gpu_report
