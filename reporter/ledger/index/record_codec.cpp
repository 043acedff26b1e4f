#include "reporter/ledger/index/record_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "spank/base/short_text.h"

namespace gpu_report {
namespace {

constexpr size_t k_longest_varint = 10;

// Returns its end.
[[gnu::always_inline]] inline char* put_varint(char* place, uint64_t value) {
    for (; value >= 0x80; value >>= 7U) {
        *place++ = static_cast<char>(value | 0x80U);
    }
    *place++ = static_cast<char>(value);
    return place;
}

// What is read has passed its checksum.
[[gnu::always_inline]] inline uint64_t take_varint(std::string_view& bytes) {
    uint64_t value = static_cast<unsigned char>(bytes.at(0));
    size_t size = 1;
    if (value >= 0x80) {
        value &= 0x7FU;
        for (uint64_t byte = 0x80; byte >= 0x80; ++size) {
            byte = static_cast<unsigned char>(bytes.at(size));
            value |= (byte & 0x7FU) << (7 * size);
        }
    }
    bytes.remove_prefix(size);
    return value;
}

template <typename Type, typename Plain>
concept Is = std::is_same_v<std::remove_const_t<Type>, Plain>;

// These list the stored fields for both directions. `io` is an Output or an Input.

void fields(auto& io, Is<Membership> auto& member) {
    io(member.parent, member.position);
}

void fields(auto& io, Is<GpuAmount> auto& amount) {
    io(amount.type, amount.count);
}

void fields(auto& io, Is<Stall> auto& stall) {
    io(stall.from, stall.to, stall.watts, stall.watts_before, stall.activity, stall.activity_before);
}

void fields(auto& io, Is<MeasuredGpu> auto& gpu) {
    io(gpu.index, gpu.measured, gpu.by_position, gpu.idle_for, gpu.stall);
    for (auto& curve : gpu.curves) {
        io(curve);
    }
    io(gpu.figures);
}

void fields(auto& io, Is<HeldGpu> auto& gpu) {
    if (!io.refers_to_table(gpu)) {
        io(gpu.type, gpu.uuid, gpu.bus_id);
    }
    io(gpu.index, gpu.share);
}

void fields(auto& io, Is<ExitStatus> auto& status) {
    io(status.code, status.signal);
}

void fields(auto& io, Is<StepUse> auto& steps) {
    io(steps.ran_out_of_memory, steps.peak_gpu_utilisation, steps.peak_gpu_memory_mib, steps.cpu_seconds,
       steps.peak_memory_mib);
}

void fields(auto& io, Is<HostUse> auto& host) {
    io.times(host.time);
    io(host.cpu_seconds, host.memory_mib, host.peak_memory_mib, host.busy_cpus);
}

void fields(auto& io, Is<SlurmView> auto& view) {
    io(view.state, view.exit, view.time_limit, view.shards, view.suspended, view.gpus, view.cpus,
       view.memory_mib, view.billing, view.nodes);
    io.times(view.start, view.submit, view.eligible, view.resized, view.end, view.seen);
    io(view.steps);
}

// What varies least comes first, so that zstd finds long repeats.
void fields(auto& io, Is<Record> auto& record) {
    auto& job = record.job;
    io.is_on(is_about_a_job(record.kind) ? &record.node : nullptr);
    io(job.cluster, job.het, job.id_is_of_array, job.restart, job.partition, job.qos, record.source,
       record.estimated, record.complete, record.launch_failed, record.retracted, record.installed,
       record.parent_account, job.user, job.uid, job.group, job.account, job.name, job.array, record.node,
       record.job_nodes, record.gpus, record.measured, record.kind);
    io.times(record.time, record.start);
    io(record.slurm);
    if (record.kind == RecordKind::measure) {
        io(record.trace.step, record.trace.letters, record.trace.gpu_step, record.host);
    } else if (record.kind == RecordKind::qos) {
        io(record.usage_factor);
    }
}

void fields(auto& io, Is<Measure> auto& measure) {
    io(measure.index, measure.gpus, measure.stall, measure.step);
    io.times(measure.start, measure.end, measure.idle_since, measure.curves_start);
    for (auto& curve : measure.curves) {
        io(curve);
    }
    io(measure.figures);
}

void fields(auto& io, Is<UseStep> auto& step) {
    io.times(step.start, step.end);
    io(step.gpus, step.utilisation);
}

void fields(auto& io, Is<Holding> auto& holding) {
    io.is_on(&holding.node);
    io(holding.ending, holding.suspended, holding.exact, holding.amount_known, holding.evenly_split,
       holding.use, holding.host, holding.type, holding.gpus, holding.cpus, holding.memory_mib,
       holding.billing, holding.node, holding.devices, holding.measures);
    io.times(holding.start, holding.end);
}

void fields(auto& io, Is<Run> auto& run) {
    auto& job = run.job;
    io(job.cluster, job.het, job.id_is_of_array, job.restart, job.partition, job.qos, run.ending,
       run.continues_job, run.used_gpus, run.launch_failed, run.state_is_inferred, run.time_limit, run.state,
       run.exit, job.user, job.uid, job.group, job.account, job.name, job.array, run.holdings, run.steps);
    io.times(run.start, run.end, run.submit, run.eligible);
}

// It spares a call to memcmp.
template <typename Value>
bool may_be_equal(Value a, Value b) {
    if constexpr (std::is_same_v<Value, std::string_view>) {
        return a.size() == b.size() && (a.empty() || a.back() == b.back());
    }
    return true;
}

// The records of one job mostly repeat each other, so a text, time or GPU that an entry has given already is
// given again by its place here.
template <typename Value>
class GivenValues {
public:
    static constexpr size_t k_most = 24;

