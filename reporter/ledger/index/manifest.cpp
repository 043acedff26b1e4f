#include "reporter/ledger/index/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "reporter/model/history.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_examples = 5;

struct Root {
    Manifest::Head head;
    uint64_t damaged_lines = 0;
    Blob damage_examples;
    Blob names;
    Blob labels;
    Blob columns;
    Blob segments;
    Blob replaced;
    Blob months;
};

template <typename Strings>
std::string joined_strings(const Strings& strings) {
    std::string joined;
    for (const std::string& text : strings) {
        joined.append(text.c_str()).push_back('\0');
    }
    return joined;
}

template <typename Strings = std::vector<std::string>>
Strings strings_in(std::string_view joined) {
    Strings strings;
    for (size_t at = 0; at < joined.size(); at += strings.back().size() + 1) {
        strings.emplace_back(&joined[at]);
    }
    return strings;
}

template <typename Value>
std::string map_to_bytes(const std::map<std::string, Value>& values) {
    std::string bytes;
    for (const auto& [name, value] : values) {
        bytes.append(name).append(1, '\0').append(bytes_of(std::span(&value, 1)));
    }
    return bytes;
}

template <typename Value>
std::map<std::string, Value> map_from(std::string_view bytes) {
    std::map<std::string, Value> values;
    while (!bytes.empty()) {
        auto& [name, value] =
            *values.try_emplace(values.end(), std::string(bytes.substr(0, bytes.find('\0'))));
        std::memcpy(&value, &bytes[name.size() + 1], sizeof value);
        bytes.remove_prefix(name.size() + 1 + sizeof value);
    }
    return values;
}

template <typename Item>
std::vector<Item> copy_of(std::string_view bytes) {
    const auto items = items_of<Item>(bytes);
    return {items.begin(), items.end()};
}

std::string column_names() {
    std::vector<std::string> names;
    for (size_t column = 0; column < k_column_count; ++column) {
        names.emplace_back(name_of_column(column));
    }
    return joined_strings(names);
}

}  // namespace

std::string to_bytes(const MonthFiles& files) {
    return map_to_bytes(files);
}

MonthFiles month_files_from(std::string_view bytes) {
    return map_from<FileProgress>(bytes);
}

void WriterTally::add(const WriterTally& more) {
    *this = {records + more.records, known_records + more.known_records, std::max(latest, more.latest),
             std::min(from, more.from)};
}

void MonthContents::add(const Record& record, bool is_imported) {
    MonthContents one{1};
    if (is_about_a_job(record.kind)) {
        const bool is_backdated = record.source == RecordSource::file || record.source == RecordSource::queue;
        one.from = earliest_time_in(record);
        one.to = latest_time_in(record);
        one.first_due = is_backdated ? one.from : one.to;
        one.imported =
            is_imported || record.source == RecordSource::file ? Window{one.from, one.to} : one.imported;
    }
    if (record.source == RecordSource::queue) {
        // A queue lists all that it ever ran.
        one.watched_from = 0;
    } else if (!is_imported &&
               (record.source == RecordSource::plugin || record.source == RecordSource::controller)) {
        // Sync dates the start that it finds for a running job back.
        const bool is_backdated =
            record.source == RecordSource::controller && record.kind == RecordKind::start;
        one.watched_from = is_backdated ? k_max_time : record.start.value_or(record.time);
    }
    add(one);
}

void MonthContents::add(const MonthContents& other) {
    records += other.records;
    from = std::min(from, other.from);
    to = std::max(to, other.to);
    first_due = std::min(first_due, other.first_due);
    watched_from = std::min(watched_from, other.watched_from);
    imported = {std::min(imported.from, other.imported.from), std::max(imported.to, other.imported.to)};
}

void Damage::add(const Damage& other) {
    lines += other.lines;
    examples.insert(examples.end(), other.examples.begin(), other.examples.end());
    std::ranges::stable_sort(examples, natural_less);
    examples.resize(std::min(examples.size(), k_max_examples));
}

void Damage::add(const std::string& path, uint64_t line, std::string_view problem) {
    ++lines;
    if (examples.size() < k_max_examples) {
        examples.push_back(fmt::format("{}:{} ({})", path, line, problem));
    }
}

Manifest::Manifest(const RootedFile& file) {
    const auto root = file.root<Root>();
    if (file.piece(root.columns) != column_names()) {
        throw IndexOfAnotherRelease("index_has_other_columns"_msg);
    }
    head = root.head;
    damage = {root.damaged_lines, strings_in(file.piece(root.damage_examples))};
    dictionary = Dictionary(strings_in<std::deque<std::string>>(file.piece(root.names)),
                            copy_of<Labels>(file.piece(root.labels)));
    segments = copy_of<SegmentInfo>(file.piece(root.segments));
    replaced = copy_of<JobId>(file.piece(root.replaced));
    months = map_from<MonthInfo>(file.piece(root.months));
}

void Manifest::save(const StateDirectory& index) const {
    BlobWriter writer(index);
    const Root root{head,
                    damage.lines,
                    writer.add(joined_strings(damage.examples)),
                    writer.add(joined_strings(dictionary.names())),
                    writer.add(dictionary.labels()),
                    writer.add(column_names()),
                    writer.add(segments),
                    writer.add(replaced),
                    writer.add(map_to_bytes(months))};
    writer.commit(writer.add(std::array{root}), "manifest");
}

std::vector<uint64_t> Manifest::files() const {
    std::vector<uint64_t> ids{head.devices.file};
    for (const SegmentInfo& info : segments) {
        ids.push_back(info.file);
    }
    for (const auto& [path, month] : months) {
        ids.push_back(month.files.file);
    }
    std::erase(ids, 0);
    return distinct(std::move(ids));
}

}  // namespace gpu_report
