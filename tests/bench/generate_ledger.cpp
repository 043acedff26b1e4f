// Writes the ledger that the plugin and sync would have written for the jobs on standard input, one a line:
//   id user account type first_node nodes gpu_mask gpus cpus mem_mb submit start end state
// An end of 0 is a job that still runs. It joins the lines itself, since to_line() would take half an hour
// for the largest benchmark.

#include <array>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <unordered_map>

#include "spank/base/time.h"
#include "spank/record/hostlist.h"
#include "spank/record/state_directory.h"

namespace {

using namespace gpu_report;
using std::to_string;

struct PlannedJob {
    std::string id, user, account, type, gpus, cpus, memory;
    int first_node = 0;
    int nodes = 0;
    unsigned mask = 0;
    Time submit = 0;
    Time start = 0;
    Time end = 0;
    int state = 0;
};

bool read_job(PlannedJob& job) {
    return static_cast<bool>(std::cin >> job.id >> job.user >> job.account >> job.type >> job.first_node >>
                             job.nodes >> job.mask >> job.gpus >> job.cpus >> job.memory >> job.submit >>
                             job.start >> job.end >> job.state);
}

template <typename... Parts>
std::string joined(const Parts&... parts) {
    std::string text;
    text.reserve(600);
    (text.append(parts), ...);
    return text;
}

class Generator {
public:
    Generator(const char* state_dir, const char* cluster, bool is_measured)
        : m_state(state_dir), m_cluster(cluster), m_is_measured(is_measured) {}

    void add(const PlannedJob& job) {
        std::vector<std::string> nodes;
        for (int node = job.first_node; node < job.first_node + job.nodes; ++node) {
            nodes.push_back("gpu" + to_string(10000 + node).substr(1));
        }
        const std::string list = compress_hostlist(nodes);
        const std::string start = to_string(job.start);
        const std::string owner =
            joined(R"(,"user":")", job.user, R"(","account":")", job.account, R"(","partition":"gpu")");
        const std::string name = R"(,"qos":"normal","name":"train-)" + to_string(job.start % 1000) + '"';
        const char* state = job.state == 3   ? "COMPLETED"
                            : job.state == 4 ? "CANCELLED"
                            : job.state == 5 ? "FAILED"
                                             : "TIMEOUT";
        const std::string wait = to_string(job.start - job.submit);
        const std::string waits =
            job.submit > 0 ? joined(R"(,"since_submit":)", wait, R"(,"since_eligible":)", wait) : "";
        const std::string sizes = joined(R"(","nodes":")", list, R"(","cpus":)", job.cpus, R"(,"mib":)",
                                         job.memory, R"(,"billing":)", job.cpus, R"(,"gpus":{")", job.type,
                                         "\":", job.gpus, R"(},"time_limit":604800)", waits, "}");
        const std::string running =
            joined(R"(,"slurm":{"start":)", start, R"(,"seen":)", start, R"(,"state":"RUNNING)", sizes);
        const std::string ended = joined(R"(,"slurm":{"start":)", start, R"(,"end":)", to_string(job.end),
                                         R"(,"state":")", state, sizes);
        for (const std::string& node : nodes) {
            // Only the first node asks the controller.
            const bool is_first = node == nodes.front();
            const std::string held =
                joined(R"(,"restart":0)", owner, is_first ? name : "", R"(,"job_nodes":")", list,
                       R"(","gpus":[)", gpus_of(job, node), R"(],"complete":true)");
            write("start", job, node, job.start, held + (is_first ? running : ""));
            if (job.end > 0) {
                write("end", job, node, job.end, joined(R"(,"start":)", start, held, is_first ? ended : ""));
            }
            if (job.end > 0 && m_is_measured) {
                write("measure", job, node, job.end,
                      joined(R"(,"start":)", start, owner, R"(,"measured":[)", readings_of(job), "]"));
            }
        }
        if (job.end > 0) {
            write("run", job, "", job.end + 60 - job.end % 60,
                  joined(owner, R"(,"group":")", job.user, "\"", name, ended));
        }
    }

    void flush() {
        for (const auto& [month, files] : m_months) {
            const StateDirectory directory = m_state.enter("ledger").enter(m_cluster).enter(month);
            for (const auto& [writer, lines] : files) {
                // open_file() would wait for the disk each time.
                std::ofstream file(joined(directory.path(), "/", writer, ".jsonl"), std::ios::app);
                if (!(file << lines << std::flush)) {
                    throw_errno("write", writer);
                }
            }
        }
        m_months.clear();
        m_bytes = 0;
    }