    // Clearing them all would take a tenth of the time in which a run is read.
    GivenValues() {}  // NOLINT(modernize-use-equals-default,cppcoreguidelines-pro-type-member-init)

    // Nothing if it is new or is not to be looked for, and then it is added.
    std::optional<size_t> place_of(Value value, bool is_looked_for = true) {
        for (size_t place = 0; is_looked_for && place < m_count; ++place) {
            if (may_be_equal(m_slots[place].value, value) && m_slots[place].value == value) {
                return place;
            }
        }
        add(value);
        return std::nullopt;
    }

    Value add(Value value) {
        if (m_count < k_most) {
            std::construct_at(&m_slots[m_count++].value, value);
        }
        return value;
    }

    Value at(size_t place) const {
        return place < m_count ? m_slots[place].value : throw std::out_of_range("no such value");
    }

private:
    union Slot {
        Slot() {}  // NOLINT(modernize-use-equals-default)
        Value value;
    };
    std::array<Slot, k_most> m_slots;
    size_t m_count = 0;
};

// Numbers from this on tell of a new value, and lower ones are places.
constexpr uint64_t k_new_value = GivenValues<Time>::k_most;

class Output {
public:
    Output(std::string& bytes, RecordEncoder& encoder) : m_bytes(bytes), m_encoder(encoder) {}

    std::string_view bytes() const { return {m_bytes.data(), m_size}; }

    void operator()(const auto&... values) { (put(values), ...); }
    void times(const auto&... values) { (put_time(values), ...); }

    void expect_repeats(bool expects) { m_expects_repeats = expects; }

    // With no node, the GPUs that follow are spelled out.
    void is_on(const std::string* node) { m_node = node; }
    bool refers_to_table(const HeldGpu& gpu) {
        const uint32_t reference = m_node == nullptr ? 0 : m_encoder.reference_to(*m_node, gpu);
        put(m_references.place_of(reference).value_or(k_new_value + reference));
        return reference != 0;
    }

private:
    // Appending byte by byte took a tenth of the time in which the index is built.
    [[gnu::always_inline]] char* room_for(size_t size) {
        if (m_size + size > m_bytes.size()) {
            m_bytes.resize((m_size + size) * 2 + 256);
        }
        return m_bytes.data() + m_size;
    }

