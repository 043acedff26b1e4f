// Debian 12 and Ubuntu 22.04 have Catch2 2, and later ones have 3. The tests use the names of 2.
#pragma once

#include "reporter/messages/message.h"

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>

using Catch::Approx;

namespace Catch {
inline auto Contains(const std::string& text) {
    return Matchers::ContainsSubstring(text);
}
}  // namespace Catch
#else
#include <catch2/catch.hpp>
#endif

template <>
struct Catch::StringMaker<gpu_report::Message> {
    static std::string convert(const gpu_report::Message& message) {
        return '"' + message.english() + "\" (" + std::string(message.code()) + ")";
    }
};
