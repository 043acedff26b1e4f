#include "spank/record/line.h"

#include <rapidjson/document.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "spank/base/json.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr std::array<std::string_view, 8> k_kinds = {"start", "end",     "run",     "measure",
                                                     "node",  "account", "devices", "qos"};
constexpr std::array<std::string_view, 7> k_sources = {"plugin",  "controller", "sacct",  "file",
                                                       "sidecar", "queue",      "sampler"};
constexpr int64_t k_max_id = std::numeric_limits<uint32_t>::max();
constexpr double k_max_gpus = 1e7;
constexpr double k_max_amount = 1e15;
// Longer ones come from a start that was never recorded, and so reads as 1970.
constexpr Seconds k_longest_run = Seconds{20} * 366 * 86400;

bool lists_gpus(RecordKind kind) {
    return kind == RecordKind::start || kind == RecordKind::end || kind == RecordKind::devices;
}

// Writing. What is unknown or has its default value is left out.

void put(Json& object, std::string_view key, const std::string& text) {
    if (!text.empty()) {
        object.set(key, text);
    }
}

template <typename Value>
void put(Json& object, std::string_view key, const std::optional<Value>& value) {
    if (value) {
        object.set(key, *value);
    }
}

template <std::integral Value>
void put(Json& object, std::string_view key, Value value) {
    if (value != Value{}) {
        object.set(key, value);
    }
}

void put(Json& object, std::string_view key, const std::vector<GpuAmount>& amounts) {
    if (!amounts.empty()) {
        Json by_type = Json::object();
        for (const GpuAmount& amount : amounts) {
            by_type.set_copied(amount.type, amount.count);
        }
        object.set(key, by_type);
    }
}

void put_job(Json& line, const JobInfo& job) {
    put(line, "restart", job.restart);
    if (job.array) {
        line.set("array_job", job.array->parent).set("array_task", job.array->position);
    }
    if (job.het) {
        line.set("het_job", job.het->parent).set("het_offset", job.het->position);
    }
    put(line, "id_is_of_array", job.id_is_of_array);
    put(line, "user", job.user);
    put(line, "uid", job.uid);
    put(line, "group", job.group);
    put(line, "account", job.account);
    put(line, "partition", job.partition);
    put(line, "qos", job.qos);
    put(line, "name", job.name);
}

Json gpus_json(const std::vector<HeldGpu>& gpus) {
    Json list = Json::array();
    for (const HeldGpu& gpu : gpus) {
        Json item = Json::object();
        item.set("index", gpu.index);
        put(item, "type", gpu.type);
        put(item, "uuid", gpu.uuid);
        put(item, "bus_id", gpu.bus_id);
        if (gpu.share != 1.0) {
            item.set("share", gpu.share);
        }
        list.add(item);
    }
    return list;
}

// A list, since a job that hangs has one for each of its GPUs.
Json stall_json(const Stall& stall, Time end) {
    return std::vector<std::optional<double>>{static_cast<double>(end - stall.from),
                                              static_cast<double>(end - stall.to),
                                              stall.watts,
                                              stall.watts_before,
                                              stall.activity,
                                              stall.activity_before};
}

Json measured_json(const std::vector<MeasuredGpu>& gpus, Time end) {
    Json list = Json::array();
    for (const MeasuredGpu& gpu : gpus) {
        Json item = Json::object();
        item.set("index", gpu.index).set("seconds", gpu.measured);
        for (size_t i = 0; i < k_figures.size(); ++i) {
            if (k_figures[i].zero_beside.empty() || gpu.figures[i] != 0.0) {
                put(item, k_figures[i].ledger_key, gpu.figures[i]);
            }
        }
        put(item, "by_position", gpu.by_position);
        put(item, "idle_for", gpu.idle_for);
        if (!std::ranges::all_of(gpu.curves, &std::string::empty)) {
            item.set("curves", join({gpu.curves.begin(), gpu.curves.end()}, " "));
        }
        if (gpu.stall) {
            item.set("stall", stall_json(*gpu.stall, end));
        }
        list.add(item);
    }
    return list;
}

Json steps_json(const StepUse& steps) {
    Json object = Json::object();
    put(object, "cpu", steps.cpu_seconds);
    put(object, "mib", steps.peak_memory_mib);
    put(object, "gpu_use", steps.peak_gpu_utilisation);
    put(object, "gpu_mib", steps.peak_gpu_memory_mib);
    put(object, "oom", steps.ran_out_of_memory);
    return object;
}