    template <typename Value>
    [[gnu::always_inline]] void put(const Value& value) {
        if constexpr (std::is_class_v<Value>) {
            fields(*this, value);
        } else {
            m_size = static_cast<size_t>(
                put_varint(room_for(k_longest_varint), static_cast<uint64_t>(value)) - m_bytes.data());
        }
    }
    // Eight share a byte, which stands where the first of them does.
    void put(bool truth) {
        if (m_next_bit == 0) {
            *room_for(1) = 0;
            m_place_of_bits = m_size++;
            m_next_bit = 1;
        }
        char& bits = m_bytes[m_place_of_bits];
        bits = static_cast<char>(static_cast<uint8_t>(bits) | (truth ? m_next_bit : 0U));
        m_next_bit = static_cast<uint8_t>(m_next_bit << 1U);
    }
    void put(const std::string& text) {
        if (text.empty()) {
            put(k_new_value);
            return;
        }
        const auto place = m_texts.place_of(text, m_expects_repeats);
        put(place.value_or(k_new_value + text.size()));
        if (!place) {
            copy_short(text, room_for(text.size()));
            m_size += text.size();
        }
    }
    // Most are small whole numbers.
    void put(double number) {
        const bool is_whole = number >= 0 && number < 1e15 && number == std::floor(number);
        put(is_whole ? static_cast<uint64_t>(number) + 1 : 0);
        if (!is_whole) {
            std::memcpy(room_for(sizeof number), &number, sizeof number);
            m_size += sizeof number;
        }
    }
    // A bit for each that is known, and then those.
    void put(const FigureValues& figures) {
        uint64_t known = 0;
        for (size_t figure = 0; figure < figures.size(); ++figure) {
            known |= figures[figure] ? uint64_t{1} << figure : 0;
        }
        for (put(known); known != 0; known &= known - 1) {
            put(figures[static_cast<size_t>(std::countr_zero(known))].value());
        }
    }
    template <typename Value>
    void put(const std::optional<Value>& value) {
        put(value.has_value());
        if (value) {
            put(*value);
        }
    }
    template <typename Value>
    void put(const std::vector<Value>& values) {
        put(values.size());
        for (const Value& value : values) {
            put(value);
        }
    }
    // As its distance from the last new one, with the sign in the lowest bit.
    void put_time(Time time) {
        if (const auto place = m_times.place_of(time, m_expects_repeats)) {
            put(*place);
        } else {
            const Seconds distance = time - std::exchange(m_last_time, time);
            put(k_new_value + static_cast<uint64_t>(distance >= 0 ? distance * 2 : 1 - distance * 2));
        }
    }

    void put_time(const std::optional<Time>& time) {
        put(time.has_value());
        if (time) {
            put_time(*time);
        }
    }

    std::string& m_bytes;
    size_t m_size = 0;
    size_t m_place_of_bits = 0;
    uint8_t m_next_bit = 0;
    RecordEncoder& m_encoder;
    const std::string* m_node = nullptr;
    bool m_expects_repeats = true;
    GivenValues<std::string_view> m_texts;
    GivenValues<uint32_t> m_references;
    GivenValues<Time> m_times;
    Time m_last_time = 0;
};

class Input {
public:
    Input(std::string_view bytes, const std::function<const DeviceTable&()>& devices)
        : m_bytes(bytes), m_devices(devices) {}

    void operator()(auto&... values) { (take(values), ...); }
    void times(auto&... values) { (take_time(values), ...); }

    static void is_on(const std::string* /*node*/) {}
    bool refers_to_table(HeldGpu& gpu) {
        const uint64_t code = next();
        const uint32_t reference = code < k_new_value
                                       ? m_references.at(code)
                                       : m_references.add(static_cast<uint32_t>(code - k_new_value));
        if (reference != 0 && !m_devices) {
            gpu.type.clear();
            gpu.uuid.clear();
            gpu.bus_id.clear();
        } else if (reference != 0) {
            m_table = m_table != nullptr ? m_table : &m_devices();
            m_table->fill(reference - 1, gpu);
        }
        return reference != 0;
    }

private:
    [[gnu::always_inline]] uint64_t next() { return take_varint(m_bytes); }
    bool next_truth() {
        if (m_bits == 1) {
            m_bits = static_cast<unsigned char>(take_bytes(1).front()) | 0x100U;
        }
        return (std::exchange(m_bits, m_bits >> 1U) & 1U) != 0;
    }
    std::string_view take_bytes(size_t size) {
        return std::exchange(m_bytes, m_bytes.substr(size)).substr(0, size);
    }

