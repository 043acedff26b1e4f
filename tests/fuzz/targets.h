#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpu_report::test {

// Gives any bytes to one kind of parser. Aborts if a property does not hold.
using FuzzTarget = void (*)(std::string_view bytes);

// By the name of its file in seeds/.
const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace gpu_report::test
