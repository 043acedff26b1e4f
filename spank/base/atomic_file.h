#pragma once

#include <string>
#include <string_view>

#include "spank/base/file.h"

namespace gpu_report {

enum class Durability { cached, on_disk };

// A file that appears under its name, whole, at commit(). Without a commit it is removed. Failures throw
// std::system_error.
class AtomicFile {
public:
    // `directory` must stay open, and `label` names the file in errors. Until the commit the file is called
    // `temporary`, or else has a hidden random name. A directory with one writer does well to give a fixed
    // one, because what a crash left under that name is replaced.
    AtomicFile(int directory, std::string label, unsigned mode, std::string temporary = {});
    AtomicFile(AtomicFile&& other) noexcept;
    AtomicFile& operator=(AtomicFile&&) = delete;
    ~AtomicFile();

    int fd() const { return m_file.get(); }
    void write(std::string_view bytes);
    void commit(const std::string& name, Durability durability = Durability::on_disk);

private:
    int m_directory;
    std::string m_label;
    std::string m_temporary;  // empty once there is nothing to remove
    Fd m_file;
};

}  // namespace gpu_report
