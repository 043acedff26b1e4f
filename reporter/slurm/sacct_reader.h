#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reporter/slurm/sacct_json.h"
#include "reporter/slurm/sacct_layout.h"
#include "reporter/util/encoding.h"
#include "reporter/util/line_scanner.h"

namespace gpu_report {

// Reads sacct's parsable or JSON output piece by piece, in bounded memory. Throws InputError if it cannot
// tell the columns.
class SacctReader {
public:
    struct Options {
        std::string name;                  // for messages
        std::vector<std::string> columns;  // for output with no header
        std::string delimiter;             // empty to find it out
        TimeZone zone = {};                // of the times that name none
        bool shows_billing = false;        // else that is known only once a row of the cluster has shown it
    };

    struct Summary {
        int64_t unreadable_rows = 0;
        std::vector<Message> problems;  // the first few, each with its line
        int64_t suspect_zone_rows = 0;
        std::vector<std::string> continued_lines;  // taken as the rest of a job's name
        // Steps without their job's row, in a file in which they may be jobs.
        int64_t lone_steps = 0;
        std::string first_lone_step;
    };

    // Gets each job that started, as in SacctJob::record: in order, but on any thread, and as late as
    // finish().
    using Sink = std::function<void(Record&&)>;

    SacctReader(Options options, Sink sink);
    SacctReader(const SacctReader&) = delete;
    SacctReader& operator=(const SacctReader&) = delete;
    ~SacctReader() = default;

    void feed(std::string_view piece) { m_decoder.feed(piece); }
    Summary finish();

private:
    void take_text(std::string_view piece);
    // It is large, and changes hands several times.
    using Job = std::shared_ptr<SacctJob>;

    void queue_line(std::string_view line);
    void take_queued_lines();
    // `alone` is what it reads as by itself.
    void take_line(std::string_view line, Job alone);
    bool find_layout(std::string_view line);
    void take_row_line(std::string_view line, Job alone);
    bool completes_a_name(std::string_view line);
    void flush();
    void take_job(Job row, int64_t line);
    void give_job();
    void refuse(int64_t line, const Message& problem);
    // Null unless it is a row. `room` must be new.
    Job read(std::string_view text, Job room = std::make_shared<SacctJob>()) const;
    std::string place(int64_t line) const;

    Options m_options;
    Sink m_sink;
    TextDecoder m_decoder;
    LineScanner m_scanner;
    std::optional<SacctLayout> m_layout;
    std::optional<SacctJsonReader> m_json;
    bool m_has_begun = false;
    std::string m_header;
    int64_t m_line = 0;
    int m_lines_before_header = 0;

    // Once the columns are known, lines are read side by side.
    std::string m_queued;
    std::vector<size_t> m_queued_ends;
    // A row is held back until the next line shows that it does not go on.
    std::string m_text;
    std::vector<std::pair<int64_t, size_t>> m_text_lines;  // number and offset of each line in it
    Job m_job;
    Job m_finished;  // its steps may follow
    std::string m_last_id;
    bool m_last_id_had_point = false;
    bool m_has_plain_ids = false;
    bool m_has_decimal_ids = false;
    std::set<std::string> m_clusters_with_billing;
    Summary m_summary;
};

}  // namespace gpu_report