Json host_json(const HostUse& host) {
    Json object = Json::object();
    object.set("time", host.time).set("cpu", host.cpu_seconds).set("mib", host.memory_mib);
    put(object.set("peak_mib", host.peak_memory_mib), "busy", host.busy_cpus);
    return object;
}

Json view_json(const SlurmView& view) {
    Json object = Json::object();
    object.set("start", view.start);
    put(object, "resized", view.resized);
    put(object, "end", view.end);
    put(object, "seen", view.seen);
    put(object, "state", view.state);
    put(object, "nodes", view.nodes);
    put(object, "cpus", view.cpus);
    put(object, "mib", view.memory_mib);
    put(object, "billing", view.billing);
    put(object, "gpus", view.gpus);
    put(object, "shards", view.shards);
    put(object, "time_limit", view.time_limit);
    put(object, "suspended", view.suspended);
    // As seconds before the start, which take less room in a sealed month.
    const auto ago = [&](std::optional<Time> time) {
        return time && *time <= view.start ? std::optional(view.start - *time) : std::nullopt;
    };
    put(object, "since_submit", ago(view.submit));
    put(object, "since_eligible", ago(view.eligible));
    if (view.exit) {
        put(object.set("exit", view.exit->code), "signal", view.exit->signal);
    }
    if (view.steps) {
        object.set("steps", steps_json(*view.steps));
    }
    return object;
}

// Reading. Unknown keys are ignored, so that a later release can add some.

// Building the index is mostly parsing, and RapidJSON does that several times faster than cJSON.
using Pool = rapidjson::MemoryPoolAllocator<>;
using Document = rapidjson::GenericDocument<rapidjson::UTF8<>, Pool, Pool>;
using Value = Document::ValueType;

[[noreturn]] void reject(std::string_view key, const char* complaint) {
    throw std::invalid_argument('"' + std::string(key) + "\" " + complaint);
}

class Fields {
public:
    Fields(const Value& object, std::string_view name) : m_object(object) {
        if (!object.IsObject()) {
            reject(name, "is not an object");
        }
        for (auto place = object.MemberCount(); place-- > 0;) {
            m_first_places[slot_of(name_at(place))] = static_cast<uint8_t>(std::min(place + 1, 255U));
        }
    }

    const Value* find(std::string_view key) const {
        for (unsigned place = m_first_places[slot_of(key)] - 1U; place < m_object.MemberCount(); ++place) {
            if (const std::string_view name = name_at(place);
                std::ranges::equal(name, key, std::equal_to{})) {
                return &m_object.MemberBegin()[place].value;
            }
        }
        return nullptr;
    }

    // Null counts as absent.
    const Value* known(std::string_view key) const {
        const Value* item = find(key);
        return item == nullptr || item->IsNull() ? nullptr : item;
    }

    // It lasts as long as the line.
    std::string_view text(std::string_view key) const {
        const Value* item = known(key);
        if (item != nullptr && !item->IsString()) {
            reject(key, "is not a string");
        }
        return item == nullptr ? std::string_view() : item->GetString();
    }

    Value::ConstArray list(std::string_view key) const {
        const Value* item = known(key);
        if (item == nullptr || !item->IsArray()) {
            reject(key, "is not a list");
        }
        return item->GetArray();
    }

    std::string_view required_text(std::string_view key) const {
        const std::string_view value = text(key);
        if (value.empty()) {
            reject(key, "is missing");
        }
        return value;
    }

    template <typename Integer = int64_t>
    std::optional<Integer> integer(std::string_view key, int64_t max) const {
        const Value* item = known(key);
        if (item == nullptr) {
            return std::nullopt;
        }
        const double value = number(key, *item, static_cast<double>(max));
        if (value != std::floor(value)) {
            reject(key, "is not a whole number");
        }
        return static_cast<Integer>(value);
    }

    template <typename Integer = int64_t>
    Integer required_integer(std::string_view key, int64_t max) const {
        const auto value = integer<Integer>(key, max);
        if (!value) {
            reject(key, "is missing");
        }
        return *value;
    }

    std::optional<double> real(std::string_view key, double max) const {
        const Value* item = known(key);
        return item == nullptr ? std::nullopt : std::optional(number(key, *item, max));
    }

    bool flag(std::string_view key) const {
        const Value* item = known(key);
        if (item != nullptr && !item->IsBool()) {
            reject(key, "is not true or false");
        }
        return item != nullptr && item->IsTrue();
    }

    template <typename Enum, size_t Size>
    Enum choice(std::string_view key, const std::array<std::string_view, Size>& names) const {
        const auto found = std::ranges::find(names, required_text(key));
        if (found == names.end()) {
            reject(key, "has an unknown value");
        }
        return static_cast<Enum>(found - names.begin());
    }

