// Which words of a message a reader gets.
#pragma once

#include <string>

namespace gpu_report {

struct Wording {
    std::string language = "en";  // what its catalogue lacks is in English
    bool is_for_page = false;     // whose reader has fields, and no flags or commands

    bool is_plain_english() const { return language == "en" && !is_for_page; }
};

// That of the terminal, of logs and of mails. Set it before any thread starts.
Wording& default_wording();

const Wording& current_wording();

// Makes a wording the current one of this thread, while it serves one reader.
class WordingScope {
public:
    explicit WordingScope(Wording wording);
    WordingScope(const WordingScope&) = delete;
    WordingScope& operator=(const WordingScope&) = delete;
    ~WordingScope();

private:
    Wording m_wording;
    const Wording* m_outer;
};

}  // namespace gpu_report
