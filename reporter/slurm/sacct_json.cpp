#include "reporter/slurm/sacct_json.h"

#include <cjson/cJSON.h>
#include <fmt/core.h>

#include <utility>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A job's steps are listed inside it.
constexpr size_t k_max_json_bytes = 64 << 20;

const cJSON* member(const cJSON* object, const char* key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

// A number is plain or, since 23.02, {"set", "infinite", "number"}. Slurm's values for none are the highest.
std::optional<int64_t> slurm_number(const cJSON* object, const char* key) {
    const cJSON* wrapped = member(object, key);
    const auto number = flag_in(wrapped, "set") && !flag_in(wrapped, "infinite")
                            ? number_in(wrapped, "number")
                            : number_in(object, key);
    return number >= 0 && number < 0xFFFF'FFFE ? std::optional(static_cast<int64_t>(*number)) : std::nullopt;
}

std::string digits_of(std::optional<int64_t> number) {
    return number ? std::to_string(*number) : "";
}

std::string display_id_in(const cJSON* job) {
    for (const auto& [key, place, mark] :
         {std::tuple("array", "task_id", '_'), std::tuple("het", "job_offset", '+')}) {
        const auto parent = slurm_number(member(job, key), "job_id");
        if (const auto position = slurm_number(member(job, key), place); parent > 0 && position) {
            return fmt::format("{}{}{}", *parent, mark, *position);
        }
    }
    return digits_of(slurm_number(job, "job_id"));
}

std::string allocation_in(const cJSON* job) {
    std::vector<std::string> parts;
    for (const cJSON* tres : items_in(member(job, "tres"), "allocated")) {
        const std::string_view type = text_in(tres, "type");
        if (type == "cpu" || type == "gres") {
            parts.push_back(fmt::format("{}{}{}={:.0f}", type, type == "gres" ? "/" : "",
                                        text_in(tres, "name"), number_in(tres, "count").value_or(-1)));
        } else if (const auto mib = slurm_number(tres, "count"); type == "mem" && mib) {
            parts.push_back(fmt::format("mem={}M", *mib));
        }
    }
    return join(parts, ",");
}

SacctJob unreadable_job(Message problem) {
    SacctJob job;
    job.kind = SacctJob::Kind::unreadable;
    job.problem = std::move(problem);
    return job;
}

SacctJob read_json_job(const cJSON* job, bool lacks_start) {
    const cJSON* times = member(job, "time");
    if (times == nullptr || member(job, "tres") == nullptr) {
        return unreadable_job("json_job_lacks_time"_msg);
    }
    const auto time_at = [&](const char* key) {
        const auto time = slurm_number(times, key);
        return time > 0 ? time : std::nullopt;
    };
    auto start = time_at("start");
    const auto end = time_at("end");
    const auto elapsed = slurm_number(times, "elapsed");
    const auto suspended = slurm_number(times, "suspended");
    if (lacks_start && !end && elapsed > 0) {
        return unreadable_job("json_lacks_start"_msg);
    }
    if (lacks_start) {
        start = end && elapsed ? std::optional(*end - *elapsed - suspended.value_or(0)) : std::nullopt;
    }
    const cJSON* state = member(member(job, "state"), "current");
    const char* first_state = cJSON_GetStringValue(cJSON_IsArray(state) != 0 ? state->child : state);
    const auto text = [&](const char* key) { return std::string(text_in(job, key)); };
    const std::vector<std::tuple<SacctColumn, const char*, std::string>> values{
        {SacctColumn::job_id, "job_id", display_id_in(job)},
        {SacctColumn::job_id_raw, "job_id", digits_of(slurm_number(job, "job_id"))},
        {SacctColumn::cluster, "cluster", text("cluster")},
        {SacctColumn::user, "user",
         text("user").empty() ? std::string(text_in(member(job, "association"), "user")) : text("user")},
        {SacctColumn::group, "group", text("group")},
        {SacctColumn::account, "account", text("account")},
        {SacctColumn::partition, "partition", text("partition")},
        {SacctColumn::qos, "qos", text("qos")},
        {SacctColumn::name, "name", text("name")},
        {SacctColumn::node_list, "nodes", text("nodes")},
        {SacctColumn::restarts, "restart_cnt", digits_of(slurm_number(job, "restart_cnt"))},
        {SacctColumn::state, "state", first_state == nullptr ? "" : first_state},
        {SacctColumn::submit, "time.submission", digits_of(time_at("submission"))},
        {SacctColumn::eligible, "time.eligible", digits_of(time_at("eligible"))},
        {SacctColumn::start, "time.start", digits_of(start)},
        {SacctColumn::end, "time.end", digits_of(end)},
        {SacctColumn::elapsed_raw, "time.elapsed", digits_of(elapsed)},
        {SacctColumn::suspended, "time.suspended", suspended ? "0:" + digits_of(suspended) : ""},
        {SacctColumn::time_limit_raw, "time.limit", digits_of(time_at("limit"))},
        {SacctColumn::tres, "tres.allocated", allocation_in(job)}};
    SacctRow row;
    for (const auto& [column, key, value] : values) {
        if (!fits_column(column, value)) {
            return unreadable_job("cannot_read_value_as"_msg(quote(value), key));
        }
        row.set(column, value);
    }
    // Its times are epoch seconds, and need no zone.
    return read_sacct_row(row, TimeZone());
}

}  // namespace

