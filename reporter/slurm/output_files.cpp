#include "reporter/slurm/output_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/slurm/fields.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using FilesByRun = std::map<std::pair<JobId, Time>, OutputFiles>;

// Each row has the id, the start, the directory, and then two patterns or else the submit line.
bool read_rows(SlurmClient& slurm, std::vector<std::string> command, size_t columns, FilesByRun& found) {
    const CommandResult result = std::move(slurm.run({{"output files", std::move(command)}}).front());
    const std::vector<std::string_view> values = split(result.output, slurm.token());
    for (size_t row = 0; row + columns < values.size(); row += columns) {
        const auto id = parse_number<JobId>(trim(values[row]));
        const auto start = parse_epoch(values[row + 1]);
        if (!id || !start) {
            continue;
        }
        OutputFiles& files =
            found.try_emplace({*id, *start}, OutputFiles{std::string(values[row + 2])}).first->second;
        for (size_t column = 3; column < columns; ++column) {
            if (const std::string_view value = unless_null(values[row + column]); columns == 4) {
                files.submit_line = value;
            } else if (!value.empty()) {
                files.patterns.emplace_back(value);
            }
        }
    }
    return result.ok();
}

}  // namespace

FilesByRun ask_output_files(SlurmClient& slurm, const std::vector<JobId>& ids) {
    FilesByRun found;
    const auto missing = [&] {
        std::vector<std::string> names;
        for (const JobId id : ids) {
            if (const auto next = found.lower_bound({id, 0});
                next == found.end() || next->first.first != id) {
                names.push_back(std::to_string(id));
            }
        }
        return "--jobs=" + join(names, ",");
    };
    const std::string& token = slurm.token();
    read_rows(slurm,
              {"squeue", "--noheader", "--states=all", missing(),
               fmt::format("--Format=JobID:0{0},StartTime:0{0},WorkDir:0{0},StdOut:0{0},StdErr:0{0}", token)},
              5, found);
    const std::string jobs = missing();
    const auto sacct = [&](const std::string& more) {
        return std::vector<std::string>{"sacct",
                                        "--allocations",
                                        "--noheader",
                                        "--parsable",
                                        "--delimiter=" + token,
                                        jobs,
                                        "--format=JobIDRaw,Start,WorkDir," + more};
    };
    // slurmdbd has the files from Slurm 24.05 on.
    if (!jobs.ends_with('=') && !read_rows(slurm, sacct("StdOut,StdErr"), 5, found)) {
        read_rows(slurm, sacct("SubmitLine"), 4, found);
    }
    return found;
}

std::string expand_output_pattern(std::string_view pattern, const JobInfo& job,
                                  const std::string& first_node) {
    constexpr size_t k_widest = 10;
    constexpr uint32_t k_no_task = 0xFFFF'FFFE;
    std::string path;
    if (pattern.find('\\') != std::string_view::npos) {
        std::ranges::remove_copy(pattern, std::back_inserter(path), '\\');
        return path;
    }
    const uint32_t task = job.array ? job.array->position : k_no_task;
    const std::map<char, uint32_t> numbers{
        {'j', job.id}, {'J', job.id},    {'A', job.array ? job.array->parent : job.id},
        {'a', task},   {'b', task % 10}, {'n', 0},
        {'t', 0}};
    const std::map<char, std::string> texts{
        {'%', "%"}, {'s', "batch"}, {'u', job.user}, {'x', job.name}, {'N', first_node}};
    for (size_t mark = 0; (mark = pattern.find('%')) != std::string_view::npos;) {
        const size_t end = pattern.find_first_not_of("0123456789", mark + 1);
        if (end == std::string_view::npos) {
            break;
        }
        const size_t width =
            std::min(parse_number<size_t>(pattern.substr(mark + 1, end - mark - 1)).value_or(1), k_widest);
        const char letter = pattern[end];
        path += pattern.substr(0, mark);
        path += numbers.contains(letter) ? fmt::format("{:0{}}", numbers.at(letter), width)
                : texts.contains(letter) ? texts.at(letter)
                                         : std::string(pattern.substr(mark, end + 1 - mark));
        pattern.remove_prefix(end + 1);
    }
    return path + std::string(pattern);
}

}  // namespace gpu_report
