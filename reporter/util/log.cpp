#include "reporter/util/log.h"

#include "reporter/util/display_text.h"
#include "reporter/util/terminal.h"

namespace gpu_report {
namespace {

// With one call, so that the lines of two threads do not mix.
void log_line(const Message& message) {
    write_to(Stream::errors, "gpu-report: " + printable(message.text(default_wording())) + "\n");
}

}  // namespace

void log_note(const Message& message) {
    log_line(message);
}

void log_warning(const Message& message) {
    log_line("log_warning"_msg(message));
}

void log_error(const Message& message) {
    log_line("log_error"_msg(message));
}

}  // namespace gpu_report
