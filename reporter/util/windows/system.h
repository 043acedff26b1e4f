// What the calls to Windows share.
#pragma once

// Each needs those before it.
// clang-format off
#include <winsock2.h>
#include <windows.h>
#include <bcrypt.h>
#include <psapi.h>
#include <shellapi.h>
#include <wincred.h>
// clang-format on

#include <string>
#include <string_view>

#include "spank/base/file.h"

namespace gpu_report {

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

// If the call has failed, this sets errno from Windows' own error.
bool succeeded(BOOL result);

HANDLE handle_of(int fd);

// As on Linux, others may read, write, rename and remove what is open. It is written at its end.
Fd open_path(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING, DWORD flags = 0);

// Windows has no calls that take an open directory and a name. Empty if `directory` is not open.
std::string path_in(int directory, const std::string& name);

}  // namespace gpu_report
