#include "reporter/util/http_client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <memory>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/shared_library.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {
namespace {

using Clock = std::chrono::steady_clock;

struct Curl {
    static const Curl& get() {
        static const Curl curl;
        [[maybe_unused]] static const CURLcode ready = curl.curl_global_init(CURL_GLOBAL_DEFAULT);
        return curl;
    }

    BundledLibrary library{"libcurl.so.4", "curl_missing"_msg};
    BUNDLED_FUNCTION(curl_global_init);
    BUNDLED_FUNCTION(curl_easy_init);
    BUNDLED_FUNCTION(curl_easy_setopt);
    BUNDLED_FUNCTION(curl_easy_getinfo);
    BUNDLED_FUNCTION(curl_easy_strerror);
    BUNDLED_FUNCTION(curl_easy_cleanup);
    BUNDLED_FUNCTION(curl_multi_init);
    BUNDLED_FUNCTION(curl_multi_add_handle);
    BUNDLED_FUNCTION(curl_multi_remove_handle);
    BUNDLED_FUNCTION(curl_multi_perform);
    BUNDLED_FUNCTION(curl_multi_wait);
    BUNDLED_FUNCTION(curl_multi_info_read);
    BUNDLED_FUNCTION(curl_multi_cleanup);
    BUNDLED_FUNCTION(curl_slist_append);
    BUNDLED_FUNCTION(curl_slist_free_all);
};

// A libcurl that is compiled in does not know where this distribution has them. Null for libcurl's own
// choice.
const char* certificate_authorities() {
#ifdef GPU_REPORT_SINGLE_FILE
    for (const char* path : std::initializer_list<const char*>{
             std::getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
        if (path != nullptr && path_exists(path)) {
            return path;
        }
    }
#endif
    return nullptr;
}

class Transfer {
public:
    Transfer(CURLM* multi, size_t number, const std::string& url, const HttpOptions& options,
             const HttpReceiver& receiver)
        : m_receiver(receiver), m_multi(multi), m_number(number), m_max_bytes(options.max_bytes) {
        const auto set = [&](CURLoption option, auto value) {
            m_curl.curl_easy_setopt(m_handle, option, value);
        };
        set(CURLOPT_URL, url.c_str());
        set(CURLOPT_PRIVATE, this);
        set(CURLOPT_WRITEDATA, this);
        set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
        set(CURLOPT_HEADERDATA, &m_reply.head);
        set(CURLOPT_HEADERFUNCTION, &Transfer::on_header);
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_FORBID_REUSE, 1L);
        set(CURLOPT_BUFFERSIZE, 8192L);
        for (const std::string& header : options.headers) {
            m_headers = m_curl.curl_slist_append(m_headers, header.c_str());
        }
        set(CURLOPT_HTTPHEADER, m_headers);
        if (options.accepts_gzip) {
            set(CURLOPT_ACCEPT_ENCODING, "gzip");
        }
        if (static const char* const authorities = certificate_authorities(); authorities != nullptr) {
            set(CURLOPT_CAINFO, authorities);
        }
        if (!options.use_proxy) {
            set(CURLOPT_NOPROXY, "*");
        }
#if LIBCURL_VERSION_NUM >= 0x075700
        set(CURLOPT_QUICK_EXIT, 1L);  // else giving up waits for a name server that hangs
#endif
        m_curl.curl_multi_add_handle(multi, m_handle);
    }
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer() {
        m_curl.curl_multi_remove_handle(m_multi, m_handle);
        m_curl.curl_easy_cleanup(m_handle);
        m_curl.curl_slist_free_all(m_headers);
    }

    size_t number() const {
        return m_number;
    }

    const HttpReply& finish(CURLcode code) {
        m_curl.curl_easy_getinfo(m_handle, CURLINFO_RESPONSE_CODE, &m_reply.status);
        if (code != CURLE_OK) {
            m_reply.problem = code == CURLE_WRITE_ERROR ? "reply_past_limit"_msg(m_max_bytes >> 20U)
                                                        : verbatim(m_curl.curl_easy_strerror(code));
        }
        return m_reply;
    }

private:
    static size_t on_header(char* data, size_t /*size*/, size_t count, void* head) {
        constexpr size_t k_longest_head = 1 << 20;
        return static_cast<std::string*>(head)->append(data, count).size() > k_longest_head ? 0 : count;
    }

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
    CURL* m_handle = m_curl.curl_easy_init();
    curl_slist* m_headers = nullptr;
    size_t m_number;
    size_t m_max_bytes;
    size_t m_bytes = 0;
    HttpReply m_reply;
};

}  // namespace

void fetch_all(const std::vector<std::string>& urls, const HttpOptions& options,
               const HttpReceiver& receiver) {
    const auto deadline = Clock::now() + options.timeout;
    const Curl& curl = Curl::get();
    raise_open_file_limit();
    const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi(curl.curl_multi_init(),
                                                              curl.curl_multi_cleanup);
    std::vector<std::unique_ptr<Transfer>> transfers;
    transfers.reserve(urls.size());
    for (const std::string& url : urls) {
        transfers.push_back(
            std::make_unique<Transfer>(multi.get(), transfers.size(), url, options, receiver));
    }
    for (int running = 1; running > 0 && Clock::now() < deadline;) {
        curl.curl_multi_perform(multi.get(), &running);
        int left = 0;
        while (const CURLMsg* message = curl.curl_multi_info_read(multi.get(), &left)) {
            Transfer* done = nullptr;
            curl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &done);
            receiver.on_done(done->number(), done->finish(message->data.result));
            transfers[done->number()].reset();
        }
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        if (running > 0 && wait > 0) {
            curl.curl_multi_wait(multi.get(), nullptr, 0, static_cast<int>(wait), nullptr);
        }
    }
    for (const auto& transfer : transfers) {
        if (transfer) {
            receiver.on_done(transfer->number(), {0, "no_answer_in_time"_msg});
        }
    }
}

HttpReply fetch(const std::string& url, const HttpOptions& options, std::string& body) {
    HttpReply reply;
    fetch_all({url}, options,
              {[&](size_t, std::string_view piece) { body += piece; },
               [&](size_t, const HttpReply& got) { reply = got; }});
    return reply;
}

std::string_view authority_of(std::string_view url) {
    const size_t scheme_end = url.find("://");
    url.remove_prefix(scheme_end == std::string_view::npos ? url.size() : scheme_end + 3);
    return url.substr(0, url.find('/'));
}

std::string url_decode(std::string_view text) {
    std::string decoded;
    for (size_t i = 0; i < text.size(); ++i) {
        unsigned char byte = 0;
        const bool is_escape =
            text[i] == '%' && i + 2 < text.size() &&
            std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
        decoded += is_escape ? static_cast<char>(byte) : text[i];
        i += is_escape ? 2 : 0;
    }
    return decoded;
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
