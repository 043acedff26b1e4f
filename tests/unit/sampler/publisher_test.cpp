#include "reporter/sampler/publisher.h"

#include <thread>

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a record that becomes ready during a delivery does not wait for the next publication") {
    using namespace std::chrono_literals;
    const TemporaryDirectory state;
    const TemporaryDirectory node;
    spank::Options options;
    options.state_dir = state.path();
    const spank::Spool spool(node.path("spool"));
    spool.save_settings({options, node.write("slurm.conf", "ClusterName=test\n")});
    Publisher publisher(spool, options, "test", "gpu01");
    for (JobId job = 1; job <= 2; ++job) {
        const Record record = start_record(job, "gpu01", k_t0, {0});
        spool.ready().put(spank::observed_name(record), record, Durability::on_disk);
        while (!publisher.publish("{}")) {
            publisher.carry_on(10ms);
        }
        // The writer ends meanwhile. The delivery that then begins is seen to end only by the next call.
        std::this_thread::sleep_for(300ms);
        publisher.carry_on();
    }
    publisher.carry_on(20s);
    CHECK(publisher.problem().english().empty());
    CHECK(spool.ready().names().empty());
}

}  // namespace gpu_report::test
