#include "reporter/cli/held_answer.h"

#include <system_error>

#include "reporter/cli/commands.h"
#include "reporter/util/file_system.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_held_in_memory = 4 << 20;
constexpr const char* k_held_file = "a temporary file";

}  // namespace

void HeldAnswer::add(std::string_view text) {
    if ((m_text += text).size() <= k_most_held_in_memory) {
        return;
    }
    try {
        if (!m_file) {
            m_file = open_temporary_file("");
        }
        if (write_all(m_file.get(), m_text) != m_text.size()) {
            throw_errno("write", k_held_file);
        }
    } catch (const std::system_error& error) {
        throw SourceError("temporary_answer_file_failed"_msg(error.code().message()));
    }
    m_file_size += m_text.size();
    m_text.clear();
}

void HeldAnswer::release() {
    if (m_file) {
        read_pieces(m_file.get(), 0, m_file_size, k_held_file, write_answer);
    }
    write_answer(m_text);
}

}  // namespace gpu_report
