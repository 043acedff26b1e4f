#include "reporter/sampler/job_cgroup.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a job's cgroup is found in each of Slurm's layouts, and its page cache does not count") {
    const TemporaryDirectory root;
    const std::string scope = "sys/fs/cgroup/system.slice/slurmstepd.scope/";
    const auto write_v2 = [&](const std::string& name, int seconds, int mib) {
        root.write(scope + name + "/cpu.stat",
                   "usage_usec " + std::to_string(seconds) + "000000\nuser_usec 1\n");
        root.write(scope + name + "/memory.stat",
                   "anon " + std::to_string(mib << 20) + "\nfile 9999999999\nshmem 1048576\nanon_thp 7\n");
    };
    JobCgroup by_id(7, "gpu01", root.path());
    CHECK(!by_id.read(90));
    write_v2("job_7", 40, 499);
    write_v2("job_70", 1, 1);
    CHECK(by_id.read(100) == HostUse{100, 40, 500, 500});
    write_v2("job_7", 65, 99);
    CHECK(by_id.read(110) == HostUse{110, 65, 100, 500, 2.5});
    std::filesystem::remove_all(root.path(scope + "job_7"));
    CHECK(by_id.read(120) == HostUse{110, 65, 100, 500, 2.5});

    for (const auto& [sluid, pid, job] : {std::tuple("sAAAA", "11", "80"), std::tuple("sBBBB", "12", "8")}) {
        write_v2(sluid, std::stoi(job), 9);
        root.write(scope + sluid + "/step_extern/slurm/cgroup.procs", std::string(pid) + "\n");
        root.write("proc/" + std::string(pid) + "/cmdline", "slurmstepd: [" + std::string(job) + ".extern]");
    }
    CHECK(JobCgroup(8, "gpu01", root.path()).read(5) == HostUse{5, 8, 10, 10});

    root.write("sys/fs/cgroup/cpuacct/slurm/uid_1000/job_9/cpuacct.usage", "3500000000\n");
    root.write("sys/fs/cgroup/memory/slurm/uid_1000/job_9/memory.stat",
               "rss 0\ntotal_cache 9\ntotal_rss 2097152\n");
    CHECK(JobCgroup(9, "gpu01", root.path()).read(5) == HostUse{5, 3.5, 2, 2});
}

}  // namespace gpu_report::test
