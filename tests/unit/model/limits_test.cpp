#include <string>

#include "reporter/model/limits.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a partition's QOS comes before the job's, unless that has OverPartQOS") {
    Limits limits;
    limits.qos = {{"part", {}}, {"normal", {}}, {"urgent", {}, true}};
    const auto ranking = [&](const char* of_job, const char* of_partition) {
        std::string names;
        for (const Qos* qos : limits.ranked_qos(of_job, of_partition)) {
            names += qos->name + " ";
        }
        return names;
    };
    CHECK(ranking("normal", "part") == "part normal ");
    CHECK(ranking("URGENT", "part") == "urgent part ");
    CHECK(ranking("urgent", "") == "urgent ");
    CHECK(ranking("gone", "part") == "part ");
}

}  // namespace gpu_report::test
