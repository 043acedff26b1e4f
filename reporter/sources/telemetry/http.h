#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

struct HttpReply {
    long status = 0;
    std::string problem;  // why there is no reply
};

struct HttpLimits {
    std::chrono::milliseconds timeout;
    size_t max_bytes = 0;
    bool use_proxy = false;
};

// Both get the number of the URL.
struct HttpReceiver {
    std::function<void(size_t, std::string_view piece)> on_body;
    std::function<void(size_t, const HttpReply&)> on_done;
};

// Fetches all URLs at once, under one deadline. Throws SourceError if
// libcurl is missing: it is loaded only now, because it takes longer to load than most answers take.
void fetch_all(const std::vector<std::string>& urls, const HttpLimits& limits, const HttpReceiver& receiver);

std::string url_encode(std::string_view text);

}  // namespace gpu_report
