#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/message.h"

namespace gpu_report {

struct HttpReply {
    long status = 0;
    Message problem;        // why there is no reply
    std::string head = {};  // the status line and the headers, with the empty line after them
};

struct HttpOptions {
    std::chrono::milliseconds timeout;
    size_t max_bytes = 0;
    bool use_proxy = false;
    bool accepts_gzip = false;
    std::vector<std::string> headers = {};  // each as "Name: value"
};

// Both get the number of the URL.
struct HttpReceiver {
    std::function<void(size_t, std::string_view piece)> on_body;
    std::function<void(size_t, const HttpReply&)> on_done;
};

// Fetches all URLs at once, under one deadline. Throws SourceError if libcurl is missing.
void fetch_all(const std::vector<std::string>& urls, const HttpOptions& options,
               const HttpReceiver& receiver);

HttpReply fetch(const std::string& url, const HttpOptions& options, std::string& body);

// Its "host:port". Empty if it has no scheme.
std::string_view authority_of(std::string_view url);

std::string url_encode(std::string_view text);
std::string url_decode(std::string_view text);

}  // namespace gpu_report
