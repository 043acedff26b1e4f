#include "reporter/sources/telemetry/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <memory>

#include "reporter/support/error.h"
#include "reporter/support/subprocess.h"

namespace gpu_report {
namespace {

using Clock = std::chrono::steady_clock;

class Curl {
    static void* load() {
        void* library = dlopen("libcurl.so.4", RTLD_LAZY);
        if (library == nullptr) {
            throw SourceError("telemetry needs libcurl.so.4; install the package libcurl4 or libcurl");
        }
        return library;
    }

    template <typename Function>
    Function* find(const char* name) const {
        return reinterpret_cast<Function*>(dlsym(m_library, name));
    }

    void* m_library = load();

public:
    static const Curl& get() {
        static const Curl curl;
        [[maybe_unused]] static const CURLcode ready = curl.global_init(CURL_GLOBAL_DEFAULT);
        return curl;
    }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CURL_FUNCTION(name) decltype(&::curl_##name) name = find<decltype(::curl_##name)>("curl_" #name)
    CURL_FUNCTION(global_init);
    CURL_FUNCTION(easy_init);
    CURL_FUNCTION(easy_setopt);
    CURL_FUNCTION(easy_getinfo);
    CURL_FUNCTION(easy_strerror);
    CURL_FUNCTION(easy_cleanup);
    CURL_FUNCTION(multi_init);
    CURL_FUNCTION(multi_add_handle);
    CURL_FUNCTION(multi_remove_handle);
    CURL_FUNCTION(multi_perform);
    CURL_FUNCTION(multi_wait);
    CURL_FUNCTION(multi_info_read);
    CURL_FUNCTION(multi_cleanup);
#undef CURL_FUNCTION
};

class Transfer {
public:
    Transfer(CURLM* multi, size_t number, const std::string& url, const HttpLimits& limits,
             const HttpReceiver& receiver)
        : m_receiver(receiver), m_multi(multi), m_number(number), m_max_bytes(limits.max_bytes) {
        const auto set = [&](CURLoption option, auto value) { m_curl.easy_setopt(m_handle, option, value); };
        set(CURLOPT_URL, url.c_str());
        set(CURLOPT_PRIVATE, this);
        set(CURLOPT_WRITEDATA, this);
        set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_FORBID_REUSE, 1L);
        set(CURLOPT_BUFFERSIZE, 8192L);
        if (!limits.use_proxy) {
            set(CURLOPT_NOPROXY, "*");
        }
#if LIBCURL_VERSION_NUM >= 0x075700
        set(CURLOPT_QUICK_EXIT, 1L);  // else giving up waits for a name server that hangs
#endif
        m_curl.multi_add_handle(multi, m_handle);
    }
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer() {
        m_curl.multi_remove_handle(m_multi, m_handle);
        m_curl.easy_cleanup(m_handle);
    }

    size_t number() const {
        return m_number;
    }

    const HttpReply& finish(CURLcode code) {
        m_curl.easy_getinfo(m_handle, CURLINFO_RESPONSE_CODE, &m_reply.status);
        if (code != CURLE_OK) {
            m_reply.problem = code == CURLE_WRITE_ERROR
                                  ? fmt::format("the reply is past the limit of {} MiB", m_max_bytes >> 20U)
                                  : m_curl.easy_strerror(code);
        }
        return m_reply;
    }

private:
    static size_t on_data(char* data, size_t /*size*/, size_t count, void* self) {
        auto& transfer = *static_cast<Transfer*>(self);
        if ((transfer.m_bytes += count) > transfer.m_max_bytes) {
            return 0;
        }
        transfer.m_receiver.on_body(transfer.m_number, {data, count});
        return count;
    }

    const Curl& m_curl = Curl::get();
    const HttpReceiver& m_receiver;
    CURLM* m_multi;
    CURL* m_handle = m_curl.easy_init();
    size_t m_number;
    size_t m_max_bytes;
    size_t m_bytes = 0;
    HttpReply m_reply;
};

}  // namespace

void fetch_all(const std::vector<std::string>& urls, const HttpLimits& limits, const HttpReceiver& receiver) {
    const auto deadline = Clock::now() + limits.timeout;
    const Curl& curl = Curl::get();
    raise_open_file_limit();
    const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi(curl.multi_init(), curl.multi_cleanup);
    std::vector<std::unique_ptr<Transfer>> transfers;
    transfers.reserve(urls.size());
    for (const std::string& url : urls) {
        transfers.push_back(std::make_unique<Transfer>(multi.get(), transfers.size(), url, limits, receiver));
    }
    for (int running = 1; running > 0 && Clock::now() < deadline;) {
        curl.multi_perform(multi.get(), &running);
        int left = 0;
        while (const CURLMsg* message = curl.multi_info_read(multi.get(), &left)) {
            Transfer* done = nullptr;
            curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &done);
            receiver.on_done(done->number(), done->finish(message->data.result));
            transfers[done->number()].reset();
        }
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        if (running > 0 && wait > 0) {
            curl.multi_wait(multi.get(), nullptr, 0, static_cast<int>(wait), nullptr);
        }
    }
    for (const auto& transfer : transfers) {
        if (transfer) {
            receiver.on_done(transfer->number(), {0, "no answer in time"});
        }
    }
}

std::string url_encode(std::string_view text) {
    std::string encoded;
    for (const char c : text) {
        encoded += std::isalnum(static_cast<unsigned char>(c)) != 0
                       ? std::string(1, c)
                       : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return encoded;
}

}  // namespace gpu_report
