#include "reporter/ledger/writers/compact.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/ledger/writers/rewrite.h"

namespace gpu_report {
namespace {

std::vector<std::string> ledger_files_in(const std::string& state_dir, const std::string& month) {
    std::vector<std::string> names = names_in_directory(fmt::format("{}/ledger/{}", state_dir, month));
    std::erase_if(names, std::not_fn(is_ledger_file));
    return names;
}

}  // namespace

std::vector<SealedMonth> months_to_seal(Ledger& ledger, const std::string& state_dir, Time before,
                                        Warnings& warnings) {
    std::vector<SealedMonth> months;
    for (const auto& [path, month] : ledger.manifest().months) {
        // A writer has just counted the files, so sync need not list sealed months each time.
        const bool is_known_sealed = ledger.is_writable() && month.unsealed_files == 0;
        if (is_known_sealed || !is_finished(path, current_time()) || utc_month_in(path).to > before) {
            continue;
        }
        const std::string directory = fmt::format("{}/ledger/{}", state_dir, path);
        if (ledger.month_log().is_incomplete(path)) {
            warnings.push_back("not_sealed_part_missing"_msg(directory));
        } else if (info_of_link(directory).value_or(FileInfo{}).is_link) {
            warnings.push_back("not_sealed_link"_msg(directory));
        } else if (const auto names = ledger_files_in(state_dir, path);
                   !std::ranges::all_of(names, is_sealed)) {
            months.push_back({path, std::ssize(names), size_of_files(state_dir, path, names)});
        }
    }
    return months;
}

std::vector<SealedMonth> compact(LedgerWriter& writer, Time before, Warnings& warnings,
                                 std::optional<std::chrono::seconds> limit) {
    const auto began = std::chrono::steady_clock::now();
    const std::string& state_dir = writer.state_dir();
    std::vector<SealedMonth> months;
    writer.with_ledger([&](Ledger& ledger) { months = months_to_seal(ledger, state_dir, before, warnings); });
    for (auto month = months.begin(); month != months.end(); ++month) {
        if (limit && month != months.begin() && std::chrono::steady_clock::now() - began > *limit) {
            months.erase(month, months.end());
            break;
        }
        writer.with_ledger([&](Ledger& ledger) {
            ledger.month_log().expect_fewer(writer.state(), {month->path});
            seal_month(writer.state(), month->path, ledger_files_in(state_dir, month->path));
            ledger.files().forget_month(month->path);
        });
        writer.update_index(nullptr, true);
        month->bytes_after = size_of_files(state_dir, month->path, ledger_files_in(state_dir, month->path));
    }
    return months;
}

}  // namespace gpu_report
