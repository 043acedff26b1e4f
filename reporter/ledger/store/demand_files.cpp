#include "reporter/ledger/store/demand_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "reporter/util/file_system.h"
#include "spank/base/text.h"
#include "spank/record/state_directory.h"

namespace gpu_report {
namespace {

constexpr size_t k_largest_day = 64 << 20;

std::string file_of_day(Time time) {
    return name_of(CalendarUnit::day, time, TimeZone()) + ".tsv";
}

std::string line_of(const DemandSample& sample) {
    std::string line =
        fmt::format("{}\t{}\t{}\t{}", sample.time, sample.type, sample.queued, sample.out_of_service);
    for (const int64_t gpus : sample.idle) {
        line += fmt::format("\t{}", gpus);
    }
    return line + "\n";
}

// Further columns are left for later releases.
void add_samples(std::string_view text, std::vector<DemandSample>& samples) {
    for (const std::string_view line : split(text, "\n")) {
        const auto cells = split(line, "\t");
        bool is_whole = true;
        const auto number = [&](size_t place) {
            const auto value =
                place < cells.size() ? parse_number<uint32_t>(trim(cells[place])) : std::nullopt;
            is_whole = is_whole && value;
            return int64_t{value.value_or(0)};
        };
        DemandSample sample{
            number(0), "", number(2), number(3), {number(4), number(5), number(6), number(7)}};
        if (is_whole) {
            sample.type = cells[1];
            samples.push_back(std::move(sample));
        }
    }
}

}  // namespace

void save_demand_samples(const std::string& state_dir, const std::string& cluster,
                         const std::vector<DemandSample>& samples) {
    if (samples.empty()) {
        return;
    }
    const StateDirectory directory =
        StateDirectory(state_dir).enter(k_demand_directory).enter(file_name_for(cluster));
    const std::string name = file_of_day(samples.front().time);
    const auto former = read_file(directory.fd(), name, k_largest_day);
    if (!former && errno != ENOENT) {
        throw_errno("read", directory.path() + "/" + name);
    }
    std::vector<DemandSample> day;
    add_samples(former.value_or(""), day);
    const size_t known = day.size();
    for (const DemandSample& sample : samples) {
        const auto last = std::find_if(day.rbegin(), day.rend(),
                                       [&](const DemandSample& one) { return one.type == sample.type; });
        DemandSample as_then = sample;
        as_then.time = last == day.rend() ? 0 : last->time;
        if (last == day.rend() || as_then != *last || sample.time - last->time >= k_sample_lifetime / 3) {
            day.push_back(sample);
        }
    }
    // The file is replaced, since one that is appended to could not be shared with a backup's hard link.
    if (day.size() > known) {
        std::string text;
        std::ranges::for_each(day, [&](const DemandSample& sample) { text += line_of(sample); });
        directory.replace_file(name, text);
    }
}

std::vector<DemandSample> read_demand_samples(const std::string& state_dir, const std::string& cluster,
                                              Window window) {
    const std::string directory =
        fmt::format("{}/{}/{}/", state_dir, k_demand_directory, file_name_for(cluster));
    const std::string first = file_of_day(std::max<Time>(window.from - k_sample_lifetime, 0));
    const std::string last = file_of_day(window.to);
    std::vector<DemandSample> samples;
    for (const std::string& name : names_in_directory(directory)) {
        if (name >= first && name <= last && name.ends_with(".tsv")) {
            add_samples(read_file(directory + name, k_largest_day).value_or(""), samples);
        }
    }
    std::ranges::stable_sort(samples, {}, &DemandSample::time);
    return samples;
}

}  // namespace gpu_report
