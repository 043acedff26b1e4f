#include "reporter/util/subprocess.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {

// It has no usual place here.
std::string slurm_conf_path() {
    return environment_variable("SLURM_CONF");
}

}  // namespace gpu_report
