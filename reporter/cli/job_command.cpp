#include "reporter/cli/job_command.h"

#include "reporter/cli/job_logs.h"
#include "reporter/cli/loop.h"
#include "reporter/diagnosis/log_error.h"
#include "reporter/reports/jobs/judge.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_logs_read = 200;
constexpr size_t k_most_logs_shown = 3;
constexpr size_t k_lines_of_running_job = 10;

struct JobLog {
    JobInAnswer job;
    std::string path;
    LogError error;
};

bool asks_for(const Options& options, std::string_view word) {
    const std::vector<std::string> jobs = options.list("job");
    return jobs.size() == 1 && equals_ignoring_case(jobs.front(), word);
}

class JobQuestion {
public:
    JobQuestion(const Invocation& call, const Ask& ask) : m_ask(ask), m_logs(call.settings) {}

    Answer answer(const Query& query, const Style& style) {
        return with_logs(m_ask(query, style), query, style);
    }

    Answer with_logs(Answer result, Query query, const Style& style) {
        const Format format = format_in(query.options);
        std::vector<Message> notes;
        const std::vector<JobLog> logs = read_logs(result.jobs, query.options, notes);
        for (const JobLog& log : logs) {
            if (const std::string_view cause = name_of(log.error.cause);
                !cause.empty() && cause != log.job.cause) {
                query.options.add(k_log_cause, std::to_string(log.job.id) + "=" + std::string(cause));
            }
        }
        if (query.options.has(k_log_cause)) {
            result = m_ask(query, style);
        }
        std::ranges::move(notes, std::back_inserter(result.notes));
        if (format == Format::text) {
            result.text += logs_text(logs, style);
        } else if (format == Format::json && !logs.empty() && result.text.starts_with('{')) {
            result.text.insert(1, "\"logs\":" + logs_json(logs).print() + ",");
        }
        return result;
    }

private:
    std::vector<JobLog> read_logs(std::vector<JobInAnswer> jobs, const Options& options,
                                  std::vector<Message>& notes) {
        const bool is_watched = options.has("now") && jobs.size() == 1 && !asks_for(options, "active");
        std::erase_if(jobs, [&](const JobInAnswer& job) {
            const bool has_died = !job.cause.empty() && job.cause != "completed" &&
                                  job.cause != "cancelled" && job.cause != "preempted";
            return job.id == 0 || !(has_died || is_watched) || options.has("no-log") ||
                   job.user != current_user();
        });
        jobs.resize(std::min(jobs.size(), k_most_logs_read));
        const auto ends = m_logs.read(jobs, notes);
        std::vector<JobLog> logs;
        for (size_t i = 0; i < jobs.size(); ++i) {
            std::vector<JobLog> own;
            for (const auto& [path, text] : ends[i]) {
                own.push_back(
                    {jobs[i], path,
                     jobs[i].is_over && jobs[i].cause != "completed"
                         ? last_error_in(text)
                         : LogError{"", Cause::unknown, {}, last_lines_of(text, k_lines_of_running_job)}});
            }
            // Of its output and its errors, the one that tells more.
            const auto best = std::ranges::max_element(own, {}, [](const JobLog& log) {
                return std::pair(log.error.cause != Cause::unknown, !log.error.kind.empty());
            });
            if (best != own.end() && !best->error.kind.empty()) {
                own = {*best};
            }
            std::ranges::move(own, std::back_inserter(logs));
        }
        return logs;
    }

    static std::string logs_text(const std::vector<JobLog>& logs, const Style& style) {
        std::string text;
        for (const auto& [job, path, error] :
             std::span(logs).first(std::min(logs.size(), k_most_logs_shown))) {
            text +=
                "\n" + style.line(error.kind.empty() ? "end_of_log"_msg(path) : "last_error_in_log"_msg(path),
                                  ink::k_bold);
            for (const std::string& line : error.lines) {
                text += "  " + line + "\n";
            }
            text += error.meaning.empty() ? "" : style.line(error.meaning);
        }
        return text;
    }

    static Json logs_json(const std::vector<JobLog>& logs) {
        Json list = Json::array();
        for (const auto& [job, path, error] : logs) {
            Json log = Json::object();
            log.set("display_id", job.display_id).set("path", path).set("error", text_or_null(error.kind));
            list.add(log.set("lines", error.lines));
        }
        return list;
    }

    const Ask& m_ask;
    JobLogs m_logs;
};

// So that "last" stays the job that it was.
void pin_jobs(Query& query, const Answer& answer) {
    if (asks_for(query.options, "last") && !answer.jobs.empty()) {
        query.options.remove("job");
        query.options.add("job", answer.jobs.front().whole_id());
    }
}

ExitCode wait_for_end(Query query, const Invocation& call, const Ask& ask) {
    Answer result = ask(query, call.style);
    pin_jobs(query, result);
    if (result.is_worth_waiting) {
        log_note("waiting_for_job"_msg);
    }
    ask_while_worth_waiting(result, {1, 30}, [&] { result = ask(query, call.style); });
    // All that it tells of a job that has ended is there without this.
    query.options.remove("now");
    result = JobQuestion(call, ask).with_logs(std::move(result), query, call.style);
    result.is_no = result.jobs.empty() || !std::ranges::all_of(result.jobs, [](const JobInAnswer& job) {
                       return job.cause == "completed";
                   });
    return call.print(result);
}

}  // namespace

ExitCode run_job_query(Query query, const Invocation& call, const Ask& ask) {
    Options& options = query.options;
    const auto seconds = options.positive<double>("loop");
    if (!seconds && !options.has("wait")) {
        return call.print(JobQuestion(call, ask).answer(query, call.style));
    }
    start_launcher();
    options.remove("now");
    options.add("now");
    if (!seconds) {
        return wait_for_end(std::move(query), call, ask);
    }
    JobQuestion question(call, ask);
    const bool is_list = asks_for(options, "active");
    const auto make_page = [&](const Style& style, const std::string& opened) {
        Query one = query;
        if (!opened.empty()) {
            one.options.remove("job");
            // The waiting tasks of an array are one line.
            one.options.add("job", opened.substr(0, opened.find("_[")));
        }
        Answer page = question.answer(one, style);
        pin_jobs(query, page);
        page.as_of = page.as_of.value_or(current_time());
        page.jobs.resize(is_list && opened.empty() ? page.jobs.size() : 0);
        return page;
    };
    keep_asking(make_page, *seconds, call);
}

}  // namespace gpu_report
