// A JSON object with a list that is too long to hold in memory.
#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <string>

#include "spank/base/json.h"

namespace gpu_report {

class JsonStream {
public:
    // Begins with the members of `head`, and then the list.
    JsonStream(const Json& head, const char* list);

    void add_items(const Json& list);
    // Ends the list, and the object after the members of `tail`.
    void finish(const Json& tail);
    // What has been written since the last call.
    std::string take_text();

private:
    void add_children(const Json& parent);

    rapidjson::StringBuffer m_text;
    rapidjson::Writer<rapidjson::StringBuffer> m_writer{m_text};
};

}  // namespace gpu_report
