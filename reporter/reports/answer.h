#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reporter/util/error.h"
#include "spank/base/json.h"
#include "spank/base/time.h"

namespace gpu_report {

enum class Format { text, json, csv, html };

struct Answer {
    std::string text;
    Warnings warnings;
    std::vector<std::string> notes = {};  // about speed or age, which do not put the answer in doubt
    bool is_no = false;
    bool is_worth_waiting = false;   // for a yes that can be trusted
    std::optional<Time> as_of = {};  // of the oldest live data in it
    bool is_unknown = false;

    // Only the form that was asked for is made.
    struct Forms {
        std::function<std::string()> text;
        std::function<Json()> json;
        std::function<std::string()> csv;
        std::function<std::string()> html = {};
    };

    Answer& draw(Format format, const Forms& forms) {
        text = format == Format::json   ? forms.json().set("warnings", warnings).print() + "\n"
               : format == Format::csv  ? forms.csv()
               : format == Format::html ? forms.html()
                                        : forms.text();
        return *this;
    }
};

}  // namespace gpu_report
