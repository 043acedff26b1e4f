// A stand-in for librocm_smi64. Slurm gives a hook no environment, so its release is in the simulated sysfs.
#include <cstdint>
#include <fstream>

extern "C" [[gnu::visibility("default")]] int rsmi_version_get(uint32_t* major) {
    return std::ifstream("/sys/class/rsmi_release") >> *major ? 0 : 1;
}
