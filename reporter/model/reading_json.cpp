#include "reporter/model/reading_json.h"

#include <array>

namespace gpu_report {
namespace {

struct Number {
    const char* key;
    std::optional<double> Reading::*value;
    double most;
};

constexpr auto k_numbers = std::to_array<Number>({{"utilisation", &Reading::utilisation, 100},
                                                  {"used_mib", &Reading::memory_used_mib, 1e9},
                                                  {"total_mib", &Reading::memory_total_mib, 1e9},
                                                  {"watts", &Reading::power_watts, 1e4},
                                                  {"celsius", &Reading::temperature, 200},
                                                  {"sm", &Reading::sm_activity, 100},
                                                  {"tensor", &Reading::tensor_activity, 100},
                                                  {"dram", &Reading::memory_activity, 100},
                                                  {"memory_busy", &Reading::memory_busy, 100},
                                                  {"limit_watts", &Reading::power_limit_watts, 1e4}});
constexpr std::array k_causes{std::pair("heat", &Reading::is_hot),
                              std::pair("brake", &Reading::is_power_braked),
                              std::pair("cap", &Reading::is_power_capped)};

}  // namespace

Json& store_reading(Json& object, const Reading& reading) {
    for (const Number& number : k_numbers) {
        if (const std::optional<double>& value = reading.*number.value) {
            object.set(number.key, *value);
        }
    }
    for (const auto& [key, is_so] : k_causes) {
        if (reading.*is_so) {
            object.set(key, true);
        }
    }
    return object.set("throttled", std::optional<int>(reading.is_throttled));
}

Reading stored_reading(const cJSON* object) {
    Reading reading;
    for (const Number& number : k_numbers) {
        reading.*number.value = number_in(object, number.key, number.most);
    }
    for (const auto& [key, is_so] : k_causes) {
        reading.*is_so = flag_in(object, key);
    }
    if (const auto throttled = number_in(object, "throttled")) {
        reading.is_throttled = *throttled > 0;
    }
    return reading;
}

}  // namespace gpu_report
