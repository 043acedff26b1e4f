#include "reporter/diagnosis/log_error.h"

#include "reporter/slurm/output_files.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

std::string traceback(const std::string& exception, const std::string& label = "") {
    std::string text;
    for (const char* line : {"Traceback (most recent call last):", "  File \"main.py\", line 9, in <module>",
                             "    train()", "  File \"train.py\", line 3, in train", "    step()"}) {
        text += label + line + "\n";
    }
    return text + label + exception + "\n";
}

}  // namespace

TEST_CASE("the last error of a log is the one that ended the job") {
    const std::string out_of_memory = traceback("torch.OutOfMemoryError: CUDA out of memory.", "[rank1]: ");
    const std::string watchdog = "[rank0]:[E] Watchdog caught collective operation timeout: WorkNCCL\n";
    const std::string launcher =
        traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:");
    std::string progress;
    for (int step = 0; step < 300; ++step) {
        progress += "step " + std::to_string(step) + "\n";
    }
    const std::vector<std::pair<std::string, std::string_view>> cases{
        {out_of_memory, "gpu_memory"},
        {out_of_memory + watchdog + launcher + "srun: error: gpu01: task 0: Exited with exit code 1\n",
         "gpu_memory"},
        {traceback("RuntimeError: HIP out of memory. Tried to allocate 2 GiB"), "gpu_memory"},
        {traceback("cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 214,748,364,800 bytes"),
         "gpu_memory"},
        {traceback("jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate"),
         "gpu_memory"},
        {"CUDA error: out of memory Search for `cudaErrorMemoryAllocation' in the manual\n", "gpu_memory"},
        {watchdog + launcher, "nccl_timeout"},
        {launcher, "python"},
        {"RuntimeError: CUDA error: uncorrectable ECC error encountered\r\n", "ecc"},
        {"slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.batch.\n", "oom_killer"},
        {"slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.\n", "oom_killer"},
        {out_of_memory + traceback("KeyError: 'loss'"), "python"},
        {out_of_memory + progress, ""},
        {"CUDA out of memory; retrying with a batch of 8\ncp: no such file\n", ""},
        {"", ""}};
    for (const auto& [text, kind] : cases) {
        INFO(text);
        CHECK(last_error_in(text).kind == kind);
    }
    CHECK(last_error_in(traceback("KeyError: 'loss'", "0: ") + launcher).lines ==
          std::vector<std::string>{"0:   File \"train.py\", line 3, in train", "0: KeyError: 'loss'"});
}

TEST_CASE("a CUDA error is shown, and not the advice that PyTorch prints below it") {
    for (const auto& [error, name, kind] :
         {std::tuple("device-side assert triggered", "cudaErrorAssert", "python"),
          std::tuple("out of memory", "cudaErrorMemoryAllocation", "gpu_memory"),
          std::tuple("uncorrectable ECC error encountered", "cudaErrorECCUncorrectable", "ecc")}) {
        const std::string exception = std::string("torch.AcceleratorError: CUDA error: ") + error;
        const LogError found = last_error_in(traceback(exception) + "Search for `" + name +
                                             "' in https://docs.nvidia.com/cuda for more information.\n"
                                             "For debugging consider passing CUDA_LAUNCH_BLOCKING=1\n");
        CHECK(std::pair(std::string(found.kind), found.lines.back()) ==
              std::pair(std::string(kind), exception));
    }
}

TEST_CASE("whatever a log holds is shown as text, and bounded") {
    CHECK(last_lines_of("a\n 10%\r 90%\r\n\n\x1b[31mred\x1b[0m", 2) ==
          std::vector<std::string>{" 90%", "red"});
    Chance chance(1);
    for (int i = 0; i < 2000; ++i) {
        const std::string text = chance.text("\x1b[;m0 \r\n\t\x07\xff\xc3x", 40) +
                                 chance.mangle(traceback("E")) +
                                 std::string(chance.one_in(20) ? 9000 : 0, 'y') + chance.text("\x1b[0", 3);
        for (const std::string& line : last_error_in(text).lines) {
            REQUIRE(line.size() < 2000);
            REQUIRE(std::ranges::none_of(line, [](unsigned char c) { return c < ' '; }));
        }
    }
}

TEST_CASE("the name of an output file is expanded as sbatch has it") {
    JobInfo job;
    job.id = 128;
    job.user = "alice";
    job.name = "%j";
    job.array = {120, 3};
    CHECK(expand_output_pattern("%u/%x-%A_%3a.%5j.%N.%%.%q%", job, "gpu01") ==
          "alice/%j-120_003.00128.gpu01.%.%q%");
    CHECK(expand_output_pattern("a\\%j", job, "") == "a%j");
}

}  // namespace gpu_report::test
