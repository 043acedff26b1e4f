// A document, as both the terminal and a page show it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/render/style.h"

namespace gpu_report {

struct Sheet {
    struct Part {
        std::vector<Message> titles;
        size_t text_columns = 1;  // the others are figures
        std::vector<std::vector<std::string>> rows = {};
        bool ends_with_total = false;
        Message heading = {};
        std::vector<Message> notes = {};

        // A plot of one figure, with a value for each of the first rows.
        struct Plot {
            size_t column = 0;  // whose cells label the bars
            bool is_over_time = false;
            std::vector<std::optional<double>> values = {};
        };
        std::vector<Plot> plots = {};
    };

    Message title;
    std::vector<Message> facts;
    std::vector<Part> parts;
    std::vector<Message> notes;
};

std::string sheet_text(const Sheet& sheet, const Style& style);

// It needs no other file, and prints each sheet on its own pages.
std::string sheets_html(const Message& title, const std::vector<Sheet>& sheets);
// It stays text in an element or an attribute.
std::string html_text(std::string_view text);

}  // namespace gpu_report