private:
    static std::string random_hex(std::mt19937_64& chance, size_t digits) {
        std::string text;
        for (uint64_t bits = chance(); text.size() < digits; bits >>= 4U) {
            text += "0123456789abcdef"[bits % 16];
        }
        return text;
    }

    static std::string readings_of(const PlannedJob& job) {
        const Seconds seconds = job.end - job.start;
        std::string list;
        for (int index = 0; job.mask >> index != 0; ++index) {
            const int64_t use = (job.start + index * 37) % 101;
            if ((job.mask >> index & 1U) != 0) {
                list += joined(list.empty() ? "" : ",", R"({"index":)", to_string(index), R"(,"seconds":)",
                               to_string(seconds), R"(,"utilisation":)", to_string(use), R"(,"idle":)",
                               to_string(use < 10 ? seconds : 0), R"(,"peak_mib":)",
                               to_string(job.start % 80'000), R"(,"joules":)",
                               to_string(seconds * (60 + use * 3)), "}");
            }
        }
        return list;
    }

    std::string gpus_of(const PlannedJob& job, const std::string& node) {
        std::array<std::string, 8>& uuids = m_uuids[node];
        std::string list;
        for (unsigned index = 0; index < uuids.size(); ++index) {
            if (uuids[index].empty()) {
                // The same in every run, so that a ledger can be added to.
                std::mt19937_64 own(std::hash<std::string>{}(node) + index);
                uuids[index] = joined("GPU-", random_hex(own, 8), "-", random_hex(own, 4), "-",
                                      random_hex(own, 4), "-", random_hex(own, 4), "-", random_hex(own, 12));
                uuids[index].shrink_to_fit();
            }
            if ((job.mask >> index & 1U) != 0) {
                list += joined(list.empty() ? "" : ",", R"({"index":)", to_string(index), R"(,"type":")",
                               job.type, R"(","uuid":")", uuids[index], R"(","bus_id":"0000:0)",
                               to_string(index), R"(:00.0"})");
            }
        }
        return list;
    }

    void write(const char* kind, const PlannedJob& job, const std::string& node, Time time,
               const std::string& rest) {
        std::string& month = m_month_by_day[time / 86400];
        month = month.empty() ? ledger_month(time) : month;
        const std::string line =
            joined("\n", R"({"v":1,"kind":")", kind, R"(","job":)", job.id, R"(,"cluster":")", m_cluster,
                   node.empty() ? "" : R"(","node":")", node, R"(","time":)", to_string(time), rest,
                   R"(,"source":")", node.empty() ? "sacct" : "plugin", R"(","id":")",
                   random_hex(m_chance, 16), "\"}\n");
        m_months[month][node.empty() ? "sync@head" : node] += line;
        if ((m_bytes += line.size()) > 400'000'000) {
            flush();
        }
    }

    StateDirectory m_state;
    std::string m_cluster;
    bool m_is_measured;
    std::mt19937_64 m_chance{std::random_device{}()};
    std::unordered_map<std::string, std::array<std::string, 8>> m_uuids;
    std::unordered_map<Time, std::string> m_month_by_day;
    std::map<std::string, std::unordered_map<std::string, std::string>> m_months;
    size_t m_bytes = 0;
};

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3 && argc != 4) {
        std::cerr << "usage: generate-ledger STATE_DIR CLUSTER [measured] <jobs.tsv\n";
        return 2;
    }
    std::ios::sync_with_stdio(false);
    Generator generator(argv[1], argv[2], argc == 4);
    for (PlannedJob job; read_job(job);) {
        generator.add(job);
    }
    generator.flush();
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
