// The symbols that Slurm looks up. Every hook reports success: accounting must never cost anyone a job.

#include <slurm/slurm.h>

#include <exception>

#include "spank/hooks.h"

extern "C" {
// spank.h declares the hooks outside its own extern "C" block.
#include <slurm/spank.h>

// SPANK_PLUGIN defines plain constants, which C++ would keep to this file.
// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays)
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
SPANK_PLUGIN(gpu_report, 1)
// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)
}

namespace {

using gpu_report::RecordKind;
using namespace gpu_report::spank;

template <typename Action>
int guarded(int argc, char** argv, bool report_options, Action action) noexcept {
    try {
        std::vector<std::string> problems;
        const Options options = parse_options({argv, argv + argc}, problems);
        if (!report_options) {
            problems.clear();
        }
        problems.push_back(action(options));
        for (const std::string& problem : problems) {
            if (!problem.empty()) {
                slurm_error("gpu-report: %s", problem.c_str());
            }
        }
    } catch (const std::exception& error) {
        slurm_error("gpu-report: %s", error.what());
    }
    return ESPANK_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int slurm_spank_init(spank_t /*spank*/, int argc, char** argv) {
    return spank_context() == S_CTX_SLURMD ? guarded(argc, argv, true, wake_worker) : ESPANK_SUCCESS;
}

int slurm_spank_job_prolog(spank_t /*spank*/, int argc, char** argv) {
    return guarded(argc, argv, false,
                   [](const Options& options) { return record_job(RecordKind::start, options); });
}

int slurm_spank_job_epilog(spank_t /*spank*/, int argc, char** argv) {
    return guarded(argc, argv, false,
                   [](const Options& options) { return record_job(RecordKind::end, options); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
