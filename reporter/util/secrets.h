#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpu_report {

// 64 hexadecimal digits from the kernel's random source.
std::string new_secret();

// Windows has a protected store for the secrets of each account, and elsewhere there is none.
bool has_credential_store();

// Returns the name under which it is stored. Throws SourceError.
std::string save_credential(const std::string& label, const std::string& secret);
std::optional<std::string> read_credential(const std::string& name);
void remove_credential(const std::string& name);

// Takes as long wherever the two differ.
bool is_same_secret(std::string_view given, std::string_view secret);

// A small text file, which must be closed to users outside its owner and group. Throws InputError.
std::string read_secret_file(const std::string& path);

}  // namespace gpu_report