    template <typename Value>
    void take(Value& value) {
        if constexpr (std::is_class_v<Value>) {
            fields(*this, value);
        } else {
            value = static_cast<Value>(next());
        }
    }
    void take(bool& truth) { truth = next_truth(); }
    void take(std::string& text) {
        const uint64_t code = next();
        if (code == k_new_value) {
            text.clear();
        } else {
            assign_short(code < k_new_value ? m_texts.at(code) : m_texts.add(take_bytes(code - k_new_value)),
                         text);
        }
    }
    void take(double& number) {
        if (const uint64_t whole = next(); whole != 0) {
            number = static_cast<double>(static_cast<int64_t>(whole - 1));
        } else {
            std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
        }
    }
    void take(FigureValues& figures) {
        std::ranges::for_each(figures, [](std::optional<double>& figure) { figure.reset(); });
        for (uint64_t known = next(); known != 0; known &= known - 1) {
            take(figures.at(static_cast<size_t>(std::countr_zero(known))).emplace());
        }
    }
    template <typename Value>
    void take(std::optional<Value>& value) {
        if (next_truth()) {
            take(value.emplace());
        } else {
            value.reset();
        }
    }
    template <typename Value>
    void take(std::vector<Value>& values) {
        values.resize(next());
        for (Value& value : values) {
            take(value);
        }
    }
    void take_time(Time& time) {
        const uint64_t code = next();
        const auto stored = static_cast<Time>(code - k_new_value);
        time = code < k_new_value ? m_times.at(code)
                                  : m_times.add(m_last_time += stored % 2 == 0 ? stored / 2 : -(stored / 2));
    }

    void take_time(std::optional<Time>& time) {
        if (next_truth()) {
            take_time(time.emplace());
        } else {
            time.reset();
        }
    }

    std::string_view m_bytes;
    const std::function<const DeviceTable&()>& m_devices;
    const DeviceTable* m_table = nullptr;
    unsigned m_bits = 1;  // the truths that are left, below a last bit that is set
    GivenValues<std::string_view> m_texts;
    GivenValues<uint32_t> m_references;
    GivenValues<Time> m_times;
    Time m_last_time = 0;
};

}  // namespace

[[gnu::flatten]] void RecordEncoder::append_entry(std::span<const Record> records, std::string& entries,
                                                  JobId base) {
    append_items(records, entries, base);
}

[[gnu::flatten]] void RecordEncoder::append_entry(std::span<const Run> runs, std::string& entries,
                                                  JobId base) {
    append_items(runs, entries, base);
}

template <typename Item>
void RecordEncoder::append_items(std::span<const Item> items, std::string& entries, JobId base) {
    Output output(m_records, *this);
    output(items.size());
    for (const Item& item : items) {
        // A run repeats itself from GPU to GPU, but a record hardly does.
        output.expect_repeats(std::is_same_v<Item, Run> || &item != items.data());
        output(item);
    }
    std::array<char, 2 * k_longest_varint> head{};
    entries.append(head.data(),
                   put_varint(put_varint(head.data(), items.front().job.id - base), output.bytes().size()));
    entries += output.bytes();
}

[[gnu::noinline]] uint32_t RecordEncoder::reference_to(const std::string& node, const HeldGpu& gpu) {
    if (m_devices == nullptr || gpu.uuid.empty()) {
        return 0;
    }
    DeviceTable::describe(node, gpu, m_description);
    const auto [known, is_new] = m_numbers.try_emplace(m_description);
    if (is_new) {
        known->second = m_devices->number_of(m_description) + 1;
    }
    return known->second;
}

RecordEntry take_entry(std::string_view& entries, JobId base) {
    const char* const begin = entries.data();
    const JobId job = base + static_cast<JobId>(take_varint(entries));
    const size_t size = take_varint(entries);
    const std::string_view records = entries.substr(0, size);
    entries.remove_prefix(records.size());
    return {job, records, {begin, entries.data()}};
}

[[gnu::flatten]] void decode_records(JobId job, std::string_view bytes,
                                     const std::function<const DeviceTable&()>& devices,
                                     std::vector<Record>& records) {
    if (bytes.empty()) {
        return;
    }
    const size_t first = records.size();
    records.resize(first + take_varint(bytes));
    Input input(bytes, devices);
    for (Record& record : std::span(records).subspan(first)) {
        record.job.id = job;
        fields(input, record);
    }
}

[[gnu::flatten]] void decode_runs(JobId job, std::string_view bytes,
                                  const std::function<const DeviceTable&()>& devices,
                                  std::vector<Run>& runs) {
    runs.resize(take_varint(bytes));
    Input input(bytes, devices);
    for (Run& run : runs) {
        run.job.id = job;
        fields(input, run);
    }
}

}  // namespace gpu_report
