#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reporter/util/error.h"
#include "spank/base/json.h"
#include "spank/base/time.h"

namespace gpu_report {

struct Bill;

enum class Format { text, json, csv, html };

// Adds `warnings` and `warning_codes`, with which a JSON answer ends.
inline Json with_warnings(Json object, const Warnings& warnings) {
    return std::move(object.set("warnings", warnings).set("warning_codes", codes_of(warnings)));
}

// What the command line needs to know of a job in an answer: to wait for it, to open it, and to find its log.
struct JobInAnswer {
    std::string display_id;
    std::string cluster;
    std::string user;
    std::string cause = {};  // as JSON has it, of its last run
    bool is_over = false;
    // Of one that has started:
    uint32_t id = 0;
    std::string name = {};
    std::string first_node = {};
    Time start = 0;
    Time end = 0;

    // That of its array or heterogeneous job, if it is a part of one.
    std::string whole_id() const { return display_id.substr(0, display_id.find_first_of("_+")); }
};

struct Answer {
    std::string text;
    Warnings warnings;
    std::vector<Message> notes = {};  // about speed or age, which do not put the answer in doubt
    bool is_no = false;
    bool is_worth_waiting = false;   // for a yes that can be trusted
    std::optional<Time> as_of = {};  // of the oldest live data in it
    bool is_unknown = false;
    // What a bill in JSON was made from, for a caller that delivers it: the text is in one language only.
    std::shared_ptr<const Bill> bill = {};
    std::vector<JobInAnswer> jobs = {};

    // Only the form that was asked for is made.
    struct Forms {
        std::function<std::string()> text;
        std::function<Json()> json;
        std::function<std::string()> csv;
        std::function<std::string()> html = {};
    };

    Answer& draw(Format format, const Forms& forms) {
        text = format == Format::json   ? with_warnings(forms.json(), warnings).print() + "\n"
               : format == Format::csv  ? forms.csv()
               : format == Format::html ? forms.html()
                                        : forms.text();
        return *this;
    }
};

}  // namespace gpu_report