    std::vector<GpuAmount> amounts(std::string_view key) const {
        std::vector<GpuAmount> result;
        if (const Value* by_type = known(key)) {
            for (const auto& [type, count] : Fields(*by_type, key).m_object.GetObject()) {
                result.push_back({type.GetString(), number(type.GetString(), count, k_max_gpus)});
            }
        }
        return result;
    }

    std::optional<Membership> membership(std::string_view parent_key, std::string_view position_key) const {
        const auto parent = integer<JobId>(parent_key, k_max_id);
        if (!parent) {
            return std::nullopt;
        }
        return Membership{*parent, required_integer<uint32_t>(position_key, k_max_id)};
    }

    static double number(std::string_view key, const Value& item, double max) {
        if (!item.IsNumber() || item.GetDouble() < 0 || item.GetDouble() > max) {
            reject(key, "is not a number in its range");
        }
        return item.GetDouble();
    }

private:
    static size_t slot_of(std::string_view key) {
        return key.empty() ? 0
                           : (key.size() * 29 + static_cast<uint8_t>(key.front()) * size_t{7} +
                              static_cast<uint8_t>(key.back())) %
                                 128;
    }

    std::string_view name_at(unsigned place) const {
        const Value& name = m_object.MemberBegin()[place].name;
        return {name.GetString(), name.GetStringLength()};
    }

    const Value& m_object;
    // By slot: 0 if no key has it, and else one more than the place from which to search.
    std::array<uint8_t, 128> m_first_places{};
};

void read_job(const Fields& line, RecordKind kind, JobInfo& job) {
    job.cluster = line.required_text("cluster");
    job.account = line.text("account");
    if (!is_about_a_job(kind)) {
        return;
    }
    job.id = line.required_integer<JobId>("job", k_max_id);
    job.restart = line.integer<uint32_t>("restart", k_max_id);
    job.array = line.membership("array_job", "array_task");
    job.het = line.membership("het_job", "het_offset");
    job.id_is_of_array = job.array && line.flag("id_is_of_array");
    job.user = line.required_text("user");
    job.uid = line.integer<uint32_t>("uid", k_max_id);
    job.group = line.text("group");
    job.partition = line.text("partition");
    job.qos = line.text("qos");
    job.name = line.text("name");
}

std::vector<HeldGpu> read_gpus(const Value::ConstArray& list) {
    std::vector<HeldGpu> gpus;
    gpus.reserve(list.Size());
    for (const Value& item : list) {
        const Fields fields(item, "gpus");
        HeldGpu& gpu = gpus.emplace_back();
        gpu.index = fields.required_integer<int>("index", k_max_gpu_index);
        gpu.type = fields.text("type");
        gpu.uuid = fields.text("uuid");
        gpu.bus_id = fields.text("bus_id");
        if (const Value* share = fields.find("share")) {
            gpu.share = share->IsNull() ? std::nullopt : std::optional(Fields::number("share", *share, 1));
        }
    }
    return gpus;
}

Stall read_stall(const Value::ConstArray& list, Time end) {
    const auto at = [&](unsigned place, double max) {
        return place < list.Size() && !list[place].IsNull()
                   ? std::optional(Fields::number("stall", list[place], max))
                   : std::nullopt;
    };
    const auto time = [&](unsigned place) {
        return end - static_cast<Seconds>(at(place, static_cast<double>(end)).value_or(0));
    };
    const double most_watts = k_figures[k_energy].max;
    return {time(0),    time(1),   at(2, most_watts).value_or(0), at(3, most_watts).value_or(0),
            at(4, 100), at(5, 100)};
}

std::vector<MeasuredGpu> read_measured(const Value::ConstArray& list, Time start, Time end) {
    std::vector<MeasuredGpu> gpus;
    for (const Value& item : list) {
        const Fields fields(item, "measured");
        const Seconds seconds = fields.required_integer("seconds", end - start);
        FigureValues values;
        for (size_t i = 0; i < k_figures.size(); ++i) {
            const Figure& figure = k_figures[i];
            const double times = figure.kind == Figure::Kind::total ? static_cast<double>(seconds) : 1;
            values[i] = fields.real(figure.ledger_key, figure.max * times);
            if (!values[i] && !figure.zero_beside.empty() && values[figure_named(figure.zero_beside)]) {
                values[i] = 0;
            }
        }
        if (!values[k_utilisation] && (values[k_idle_time] || values == FigureValues{})) {
            reject("utilisation", "is missing");
        }
        gpus.push_back({fields.required_integer<int>("index", k_max_gpu_index), seconds, values,
                        fields.flag("by_position"), fields.integer("idle_for", k_max_time).value_or(0)});
        if (const std::string_view letters = fields.text("curves"); !letters.empty()) {
            const auto curves = split(letters, " ");
            std::copy_n(curves.begin(), std::min(curves.size(), k_curves.size()), gpus.back().curves.begin());
        }
        if (fields.known("stall") != nullptr) {
            gpus.back().stall = read_stall(fields.list("stall"), end);
        }
    }
    return gpus;
}