bool begins_json(std::string_view text) {
    text = trim(text);
    // A shell's prompt can begin with a bracket too.
    return text.starts_with('{') || (text.starts_with('[') && trim(text.substr(1)).find_first_of("{]") == 0);
}

void SacctJsonReader::feed(std::string_view piece) {
    for (const char c : piece) {
        m_line += c == '\n' ? 1 : 0;
        // Between documents, only the start of the next matters.
        if (m_depth == 0 ? c == '{' || c == '['
                         : m_in_string || (c != ' ' && c != '\n' && c != '\r' && c != '\t')) {
            take(c);
        }
    }
}

void SacctJsonReader::take(char c) {
    const bool opens = !m_in_string && (c == '{' || c == '[');
    const bool closes = !m_in_string && (c == '}' || c == ']');
    m_in_string = m_in_string != (c == '"' && !m_is_escaped);
    m_is_escaped = m_in_string && c == '\\' && !m_is_escaped;
    if (m_list_depth > 0 && m_depth == m_list_depth && !m_in_string && (closes || c == ',')) {
        end_job();
        if (!closes) {
            return;
        }
        m_list_depth = 0;
    }
    std::string& text = m_list_depth > 0 ? m_job : m_document;
    m_job_line = text.empty() ? m_line : m_job_line;
    if (text.size() <= k_max_json_bytes) {
        text += c;
    }
    m_depth += (opens ? 1 : 0) - (closes ? 1 : 0);
    if (opens && m_list_depth == 0 &&
        (m_document == "[" || (m_depth == 2 && m_document.ends_with("\"jobs\":[")))) {
        m_list_depth = m_depth;
    } else if (m_depth == 0) {
        end_document();
    }
}

void SacctJsonReader::take_job(const cJSON* job) {
    // Slurm 21.08 prints the time at which a job became eligible in the place of its start.
    m_sink(read_json_job(job, m_document.find(R"("release":"21.08)") != std::string::npos), m_job_line);
}

void SacctJsonReader::end_job() {
    if (m_job.size() > k_max_json_bytes) {
        refuse(m_job_line, "json_job_too_large"_msg);
    } else if (const JsonTree job = parse_json(m_job)) {
        take_job(job.get());
    } else if (!m_job.empty()) {
        refuse(m_job_line, "json_job_not_valid"_msg);
    }
    m_job.clear();
}

void SacctJsonReader::end_document() {
    const JsonTree document = parse_json(m_document);
    if (member(document.get(), "job_id") != nullptr) {
        take_job(document.get());
    } else if (m_document != "[]" && member(document.get(), "jobs") == nullptr &&
               items_in(document.get(), "errors").empty()) {
        throw InputError(about(fmt::format("{}:{}", m_name, m_line),
                               document ? "json_has_no_jobs"_msg : "json_not_valid"_msg));
    }
    for (const cJSON* error : items_in(document.get(), "errors")) {
        const std::string_view description = text_in(error, "description");
        refuse(m_line, "sacct_reported_error"_msg(
                           quote(description.empty() ? text_in(error, "error") : description)));
    }
    m_document.clear();
}

void SacctJsonReader::refuse(int64_t line, Message problem) {
    m_sink(unreadable_job(std::move(problem)), line);
}

void SacctJsonReader::finish() {
    if (m_depth > 0) {
        refuse(m_job_line, "json_cut_off"_msg);
    }
}

}  // namespace gpu_report
