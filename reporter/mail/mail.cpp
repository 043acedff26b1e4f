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
constexpr size_t k_widest_line = 240;
// A mail's lines may have 998 bytes, and those with encoded words 76.
constexpr size_t k_most_line_bytes = 998;
constexpr size_t k_most_encoded_bytes = 18;

std::vector<std::string> sendmail_command(const CheckSettings::Email& settings) {
    const auto words = split_words(settings.sendmail);
    if (words.empty()) {
        return {is_on_path("sendmail") ? "sendmail" : "/usr/sbin/sendmail"};
    }
    return {words.begin(), words.end()};
}

// In pieces of whole characters.
std::vector<std::string_view> cut_to_bytes(std::string_view text, size_t most) {
    std::vector<std::string_view> pieces;
    while (text.size() > most) {
        size_t size = most;
        while ((static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80) {
            --size;
        }
        pieces.push_back(text.substr(0, size));
        text.remove_prefix(size);
    }
    pieces.push_back(text);
    return pieces;
}

// A header is ASCII, so other text becomes RFC 2047's encoded words. Nothing else may read as one.
std::string subject_header(std::string_view text) {
    const std::string plain = printable(text);
    const auto parts = split(plain, "=?");
    const std::string line = join({parts.begin(), parts.end()}, "= ?");
    if (std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; })) {
        return line.substr(0, k_longest_subject);
    }
    const std::string shortened = shorten(line, k_longest_subject);
    std::vector<std::string> words;
    for (const std::string_view piece : cut_to_bytes(shortened, k_most_encoded_bytes)) {
        const std::vector<unsigned char> bytes(piece.begin(), piece.end());
        words.push_back(fmt::format("=?utf-8?Q?={:02X}?=", fmt::join(bytes, "=")));
    }
    return join(words, "\n ");
}

std::string body_lines(std::string_view line) {
    const std::string text = printable(line);
    const std::string wrapped = text.size() > k_widest_line ? wrap(text, k_widest_line, "    ") : text + "\n";
    std::string body;
    // Chinese has no spaces at which to wrap.
    for (const std::string_view row : split(std::string_view(wrapped).substr(0, wrapped.size() - 1), "\n")) {
        body += fmt::format("{}\n", fmt::join(cut_to_bytes(row, k_most_line_bytes), "\n"));
    }
    return body;
}

}  // namespace

void require_mailable(const CheckSettings::Email& settings) {
    if (!settings.is_enabled) {
        return;
    }
    if (settings.to.empty()) {
        throw InputError("email_names_no_one"_msg);
    }
    if (const std::string program = sendmail_command(settings).front();
        !can_run(program) && !is_on_path(program)) {
        throw InputError("email_has_no_mailer"_msg(program));
    }
}

void send_mail(const CheckSettings::Email& settings, const Message& subject,
               const std::vector<Message>& lines, const std::optional<HtmlAttachment>& attachment) {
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
                        printable(join(settings.to, ", ")), subject_header(subject.text(default_wording())));
    const std::string boundary = random_id();
    if (attachment) {
        mail += fmt::format("Content-Type: multipart/mixed; boundary={0}\n\n--{0}\n", boundary);
    }
    mail += "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n";
    for (const Message& line : lines) {
        mail += body_lines(line.text(default_wording()));
    }
    mail += settings.signature.empty() ? "" : "\n" + to_valid_utf8(settings.signature) + "\n";
    if (attachment) {
        mail += fmt::format(
            "\n--{0}\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: "
            "8bit\nContent-Disposition: attachment; filename=\"{1}\"\n\n{2}\n--{0}--\n",
            boundary, attachment->file_name, attachment->html);
    }
    if (const CommandResult result = run_command(command, k_limit); !result.ok()) {
        throw SourceError("cannot_send_mail"_msg(about(command.arguments.front(), result.failure())));
    }
}

}  // namespace gpu_report