void read_view(const Fields& fields, SlurmView& view) {
    view.start = fields.required_integer("start", k_max_time);
    view.resized = fields.integer("resized", k_max_time);
    view.end = fields.integer("end", k_max_time);
    view.seen = fields.integer("seen", k_max_time);
    view.state = fields.text("state");
    view.nodes = fields.text("nodes");
    view.cpus = fields.integer("cpus", k_max_id);
    view.memory_mib = fields.integer("mib", int64_t{1} << 50);
    view.billing = fields.integer("billing", int64_t{1} << 50);
    view.gpus = fields.amounts("gpus");
    view.shards = fields.integer("shards", k_max_id).value_or(0);
    view.time_limit = fields.integer("time_limit", k_max_time);
    view.suspended = fields.integer("suspended", k_max_time).value_or(0);
    const auto before_start = [&](const char* key) {
        const auto seconds = fields.integer(key, view.start);
        return seconds ? std::optional(view.start - *seconds) : std::nullopt;
    };
    view.submit = before_start("since_submit");
    view.eligible = before_start("since_eligible");
    if (const auto code = fields.integer<int>("exit", 255)) {
        view.exit = {*code, fields.integer<int>("signal", 255).value_or(0)};
    }
    if (const Value* item = fields.known("steps")) {
        const Fields steps(*item, "steps");
        view.steps = {steps.real("cpu", k_max_amount), steps.real("mib", k_max_amount),
                      steps.real("gpu_use", k_max_amount), steps.real("gpu_mib", k_max_amount),
                      steps.flag("oom")};
    }
}

HostUse read_host(const Fields& fields) {
    const auto amount = [&](std::string_view key) {
        const auto value = fields.real(key, k_max_amount);
        if (!value) {
            reject(key, "is missing");
        }
        return *value;
    };
    return {fields.required_integer("time", k_max_time), amount("cpu"), amount("mib"), amount("peak_mib"),
            fields.real("busy", k_max_amount)};
}

[[gnu::flatten]] void read_record(const Fields& line, Record& record) {
    record.id = line.text("id");
    record.kind = line.choice<RecordKind>("kind", k_kinds);
    record.source = line.choice<RecordSource>("source", k_sources);
    record.time = line.required_integer("time", k_max_time);
    read_job(line, record.kind, record.job);
    record.estimated = line.flag("estimated");
    record.launch_failed = line.flag("launch_failed");
    // Slurm's names of clusters have no case. A queue's cluster is the alias of a server.
    if (record.source != RecordSource::queue) {
        record.job.cluster = to_lower(record.job.cluster);
    }
    if (const Value* view = line.known("slurm")) {
        read_view(Fields(*view, "slurm"), record.slurm.emplace());
    }
    if (lists_gpus(record.kind)) {
        record.node = line.required_text("node");
        record.job_nodes = line.text("job_nodes");
        record.start = line.integer("start", k_max_time);
        record.gpus = read_gpus(line.list("gpus"));
        record.complete = line.flag("complete");
    } else if (record.kind == RecordKind::run) {
        record.retracted = line.flag("retracted");
        if (!record.slurm) {
            reject("slurm", "is missing");
        }
        if (record.slurm->end.value_or(record.slurm->seen.value_or(0)) - record.slurm->start >
            k_longest_run) {
            reject("slurm", "tells of a run of over 20 years");
        }
    } else if (record.kind == RecordKind::measure) {
        record.node = line.required_text("node");
        record.start = line.required_integer("start", record.time);
        record.measured = read_measured(line.list("measured"), *record.start, record.time);
        record.trace = {line.integer("step", k_max_time).value_or(0), std::string(line.text("use")),
                        line.integer("curve_step", k_max_time).value_or(0)};
        if (const Value* host = line.known("host")) {
            record.host = read_host(Fields(*host, "host"));
        }
    } else if (record.kind == RecordKind::node) {
        record.node = line.required_text("node");
        record.installed = line.amounts("installed");
    } else if (record.kind == RecordKind::qos) {
        record.job.qos = line.required_text("qos");
        record.usage_factor = line.real("usage_factor", k_max_amount).value_or(1);
    } else {
        record.parent_account = line.text("parent_account");
    }
}

