#include "reporter/web/login/transport.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

bool may_carry_password(const std::string& peer, HttpRequest::Pairs headers, const std::string& url = "") {
    SidecarSettings serve;
    serve.url = url;
    serve.proxy_addresses = {"192.0.2.5"};
    return Transport(serve).is_protected({"POST", "/api/v1/login", {}, std::move(headers), "", peer});
}

}  // namespace

TEST_CASE("a password may come from this machine, or through a tunnel") {
    CHECK(may_carry_password("127.0.0.1", {{"host", "127.0.0.1:8080"}}));
    CHECK(may_carry_password("::1", {{"host", "localhost:9000"}, {"origin", "http://localhost:9000"}}));
}

TEST_CASE("no header makes another machine a proxy") {
    CHECK(!may_carry_password("192.0.2.9", {{"host", "localhost"}}));
    CHECK(!may_carry_password("192.0.2.9", {{"origin", "https://gpu.test"}, {"x-forwarded-proto", "https"}},
                              "https://gpu.test"));
}

TEST_CASE("a proxy passes passwords on only if it was reached with TLS") {
    const std::string proxy = GENERATE("127.0.0.1", "192.0.2.5");
    CHECK(may_carry_password(proxy, {{"origin", "https://gpu.test"}}));
    CHECK(may_carry_password(proxy, {{"x-forwarded-proto", "HTTPS"}}));
    CHECK(may_carry_password(proxy, {{"forwarded", "for=192.0.2.9;proto=\"https\""}}));
    CHECK(may_carry_password(proxy, {{"host", "gpu.test"}}, "https://gpu.test"));

    CHECK(!may_carry_password(proxy, {{"host", "gpu.test"}}));
    CHECK(!may_carry_password(proxy, {{"host", "127.0.0.1"}, {"x-forwarded-for", "192.0.2.9"}}));
    CHECK(!may_carry_password(proxy, {{"host", "127.0.0.1"}, {"origin", "http://gpu.test"}},
                              "https://gpu.test"));
    CHECK(!may_carry_password(proxy, {{"forwarded", "proto=http"}}, "https://gpu.test"));
    CHECK(!may_carry_password(proxy, {{"origin", "https://gpu.test"}, {"x-forwarded-proto", "https, http"}}));
}

}  // namespace gpu_report::test
