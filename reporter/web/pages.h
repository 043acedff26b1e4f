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

}  // namespace gpu_report
