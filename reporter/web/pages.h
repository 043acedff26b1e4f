#pragma once

#include <map>
#include <optional>
#include <string>

#include "reporter/http/message.h"

namespace gpu_report {

// The dashboard's files, which are part of the program.
class Pages {
public:
    // The pages that change servers are for `ui` alone.
    explicit Pages(bool is_personal);

    // Nothing if there is no page or file at the request's path.
    std::optional<HttpResponse> find(const HttpRequest& request) const;

private:
    struct File {
        HttpResponse response;
        std::string tag;
    };

    std::map<std::string, File> m_files;
    bool m_is_personal;
};

// The pages' own texts in the current language, and the languages to choose from.
Json labels_json();

// What is added to each Content-Security-Policy.
std::string framing_policy(const std::vector<std::string>& origins);

// A page that needs nothing else, and can run no script.
HttpResponse document_of(std::string html);

// As JSON, or as a page with a way back if a browser has gone to that address.
HttpResponse refusal_of(const HttpRequest& request, int status, const Message& message);

}  // namespace gpu_report
