#include "reporter/util/process.h"

#include <fcntl.h>
#include <io.h>
#include <array>
#include <thread>

#include "reporter/util/browser.h"
#include "reporter/util/stop_signals.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/windows/system.h"

namespace gpu_report {

namespace {

std::atomic<bool> g_is_interrupted = false;

// Windows calls it on a thread of its own. When a window is closed, the process ends as soon as this returns.
BOOL WINAPI on_interrupt(DWORD event) {
    const bool is_first = !g_is_interrupted.exchange(true);
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) {
        std::this_thread::sleep_for(std::chrono::seconds(4));
    }
    return is_first ? TRUE : FALSE;
}

}  // namespace

std::vector<std::string> begin_process(int /*argc*/, char** /*argv*/) {
    for (const int fd : {0, 1, 2}) {
        _setmode(fd, _O_BINARY);
    }
    WSADATA sockets{};
    WSAStartup(MAKEWORD(2, 2), &sockets);
    int count = 0;
    wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
    std::vector<std::string> words;
    for (int i = 1; i < count; ++i) {
        words.push_back(narrow(wide[i]));
    }
    LocalFree(wide);
    return words;
}

std::string program_path() {
    std::wstring path(32768, L'\0');
    path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
    return narrow(path);
}

// Explorer says how to show the window. A shell would be attached to the console too, or would take the
// output.
bool was_started_from_desktop() {
    STARTUPINFOW start{};
    GetStartupInfoW(&start);
    std::array<DWORD, 2> processes{};
    const DWORD output = GetFileType(GetStdHandle(STD_OUTPUT_HANDLE));
    return (start.dwFlags & STARTF_USESHOWWINDOW) != 0 && GetConsoleProcessList(processes.data(), 2) <= 1 &&
           output != FILE_TYPE_PIPE && output != FILE_TYPE_DISK;
}

void exit_now(int code) {
    TerminateProcess(GetCurrentProcess(), static_cast<UINT>(code));
    _exit(code);
}

std::optional<int64_t> resident_bytes() {
    PROCESS_MEMORY_COUNTERS memory{};
    return GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory) != FALSE
               ? std::optional(static_cast<int64_t>(memory.WorkingSetSize))
               : std::nullopt;
}

void start_on_another_processor(std::thread& /*thread*/) {}

// Windows has no SIGPIPE, and its threads share one heap.
void prepare_to_serve() {}

const std::atomic<bool>& catch_first_interrupt() {
    static const BOOL is_caught [[maybe_unused]] = SetConsoleCtrlHandler(on_interrupt, TRUE);
    return g_is_interrupted;
}

StopSignals::StopSignals() {
    catch_first_interrupt();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only an object has held them back
bool StopSignals::come_within(std::chrono::milliseconds wait) const {
    const auto deadline = std::chrono::steady_clock::now() + wait;
    while (!g_is_interrupted && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return g_is_interrupted;
}

void open_in_browser(const std::string& url) {
    std::thread([url] {
        ShellExecuteW(nullptr, L"open", widen(url).c_str(), nullptr, nullptr, SW_SHOWNORMAL);
    }).detach();
}

std::string environment_variable(const char* name) {
    const wchar_t* value = _wgetenv(widen(name).c_str());
    return value == nullptr ? "" : narrow(value);
}

}  // namespace gpu_report
