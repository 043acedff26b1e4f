#include "reporter/hosts/queue_text.h"

#include <random>

#include "tests/unit/catch.h"

namespace gpu_report {

TEST_CASE("a job's output loses its escape sequences and nothing else") {
    const std::vector<std::string> texts = {"loss 0.5", "\n", "训练", "[1m", "\r", ";", "]"};
    const std::vector<std::string> escapes = {"\x1b[0m",
                                              "\x1b[38;5;208m",
                                              "\x1b[?25l",
                                              "\x1b[A",
                                              "\x1b(B",
                                              "\x1b]0;a title\a",
                                              "\x1b]8;;https://example.org\x1b\\",
                                              "\x1bM"};
    std::minstd_rand chance(18);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int round = 0; round < 500; ++round) {
        std::string output;
        std::string expected;
        for (int piece = 0; piece < 8; ++piece) {
            const std::string& text = texts[chance() % texts.size()];
            output += text + (chance() % 2 == 0 ? escapes[chance() % escapes.size()] : "");
            expected += text;
        }
        REQUIRE(without_escapes(output) == expected);
        const std::string cut = without_escapes(output.substr(0, chance() % output.size()));
        REQUIRE(expected.starts_with(cut));
    }
    CHECK(without_escapes("a\x1b]never ended\nb") == "a\nb");
}

}  // namespace gpu_report
