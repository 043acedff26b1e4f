#include "reporter/scheduler/limits/limit_text.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a GPU's memory and utilisation are not types of GPU") {
    CHECK(amount_text("gres/gpu", 1).english() == "1 GPU");
    CHECK(amount_text("gres/gpu:a100", 2).english() == "2 a100 GPUs");
    for (const std::string resource : {"gres/gpumem", "gres/gpuutil"}) {
        CHECK(amount_text(resource, 2).english() == "2 of " + resource);
    }
}

}  // namespace gpu_report::test
