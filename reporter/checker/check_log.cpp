#include "reporter/checker/check_log.h"

#include <fmt/format.h>
#include <spdlog/details/file_helper.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <ctime>
#include <filesystem>
#include <mutex>
#include <string>

#include "reporter/util/calendar.h"
#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/log.h"

namespace gpu_report {
namespace {

// spdlog's own rotation makes info.1.log of info.log, and sites expect info.log.1.
class RotatingSink : public spdlog::sinks::base_sink<std::mutex> {
public:
    RotatingSink(std::string path, const CheckSettings::Logger& settings)
        : m_path(std::move(path)),
          m_max_bytes(static_cast<size_t>(settings.max_megabytes * (1 << 20))),
          m_backups(settings.backups) {
        open();
    }

protected:
    void sink_it_(const spdlog::details::log_msg& message) override {
        spdlog::memory_buf_t line;
        formatter_->format(message, line);
        if (const size_t size = m_file.size();
            m_max_bytes > 0 && m_backups > 0 && size > 0 && size + line.size() > m_max_bytes) {
            for (int number = m_backups; number > 0; --number) {
                std::rename(name_of(number - 1).c_str(), name_of(number).c_str());
            }
            open();
        }
        m_file.write(line);
        m_file.flush();
    }

    void flush_() override { m_file.flush(); }

private:
    // It names users and their jobs. One that exists keeps its mode.
    void open() {
        std::error_code reported_by_open;
        std::filesystem::create_directories(std::filesystem::path(m_path).parent_path(), reported_by_open);
        create_private_file(m_path, "");
        m_file.open(m_path);
    }

    std::string name_of(int backup) const {
        return backup == 0 ? m_path : fmt::format("{}.{}", m_path, backup);
    }

    std::string m_path;
    size_t m_max_bytes;
    int m_backups;
    spdlog::details::file_helper m_file;
};

}  // namespace

struct CheckLog::Files {
    spdlog::logger logger{"check"};
};

CheckLog::CheckLog(const CheckSettings::Logger& settings, TimeZone zone, bool also_to_stderr)
    : m_files(std::make_shared<Files>()), m_zone(std::move(zone)), m_also_to_stderr(also_to_stderr) {
    const auto add = [&](const std::string& path, spdlog::level::level_enum level) {
        try {
            if (!path.empty()) {
                m_files->logger.sinks()
                    .emplace_back(std::make_shared<RotatingSink>(path, settings))
                    ->set_level(level);
            }
        } catch (const spdlog::spdlog_ex& failure) {
            throw InputError("name_another_log_file"_msg(message_of(failure)));
        }
    };
    add(settings.info_file, spdlog::level::info);
    add(settings.error_file == settings.info_file ? "" : settings.error_file, spdlog::level::err);
    m_files->logger.set_pattern("%v");
}

std::string CheckLog::line_of(std::string_view level, const Message& message) const {
    return fmt::format("{} {}: {}", format_iso(std::time(nullptr), m_zone), level,
                       printable(message.text(default_wording())));
}

void CheckLog::info(const Message& message) const {
    m_files->logger.log(spdlog::level::info, spdlog::string_view_t(line_of("info", message)));
    if (m_also_to_stderr) {
        log_note(message);
    }
}

void CheckLog::error(const Message& message) const {
    m_files->logger.log(spdlog::level::err, spdlog::string_view_t(line_of("error", message)));
    if (m_also_to_stderr) {
        log_error(message);
    }
}

}  // namespace gpu_report
