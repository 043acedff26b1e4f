#include "reporter/render/json_stream.h"

namespace gpu_report {

JsonStream::JsonStream(const Json& head, const char* list) {
    m_writer.StartObject();
    add_children(head);
    m_writer.Key(list);
    m_writer.StartArray();
}

void JsonStream::add_items(const Json& list) {
    add_children(list);
}

void JsonStream::finish(const Json& tail) {
    m_writer.EndArray();
    add_children(tail);
    m_writer.EndObject();
}

std::string JsonStream::take_text() {
    std::string text(m_text.GetString(), m_text.GetSize());
    m_text.Clear();
    return text;
}

void JsonStream::add_children(const Json& parent) {
    parent.print_children([&](const char* key, std::string_view value) {
        if (key != nullptr) {
            m_writer.Key(key);
        }
        m_writer.RawValue(value.data(), value.size(), rapidjson::kObjectType);
    });
}

}  // namespace gpu_report
