#include "reporter/slurm/job_detail.h"

#include <algorithm>
#include <set>

#include "reporter/slurm/fields.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

std::optional<Time> stamped_time(std::string_view text, const std::string& token) {
    return text.starts_with(token) ? parse_epoch(text.substr(token.size())) : std::nullopt;
}

// All that is read of one job's record.
struct DetailRecord {
    std::vector<JobId> named;  // in the text before its first time stamp
    std::string_view trusted;  // from that stamp to MinCPUsNode, where no user writes anything
    // A job could misstate these two, but only for itself.
    std::string_view reservation;
    bool shares_cores = false;
};

std::vector<DetailRecord> detail_records(std::string_view text, const std::string& token) {
    const std::string stamp = " SubmitTime=" + token;
    std::vector<DetailRecord> records;
    for (size_t at = text.find(stamp); at != std::string_view::npos; at = text.find(stamp)) {
        DetailRecord& record = records.emplace_back();
        for (const auto head : scontrol_records(text.substr(0, at), "JobId")) {
            if (const auto id = parse_number<JobId>(head.substr(6, head.find(' ') - 6))) {
                record.named.push_back(*id);
            }
        }
        record.trusted = text.substr(at, text.find(" MinCPUsNode=", at) - at);
        text.remove_prefix(at + record.trusted.size());
        const std::string_view line = text.substr(0, text.find('\n'));
        const KeyValues options(line.substr(0, line.find(" Contiguous=")));
        record.reservation = options.text("Reservation");
        record.shares_cores = options.text("OverSubscribe") == "YES";
    }
    return records;
}

// The jobs that the record could be about.
std::set<JobId> candidates(const DetailRecord& record, const KeyValues& fields, const std::string& token,
                           const std::vector<Job>& jobs) {
    const auto submit = stamped_time(fields.text("SubmitTime"), token);
    const auto start = stamped_time(fields.text("StartTime"), token);
    std::set<JobId> ids;
    for (const JobId id : record.named) {
        const Job* job = find_job(jobs, id);
        if (job != nullptr && job->submit == submit && job->start == start &&
            job->nodes == fields.text("NodeList")) {
            ids.insert(id);
        }
    }
    return ids;
}

}  // namespace

SlurmRequest job_details_request(const std::string& token) {
    return {"job details",
            {"scontrol", "--all", "--local", "--details", "--oneliner", "show", "job"},
            token + "%s"};
}

JobDetail parse_job_detail(std::string_view text) {
    JobDetail detail;
    std::string_view nodes;
    for (const auto word : split_words(text.substr(0, text.find(" MinCPUsNode=")))) {
        if (word.starts_with("JOB_GRES=")) {
            detail.total = unless_null(word.substr(9));
        } else if (word.starts_with("Nodes=")) {
            nodes = word.substr(6);
        } else if (word.starts_with("CPU_IDs=")) {
            for (const std::string& node : hosts_in(nodes)) {
                detail.cpu_ids_by_node[node] = word.substr(8);
            }
        } else if (word.starts_with("GRES=")) {
            for (const std::string& node : hosts_in(nodes)) {
                detail.gres_by_node[node] = unless_null(word.substr(5));
            }
        }
    }
    return detail;
}

std::map<JobId, JobDetail> parse_job_details(std::string_view text, const std::string& token,
                                             const std::vector<Job>& jobs) {
    std::map<JobId, JobDetail> details;
    for (const DetailRecord& record : detail_records(text, token)) {
        if (const size_t gres = record.trusted.find(" JOB_GRES="); gres != std::string_view::npos) {
            const KeyValues fields(record.trusted.substr(0, gres));
            if (const auto ids = candidates(record, fields, token, jobs); ids.size() == 1) {
                JobDetail& detail = details[*ids.begin()] = parse_job_detail(record.trusted.substr(gres));
                detail.resized = stamped_time(fields.text("ResizeTime"), token);
                detail.partition = fields.text("Partition");
                detail.reservation = record.reservation;
                detail.shares_cores = record.shares_cores;
            }
        }
    }
    return details;
}

std::string bare_job_details(std::string_view text, const std::string& token) {
    std::string bare;
    for (const DetailRecord& record : detail_records(text, token)) {
        std::vector<std::string> heads;
        for (const JobId id : record.named) {
            heads.push_back("JobId=" + std::to_string(id));
        }
        bare.append(join(heads, "\n")).append(record.trusted).append(" MinCPUsNode= Reservation=");
        bare.append(record.reservation).append(record.shares_cores ? " OverSubscribe=YES\n" : "\n");
    }
    return bare;
}

}  // namespace gpu_report
