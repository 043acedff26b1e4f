#include "spank/base/atomic_file.h"

#include <cerrno>
#include <utility>

#include "spank/base/random_id.h"

namespace gpu_report {

AtomicFile::AtomicFile(int directory, std::string label, unsigned mode, std::string temporary)
    : m_directory(directory), m_label(std::move(label)), m_temporary(std::move(temporary)) {
    if (m_temporary.empty()) {
        m_temporary = "." + random_id();
    } else {
        remove_file(directory, m_temporary);
    }
    m_file = create_file(directory, m_temporary, mode);
    if (!m_file) {
        throw_errno("write", m_label);
    }
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : m_directory(other.m_directory),
      m_label(std::move(other.m_label)),
      m_temporary(std::exchange(other.m_temporary, {})),
      m_file(std::move(other.m_file)) {}

AtomicFile::~AtomicFile() {
    m_file.close();
    if (!m_temporary.empty()) {
        remove_file(m_directory, m_temporary);
    }
}

void AtomicFile::write(std::string_view bytes) {
    if (write_all(fd(), bytes) != bytes.size()) {
        throw_errno("write", m_label);
    }
}

void AtomicFile::commit(const std::string& name, Durability durability) {
    const bool flush = durability == Durability::on_disk;
    if ((flush && !flush_file(fd())) || !m_file.close() || !rename_file(m_directory, m_temporary, name)) {
        throw_errno("write", m_label);
    }
    m_temporary.clear();
    if (flush && !flush_directory(m_directory)) {
        throw_errno("write", m_label);
    }
}

}  // namespace gpu_report
