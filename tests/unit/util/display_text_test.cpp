#include "reporter/util/display_text.h"

#include <algorithm>

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("Chinese is wrapped between its characters, and other words at spaces") {
    CHECK(wrap("作业正在等待资源", 7, "") == "作业正\n在等待\n资源\n");
    CHECK(wrap("作业正在等待资源", 8, "  ") == "作业正在\n  等待资\n  源\n");
    CHECK(wrap("节点宕机，作业失败。", 8, "") == "节点宕\n机，作业\n失败。\n");
    CHECK(wrap("请运行 gpu-report sync 以补齐", 12, "") == "请运行\ngpu-report\nsync 以补齐\n");
    CHECK(wrap("  a long-word b", 6, " ") == "  a\n long-word\n b\n");
}

TEST_CASE("wrapped Chinese fits, begins no line with punctuation, and loses no character") {
    const std::vector<std::string> words{"作",        "作业",           "正在等待资源",
                                         "块 GPU 的", "运行 --gpus 时", "第3个"};
    const std::vector<std::string> marks{"，", "。", "；", "：", "、", "？", "）", "”", "）。"};
    const auto ink_of = [](std::string text) {
        std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
        return text;
    };
    Chance chance(23);
    for (int round = 0; round < 300; ++round) {
        std::string text;
        for (int count = chance.between(1, 30); count > 0; --count) {
            text += chance.pick(words);
            text += chance.one_in(3) ? chance.pick(marks) : "";
        }
        const auto width = static_cast<size_t>(chance.between(14, 60));
        const std::string indent(static_cast<size_t>(chance.between(0, 4)), ' ');
        const std::string wrapped = wrap(text, width, indent);
        CAPTURE(text, width, wrapped);
        REQUIRE(ink_of(wrapped) == ink_of(text));
        REQUIRE(wrapped.ends_with('\n'));
        REQUIRE((wrapped == text + "\n") == (display_width(text) <= width));
        for (const std::string_view line :
             split(std::string_view(wrapped).substr(0, wrapped.size() - 1), "\n")) {
            const std::string ink = ink_of(std::string(line));
            REQUIRE(!ink.empty());
            REQUIRE(to_valid_utf8(line) == line);
            REQUIRE(display_width(line) <= width);
            REQUIRE(
                std::ranges::none_of(marks, [&](const std::string& mark) { return ink.starts_with(mark); }));
        }
    }
}

}  // namespace gpu_report::test
