#include "reporter/mail/mail.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string_view>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/subprocess.h"
#include "spank/base/random_id.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::chrono::seconds k_limit{20};
constexpr size_t k_longest_subject = 180;
// A mail's lines may have 998 bytes, and a character takes up to four.
constexpr size_t k_widest_line = 240;

std::vector<std::string> sendmail_command(const CheckSettings::Email& settings) {
    const auto words = split_words(settings.sendmail);
    if (words.empty()) {
        return {is_on_path("sendmail") ? "sendmail" : "/usr/sbin/sendmail"};
    }
    return {words.begin(), words.end()};
}

// One line of ASCII, in which nothing reads as an encoded word.
std::string subject_header(std::string_view text) {
    std::string line = printable(text).substr(0, k_longest_subject);
    std::ranges::replace_if(
        line, [](char c) { return c < ' ' || c > '~'; }, '_');
    const auto parts = split(line, "=?");
    return join({parts.begin(), parts.end()}, "= ?");
}

}  // namespace

void require_mailable(const CheckSettings::Email& settings) {
    if (!settings.is_enabled) {
        return;
    }
    if (settings.to.empty()) {
        throw InputError("[email] is enabled, but names no one; set to = ADDRESS");
    }
    if (const std::string program = sendmail_command(settings).front();
        !can_run(program) && !is_on_path(program)) {
        throw InputError("[email] is enabled, but there is no " + program +
                         "; install a mailer such as postfix or msmtp-mta, or name one with sendmail = PATH");
    }
}

void send_mail(const CheckSettings::Email& settings, const std::string& subject,
               const std::vector<std::string>& lines, const std::optional<HtmlAttachment>& attachment) {
    Command command{sendmail_command(settings), {}, {}, {}};
    command.arguments.insert(command.arguments.end(), {"-oi", "-t"});
    std::string& mail = command.input;
    if (const std::string_view from = settings.from; !from.empty()) {
        const std::string_view address = from.substr(from.rfind('<') + 1);
        command.arguments.insert(command.arguments.end(),
                                 {"-f", std::string(address.substr(0, address.find('>')))});
        mail = "From: " + printable(from) + "\n";
    }
    mail += fmt::format("To: {}\nSubject: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n",
                        printable(join(settings.to, ", ")), subject_header(subject));
    const std::string boundary = random_id();
    if (attachment) {
        mail += fmt::format("Content-Type: multipart/mixed; boundary={0}\n\n--{0}\n", boundary);
    }
    mail += "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n";
    for (const std::string& line : lines) {
        const std::string text = printable(line);
        mail += text.size() > k_widest_line ? wrap(text, k_widest_line, "    ") : text + "\n";
    }
    mail += settings.signature.empty() ? "" : "\n" + to_valid_utf8(settings.signature) + "\n";
    if (attachment) {
        mail += fmt::format(
            "\n--{0}\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: "
            "8bit\nContent-Disposition: attachment; filename=\"{1}\"\n\n{2}\n--{0}--\n",
            boundary, attachment->file_name, attachment->html);
    }
    if (const CommandResult result = run_command(command, k_limit); !result.ok()) {
        throw SourceError("cannot send mail: " + command.arguments.front() + ": " + result.failure());
    }
}

}  // namespace gpu_report
