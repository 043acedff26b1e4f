// Hooks that do nothing, with no library to load: what any prolog and epilog plugin costs Slurm.

#include <slurm/slurm_version.h>

// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays)
extern "C" {
extern const char plugin_name[] = "empty";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;

int slurm_spank_job_prolog(void* /*spank*/, int /*argc*/, char** /*argv*/) {
    return 0;
}

int slurm_spank_job_epilog(void* /*spank*/, int /*argc*/, char** /*argv*/) {
    return 0;
}
}
// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)
