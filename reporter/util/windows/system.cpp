#include "reporter/util/windows/system.h"

#include <fcntl.h>
#include <io.h>
#include <algorithm>
#include <cerrno>
#include <system_error>

namespace gpu_report {

std::wstring widen(std::string_view text) {
    std::wstring wide(text.size(), L'\0');
    const auto size = static_cast<int>(text.size());
    wide.resize(static_cast<size_t>(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size)));
    return wide;
}

std::string narrow(std::wstring_view text) {
    std::string bytes(text.size() * 3, '\0');
    const auto size = static_cast<int>(text.size());
    bytes.resize(static_cast<size_t>(
        WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), size * 3, nullptr, nullptr)));
    return bytes;
}

bool succeeded(BOOL result) {
    if (result == FALSE) {
        const auto condition =
            std::system_category().default_error_condition(static_cast<int>(GetLastError()));
        errno = condition.category() == std::generic_category() ? condition.value() : EIO;
    }
    return result != FALSE;
}

HANDLE handle_of(int fd) {
    return fd < 0 ? INVALID_HANDLE_VALUE
                  : reinterpret_cast<HANDLE>(_get_osfhandle(fd));  // NOLINT(performance-no-int-to-ptr)
}

Fd open_path(const std::string& path, DWORD access, DWORD disposition, DWORD flags) {
    HANDLE handle =
        CreateFileW(widen(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    nullptr, disposition, FILE_FLAG_BACKUP_SEMANTICS | flags, nullptr);
    if (!succeeded(handle != INVALID_HANDLE_VALUE ? TRUE : FALSE)) {
        return {};
    }
    return Fd(_open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_APPEND | _O_BINARY | _O_NOINHERIT));
}

std::string path_in(int directory, const std::string& name) {
    std::wstring path(GetFinalPathNameByHandleW(handle_of(directory), nullptr, 0, 0) + 1, L'\0');
    path.resize(
        GetFinalPathNameByHandleW(handle_of(directory), path.data(), static_cast<DWORD>(path.size()), 0));
    if (path.empty()) {
        return {};
    }
    // Such a path is taken literally, and so may have no slash.
    std::string whole = narrow(path) + (path.ends_with(L'\\') || name.empty() ? "" : "\\") + name;
    std::ranges::replace(whole, '/', '\\');
    return whole;
}

}  // namespace gpu_report
