#include "reporter/slurm/sacct_json.h"

#include <fmt/core.h>
#include <rapidjson/document.h>

#include <span>
#include <utility>

#include "reporter/slurm/sacct_steps.h"
#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A job's steps are listed inside it.
constexpr size_t k_max_json_bytes = 64 << 20;

// RapidJSON's own gives a null pointer, which it then uses.
struct ThrowingAllocator : rapidjson::CrtAllocator {
    // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
    void* Malloc(size_t size) { return Realloc(nullptr, 0, size); }
    void* Realloc(void* old, size_t old_size, size_t size) {
        void* memory = CrtAllocator::Realloc(old, old_size, size);
        return memory != nullptr || size == 0 ? memory : throw std::bad_alloc();
    }
    // NOLINTEND(readability-identifier-naming)
};

using Document =
    rapidjson::GenericDocument<rapidjson::UTF8<>, rapidjson::MemoryPoolAllocator<ThrowingAllocator>,
                               ThrowingAllocator>;
using Value = Document::ValueType;

// Null if the text is not JSON. Numbers stay text, since RapidJSON 1.1.0 reads past a table on a huge
// exponent.
Document parse(const std::string& text) {
    Document document;
    document.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag>(text.c_str());
    return document;
}

// Null if there is none.
const Value& member(const Value& object, const char* key) {
    static const Value none;
    if (!object.IsObject()) {
        return none;
    }
    const auto found = object.FindMember(key);
    return found != object.MemberEnd() ? found->value : none;
}

std::span<const Value> items_of(const Value& list) {
    return list.IsArray() ? std::span(list.Begin(), list.End()) : std::span<const Value>();
}

std::string_view text_of(const Value& value) {
    return value.IsString() ? value.GetString() : "";
}

// A number is plain or, since 23.02, {"set", "infinite", "number"}. Slurm's values for none are the highest.
std::optional<int64_t> slurm_number(const Value& object, const char* key) {
    const Value& value = member(object, key);
    const bool is_wrapped = member(value, "set").IsTrue() && !member(value, "infinite").IsTrue();
    const auto number = parse_number<double>(text_of(is_wrapped ? member(value, "number") : value));
    return number >= 0 && number < 0xFFFF'FFFE ? std::optional(static_cast<int64_t>(*number)) : std::nullopt;
}

std::string digits_of(std::optional<int64_t> number) {
    return number ? std::to_string(*number) : "";
}

std::string display_id_in(const Value& job) {
    for (const auto& [key, place, mark] :
         {std::tuple("array", "task_id", '_'), std::tuple("het", "job_offset", '+')}) {
        const auto parent = slurm_number(member(job, key), "job_id");
        if (const auto position = slurm_number(member(job, key), place); parent > 0 && position) {
            return fmt::format("{}{}{}", *parent, mark, *position);
        }
    }
    return digits_of(slurm_number(job, "job_id"));
}

std::string allocation_in(const Value& job) {
    std::vector<std::string> parts;
    for (const Value& tres : items_of(member(member(job, "tres"), "allocated"))) {
        const std::string_view type = text_of(member(tres, "type"));
        if (type == "cpu" || type == "gres" || type == "billing") {
            parts.push_back(fmt::format("{}{}{}={:.0f}", type, type == "gres" ? "/" : "",
                                        text_of(member(tres, "name")),
                                        parse_number<double>(text_of(member(tres, "count"))).value_or(-1)));
        } else if (const auto mib = slurm_number(tres, "count"); type == "mem" && mib) {
            parts.push_back(fmt::format("mem={}M", *mib));
        }
    }
    return join(parts, ",");
}

std::string first_of(const Value& texts) {
    return std::string(text_of(items_of(texts).empty() ? texts : items_of(texts).front()));
}

// From Slurm 23.11 on it is a list, in which a run that was requeued is ["PENDING", "REQUEUED"].
std::string state_in(const Value& job) {
    const Value& states = member(member(job, "state"), "current");
    for (const Value& state : items_of(states)) {
        if (const std::string_view flag = text_of(state);
            flag == "REQUEUED" || flag == "RESIZING" || flag == "REVOKED") {
            return std::string(flag);
        }
    }
    return first_of(states);
}

