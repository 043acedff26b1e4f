#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "reporter/config/settings.h"
#include "reporter/hosts/env_copy.h"
#include "reporter/http/message.h"

namespace gpu_report {

// The routes with which the one user of `ui` works on their servers. They throw what the commands throw.
class HostApi {
public:
    // `on_change` is called after the list of servers has changed.
    HostApi(const Settings& settings, std::function<void()> on_change)
        : m_settings(settings), m_on_change(std::move(on_change)) {}

    // `route` is the path after /api/v1/hosts/.
    Json get(std::string_view route, const HttpRequest& request);
    HttpResponse whole_log(const HttpRequest& request) const;
    Json post(std::string_view route, const cJSON* form);

private:
    struct Copy {
        CopyRequest request;
        CopyProgress progress{"check"};
        CopyResult result;
        Message error;
        std::atomic<bool> is_cancelled = false;
    };

    SshHost host_named(std::string_view alias) const;
    Json change_list(std::string_view action, const cJSON* form);
    Json change_queue(std::string_view action, const cJSON* form);
    Copy& copy_in(const cJSON* form);
    void start_copy(const CopyRequest& request);
    Json copies_json();

    const Settings& m_settings;
    std::function<void()> m_on_change;
    std::mutex m_mutex;
    std::deque<Copy> m_copies;  // never shrinks, because threads point into it
};

}  // namespace gpu_report
