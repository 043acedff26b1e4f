#include "reporter/diagnosis/log_error.h"

#include <array>
#include <span>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// An error after which a job wrote more than this did not end it.
constexpr size_t k_lines_to_search = 200;
constexpr size_t k_lines_without_error = 5;
constexpr size_t k_widest_line = 400;

struct Sign {
    std::string_view phrases;  // in lower case, with | between them
    std::string_view kind;
    Cause cause;
    MessageId meaning;
    bool follows_others = false;  // the other processes of a job say this when one of them has died
};

constexpr auto k_signs = std::to_array<Sign>({
    {"cuda out of memory|hip out of memory|cuda error: out of memory|hip error: out of memory|"
     "xpu out of memory|cudaerrormemoryallocation|cuda_error_out_of_memory|hiperroroutofmemory|"
     "cublas_status_alloc_failed|oom when allocating tensor|resource_exhausted: out of memory|"
     "cuda failure 2 'out of memory'|cuda failure 'out of memory'|cupy.cuda.memory.outofmemoryerror",
     "gpu_memory", Cause::gpu_memory, "log_gpu_memory"_msg},
    {"uncorrectable ecc error|cudaerroreccuncorrectable|cuda_error_ecc_uncorrectable|"
     "hiperroreccnotcorrectable|uncorrectable nvlink error|has fallen off the bus",
     "ecc", Cause::gpu_fault, "log_ecc"_msg},
    {"oom-kill|oom_kill event|oom killed|exceeded job memory limit|exceeded memory limit|"
     "out of memory: killed process",
     "oom_killer", Cause::host_memory, "log_oom_killer"_msg},
    {"collective operation timeout|nccl timeout|nccl operations have failed or timed out|"
     "nccl watchdog caught|nccl communicator was aborted|rccl timeout",
     "nccl_timeout", Cause::unknown, "log_nccl_timeout"_msg, true},
});

// Exceptions that only tell that another process failed.
constexpr std::string_view k_relayed =
    "childfailederror|calledprocesserror|signalexception|processraisedexception|processexitedexception|"
    "distbackenderror|connection closed by peer|connection reset by peer";

// After a CUDA error, PyTorch names it again to point to the manual.
constexpr std::string_view k_pointer_to_manual = "search for `";

bool has_any(std::string_view lower, std::string_view phrases) {
    return std::ranges::any_of(split(phrases, "|"), [&](std::string_view phrase) {
        return lower.find(phrase) != std::string_view::npos;
    });
}

std::string shown(std::string_view line) {
    line = line.substr(0, line.find_last_not_of("\r ") + 1);
    line.remove_prefix(line.rfind('\r') + 1);
    std::string plain;
    for (size_t escape = 0; (escape = line.find("\x1b[")) != std::string_view::npos;) {
        plain += line.substr(0, escape);
        line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", escape + 2), line.size() - 1) + 1);
    }
    plain += line;
    std::ranges::replace(plain, '\t', ' ');
    return shorten(printable(std::string_view(plain).substr(0, 8 * k_widest_line)), k_widest_line);
}

// The frame in which it was raised and the exception, of a traceback with which the lines begin. Launchers
// put a label such as "[rank0]: " before each line.
std::vector<std::string> end_of_traceback(std::span<const std::string> lines, size_t column) {
    const std::string_view label = std::string_view(lines.front()).substr(0, column);
    std::vector<std::string> found;
    for (const std::string& line : lines.subspan(1)) {
        if (!line.starts_with(label) || line.size() <= column) {
            continue;
        }
        if (line[column] != ' ') {
            found.push_back(line);
            return found;
        }
        if (trim(std::string_view(line).substr(column)).starts_with("File \"")) {
            found = {line};
        }
    }
    return {};
}

}  // namespace

std::vector<std::string> last_lines_of(std::string_view text, size_t count) {
    std::vector<std::string> lines;
    const auto all = split(text, "\n");
    for (auto line = all.rbegin(); line != all.rend() && lines.size() < count; ++line) {
        if (std::string own = shown(*line); !trim(own).empty()) {
            lines.push_back(std::move(own));
        }
    }
    std::ranges::reverse(lines);
    return lines;
}

LogError last_error_in(std::string_view text) {
    const std::vector<std::string> lines = last_lines_of(text, k_lines_to_search);
    std::optional<LogError> relayed;
    for (size_t place = lines.size(); place-- > 0;) {
        std::string lower = to_lower(lines[place]);
        lower.resize(std::min(lower.find(k_pointer_to_manual), lower.size()));
        const auto* const sign =
            std::ranges::find_if(k_signs, [&](const Sign& known) { return has_any(lower, known.phrases); });
        std::optional<LogError> error;
        bool follows_others = false;
        if (sign != k_signs.end() && !has_any(lower, "retry|skipping")) {
            error = {sign->kind, sign->cause, sign->meaning, {lines[place]}};
            follows_others = sign->follows_others;
        } else if (const size_t column = lower.find("traceback (most recent call last)");
                   column != std::string::npos) {
            if (auto end = end_of_traceback(std::span(lines).subspan(place), column); !end.empty()) {
                follows_others = has_any(to_lower(end.back()), k_relayed);
                error = {"python", Cause::unknown, "log_python"_msg, std::move(end)};
            }
        }
        if (error && !follows_others) {
            return std::move(*error);
        }
        if (error && (!relayed || (relayed->kind == "python" && error->kind != "python"))) {
            relayed = std::move(error);
        }
    }
    return relayed.value_or(LogError{"", Cause::unknown, {}, last_lines_of(text, k_lines_without_error)});
}

}  // namespace gpu_report