// Its members have other names from Slurm 23.11 on.
std::string exit_status_in(const Value& job) {
    const Value& status = member(job, "exit_code");
    const Value& signal = member(status, "signal");
    const auto number = std::max(slurm_number(signal, "id"), slurm_number(signal, "signal_id"));
    const auto code = slurm_number(status, "return_code");
    return number > 0 ? "0:" + digits_of(number) : code ? digits_of(code) + ":0" : "";
}

// Of a job or of a step.
StepUse use_in(const Value& item) {
    std::vector<std::string> usage;
    for (const Value& tres : items_of(member(member(member(item, "tres"), "requested"), "total"))) {
        const std::string_view name = text_of(member(tres, "name"));
        usage.push_back(fmt::format("{}{}{}={}", text_of(member(tres, "type")), name.empty() ? "" : "/", name,
                                    text_of(member(tres, "count"))));
    }
    const std::string list = join(usage, ",");
    const std::string state = first_of(member(item, "state"));
    SacctRow row;
    row.set(SacctColumn::usage, list);
    row.set(SacctColumn::state, state);
    StepUse use = read_step_use(row);
    const Value& time = member(member(item, "time"), "total");
    if (const auto seconds = slurm_number(time, "seconds")) {
        use.cpu_seconds = static_cast<double>(*seconds) +
                          static_cast<double>(slurm_number(time, "microseconds").value_or(0)) / 1e6;
    }
    return use;
}

SacctJob unreadable_job(Message problem) {
    SacctJob job;
    job.kind = SacctJob::Kind::unreadable;
    job.problem = std::move(problem);
    return job;
}

SacctJob read_json_job(const Value& job, bool lacks_start) {
    const Value& times = member(job, "time");
    if (times.IsNull() || member(job, "tres").IsNull()) {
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
    const auto text = [&](const char* key) { return std::string(text_of(member(job, key))); };
    const std::vector<std::tuple<SacctColumn, const char*, std::string>> values{
        {SacctColumn::job_id, "job_id", display_id_in(job)},
        {SacctColumn::job_id_raw, "job_id", digits_of(slurm_number(job, "job_id"))},
        {SacctColumn::cluster, "cluster", text("cluster")},
        {SacctColumn::user, "user",
         text("user").empty() ? std::string(text_of(member(member(job, "association"), "user")))
                              : text("user")},
        {SacctColumn::group, "group", text("group")},
        {SacctColumn::account, "account", text("account")},
        {SacctColumn::partition, "partition", text("partition")},
        {SacctColumn::qos, "qos", text("qos")},
        {SacctColumn::name, "name", text("name")},
        {SacctColumn::node_list, "nodes", text("nodes")},
        {SacctColumn::restarts, "restart_cnt", digits_of(slurm_number(job, "restart_cnt"))},
        {SacctColumn::state, "state", state_in(job)},
        {SacctColumn::exit_code, "exit_code", exit_status_in(job)},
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
    SacctJob read;
    read_sacct_row(row, TimeZone(), read);
    read.use = use_in(job);
    for (const Value& step : items_of(member(job, "steps"))) {
        (read.use_of_steps ? *read.use_of_steps : read.use_of_steps.emplace()).add(use_in(step));
    }
    return read;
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

// Slurm 21.08 prints the time at which a job became eligible in the place of its start.
bool SacctJsonReader::lacks_starts() const {
    return m_document.find(R"("release":"21.08)") != std::string::npos;
}

void SacctJsonReader::end_job() {
    if (m_job.size() > k_max_json_bytes) {
        refuse(m_job_line, "json_job_too_large"_msg);
    } else if (const Document job = parse(m_job); !job.HasParseError()) {
        m_sink(read_json_job(job, lacks_starts()), m_job_line);
    } else if (!m_job.empty()) {
        refuse(m_job_line, "json_job_not_valid"_msg);
    }
    m_job.clear();
}

void SacctJsonReader::end_document() {
    const Document document = parse(m_document);
    const auto errors = items_of(member(document, "errors"));
    if (!member(document, "job_id").IsNull()) {
        m_sink(read_json_job(document, lacks_starts()), m_job_line);
    } else if (m_document != "[]" && member(document, "jobs").IsNull() && errors.empty()) {
        throw InputError(about(fmt::format("{}:{}", m_name, m_line),
                               document.HasParseError() ? "json_not_valid"_msg : "json_has_no_jobs"_msg));
    }
    for (const Value& error : errors) {
        const std::string_view description = text_of(member(error, "description"));
        refuse(m_line, "sacct_reported_error"_msg(
                           quote(description.empty() ? text_of(member(error, "error")) : description)));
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
