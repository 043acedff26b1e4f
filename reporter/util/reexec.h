// Running this program anew in the same process, as a daemon does on SIGHUP. Windows has none of this.
#pragma once

#include <string>
#include <vector>

#include "reporter/util/address.h"

namespace gpu_report {

// Before any thread is started.
void hold_back_hangups();
// Whether one has come since the last call.
bool take_hangup();

// Its first word is the program's path.
std::vector<std::string> own_command_line();

// These give the number under which the next program finds it.
int pass_on_socket(const Socket& socket);
int pass_on_text(const std::string& text);
// No child inherits it any further. It is empty if the number is none of ours.
Socket inherited_socket(int number);
std::string inherited_text(int number);
Socket copy_of(const Socket& socket);

[[noreturn]] void replace_program(const std::vector<std::string>& command_line,
                                  const std::vector<std::string>& environment);
// Those that the former program had started, and that have ended.
void reap_inherited_children();

}  // namespace gpu_report
