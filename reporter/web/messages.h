// Gives the sentences in a reply a code and arguments, so that a page can word them in any language. They are
// recognised by pages/messages.tsv, and not marked where they are made, because many come from stored files,
// scripts on hosts and older sidecars.
#pragma once

#include <string>
#include <string_view>

#include "reporter/http/message.h"
#include "spank/base/json.h"

namespace gpu_report {

// A request that has it gets with_messages().
constexpr std::string_view k_messages_parameter = "messages";

// An object with `code` and `arguments`, each of which is text or such an object. Several clauses are the
// code "clauses", with their punctuation among the arguments, and what is not recognised is the code "text".
Json message_for(std::string_view text);

// Adds `messages` to a JSON object: the message for each sentence in it, by its text.
std::string with_messages(std::string json);

HttpResponse error_reply(int status, const std::string& text);

}  // namespace gpu_report