// RapidJSON 1.1 reads numbers either a digit off, or out of the bounds of its tables. So it only finds them.
struct Tree : Document {
    explicit Tree(Pool& pool) : Document(&pool, 2048, &pool) {}

    // NOLINTNEXTLINE(readability-identifier-naming): the parser calls it so
    bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
        const std::string_view number(text, size);
        const auto whole = parse_number<uint32_t>(number);
        return Double(whole ? *whole : parse_number<double>(number).value_or(HUGE_VAL));
    }

    template <unsigned Flags>
    [[gnu::flatten]] bool parse(char* text) {
        bool is_whole = false;
        const auto read = [&](const Document&) {
            rapidjson::InsituStringStream in(text);
            constexpr unsigned k_flags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
            return is_whole = !rapidjson::Reader().Parse<k_flags | Flags>(in, *this).IsError();
        };
        Populate(read);
        return is_whole;
    }
};

void read_line(std::string_view line, Record& record) {
    if (line.size() > k_max_line_bytes) {
        throw std::invalid_argument("longer than the limit of 1 MiB");
    }
    // An ordinary line fits this, and so needs no allocation.
    alignas(Value) std::array<char, 12288> values;
    Pool pool(values.data(), values.size());
    Tree tree(pool);
    auto* const text = static_cast<char*>(pool.Malloc(line.size() + 1));
    if (text == nullptr) {
        throw std::bad_alloc();
    }
    text[trim(line).copy(text, line.size())] = '\0';
    // The quicker way recurses, so a long line of brackets would overflow the stack.
    if (line.find('\0') != std::string::npos ||
        !(line.size() < 2000 ? tree.parse<rapidjson::kParseNoFlags>(text)
                             : tree.parse<rapidjson::kParseIterativeFlag>(text))) {
        throw std::invalid_argument("torn, or not JSON");
    }
    const auto fields = tree.IsObject() ? std::optional(Fields(tree, "line")) : std::nullopt;
    const Value* version = fields ? fields->find("v") : nullptr;
    if (version == nullptr || !version->IsNumber()) {
        throw std::invalid_argument("not a gpu-report record");
    }
    if (version->GetDouble() != k_ledger_version) {
        throw std::invalid_argument(
            "format version " +
            std::to_string(static_cast<int>(std::clamp(version->GetDouble(), -1e9, 1e9))) +
            " needs another release of gpu-report");
    }
    read_record(fields.value(), record);
}

}  // namespace

std::string to_line(const Record& record) {
    Json line = Json::object();
    line.set("v", k_ledger_version).set("kind", k_kinds.at(static_cast<size_t>(record.kind)));
    if (is_about_a_job(record.kind)) {
        line.set("job", record.job.id);
    }
    line.set("cluster", record.job.cluster);
    put(line, "node", record.node);
    line.set("time", record.time);
    put(line, "start", record.start);
    put(line, "estimated", record.estimated);
    put(line, "launch_failed", record.launch_failed);
    put(line, "retracted", record.retracted);
    put_job(line, record.job);
    put(line, "job_nodes", record.job_nodes);
    if (lists_gpus(record.kind)) {
        line.set("gpus", gpus_json(record.gpus)).set("complete", record.complete);
    }
    if (record.kind == RecordKind::measure) {
        line.set("measured", measured_json(record.measured, record.time));
        put(line, "step", record.trace.step);
        put(line, "use", record.trace.letters);
        put(line, "curve_step", record.trace.gpu_step);
        if (record.host) {
            line.set("host", host_json(*record.host));
        }
    }
    if (record.slurm) {
        line.set("slurm", view_json(*record.slurm));
    }
    put(line, "installed", record.installed);
    put(line, "parent_account", record.parent_account);
    if (record.kind == RecordKind::qos) {
        line.set("usage_factor", record.usage_factor);
    }
    line.set("source", k_sources.at(static_cast<size_t>(record.source)));
    put(line, "id", record.id);
    return std::move(line).print();
}

ParsedLine parse_line(std::string_view line) {
    ParsedLine parsed;
    try {
        read_line(line, parsed.record.emplace());
    } catch (const std::invalid_argument& error) {
        parsed = {std::nullopt, error.what()};
    }
    return parsed;
}

}  // namespace gpu_report
