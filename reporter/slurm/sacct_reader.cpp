#include "reporter/slurm/sacct_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/slurm/sacct_steps.h"
#include "reporter/util/error.h"
#include "reporter/util/parallel.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_row_bytes = 1 << 20;
constexpr size_t k_max_lines_a_row = 200;
constexpr int k_max_title_lines = 20;
constexpr size_t k_max_examples = 10;
constexpr size_t k_queued_bytes = 2 << 20;
constexpr size_t k_lines_a_part = 128;

// Files that were joined have a mark each.
std::string_view without_marks(std::string_view line) {
    line = without_byte_order_mark(line);
    return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

InputError no_header(const std::string& name) {
    return InputError{"sacct_file_has_no_header"_msg(name)};
}

}  // namespace

SacctReader::SacctReader(Options options, Sink sink)
    : m_options(std::move(options)),
      m_sink(std::move(sink)),
      m_decoder([this](std::string_view text) { take_text(text); }),
      m_scanner(k_max_row_bytes, 0, [this](std::string_view line, uint64_t) { queue_line(line); }) {}

void SacctReader::take_text(std::string_view piece) {
    if (!m_has_begun && !trim(piece).empty()) {
        m_has_begun = true;
        if (begins_json(piece)) {
            m_json.emplace(m_options.name, [this](SacctJob job, int64_t line) {
                take_job(std::make_shared<SacctJob>(std::move(job)), line);
            });
        }
    }
    m_json ? m_json->feed(piece) : m_scanner.feed(piece);
}

std::string SacctReader::place(int64_t line) const {
    return fmt::format("{}:{}", m_options.name, line);
}

void SacctReader::queue_line(std::string_view line) {
    if (!m_layout) {
        take_line(line, nullptr);
        return;
    }
    m_queued_ends.push_back((m_queued += line).size());
    if (m_queued.size() + m_queued_ends.size() * sizeof(size_t) >= k_queued_bytes) {
        take_queued_lines();
    }
}

void SacctReader::take_queued_lines() {
    const auto line_at = [this](size_t i) {
        return std::string_view(m_queued)
            .substr(0, m_queued_ends[i])
            .substr(i == 0 ? 0 : m_queued_ends[i - 1]);
    };
    make_parts_in_order(m_queued_ends.size(), k_lines_a_part, [&](size_t first, size_t end) {
        // In one piece, since threads wait for each other to free what another has allocated.
        const auto rooms = std::make_shared<std::vector<SacctJob>>(end - first);
        std::vector<Job> jobs;
        jobs.reserve(rooms->size());
        for (SacctJob& room : *rooms) {
            const std::string_view line = line_at(first + jobs.size());
            jobs.push_back(line.size() > k_max_row_bytes ? nullptr
                                                         : read(without_marks(line), {rooms, &room}));
        }
        return [&, first, jobs = std::move(jobs)]() mutable {
            for (size_t i = 0; i < jobs.size(); ++i) {
                take_line(line_at(first + i), std::move(jobs[i]));
            }
        };
    });
    m_queued.clear();
    m_queued_ends.clear();
}

void SacctReader::take_line(std::string_view line, Job alone) {
    ++m_line;
    if (line.size() > k_max_row_bytes) {
        flush();
        refuse(m_line, "sacct_line_too_long"_msg);
        return;
    }
    line = without_marks(line);
    if (trim(line).empty()) {
        return;
    }
    if (!m_layout) {
        if (!find_layout(line)) {
            return;
        }
        alone = read(line);
    }
    const bool is_mid_row = !m_text.empty() && !m_job;
    const bool is_empty_row = !is_mid_row && !alone &&
                              line.find_first_not_of(m_layout->delimiter() + " \"") == std::string_view::npos;
    // Files that were joined repeat the header.
    if (line != m_header && !is_empty_row) {
        take_row_line(line, std::move(alone));
    }
}

bool SacctReader::find_layout(std::string_view line) {
    if (line.starts_with('#')) {
        return false;
    }
    m_layout = SacctLayout::from_header(line, m_options.delimiter, place(m_line));
    if (m_layout) {
        m_header = line;
    } else if (!m_options.columns.empty()) {
        m_layout = SacctLayout::from_names(m_options.columns, m_options.delimiter, line, "--columns");
    } else if (++m_lines_before_header > k_max_title_lines) {
        throw no_header(m_options.name);
    }
    return m_layout.has_value();
}

SacctReader::Job SacctReader::read(std::string_view text, Job room) const {
    std::vector<std::string> storage;
    const auto row = m_layout->line_up(text, storage);
    if (!row) {
        return nullptr;
    }
    read_sacct_row(*row, m_options.zone, *room);
    return room;
}

// Whether a line, though it could be a row, fits the held text exactly as the rest of its job's name and row.
bool SacctReader::completes_a_name(std::string_view line) {
    const auto joined = read(m_text + "\n" + std::string(line));
    const std::string_view name = joined ? joined->record.job.name : std::string_view();
    return name.find('\n') != std::string_view::npos &&
           name.find(m_layout->delimiter()) == std::string_view::npos;
}

// A job's name can hold line breaks, so a line that is no row by itself may be a part of one.
void SacctReader::take_row_line(std::string_view line, Job alone) {
    bool continues = false;
    if (!m_text.empty() && m_text.size() < k_max_row_bytes && m_text_lines.size() < k_max_lines_a_row) {
        if (m_job) {
            continues = !alone && m_layout->ends_with_free_text() && !m_layout->could_begin_row(line);
        } else {
            continues = !alone || completes_a_name(line);
        }
    }
    if (!continues) {
        flush();
    } else if (m_job && m_summary.continued_lines.size() < k_max_examples) {
        m_summary.continued_lines.push_back(place(m_line));
    }
    m_text += continues ? "\n" : "";
    m_text_lines.emplace_back(m_line, m_text.size());
    m_text += line;
    m_job = continues ? read(m_text) : std::move(alone);
    // What came before may be a bad row, and this line the end of a good one.
    for (size_t first = 1; !m_job && first + 1 < m_text_lines.size() && m_text_lines.size() <= 10; ++first) {
        if (auto job = read(std::string_view(m_text).substr(m_text_lines[first].second))) {
            std::string rest = m_text.substr(m_text_lines[first].second);
            const int64_t number = m_text_lines[first].first;
            m_text_lines.resize(first);
            flush();
            m_text = std::move(rest);
            m_text_lines = {{number, 0}};
            m_job = std::move(job);
        }
    }
}

void SacctReader::flush() {
    if (!m_job) {
        for (const auto& [number, offset] : m_text_lines) {
            refuse(number, m_layout->misfit(std::string_view(m_text).substr(offset)));
        }
    } else {
        take_job(std::move(m_job), m_text_lines.front().first);
    }
    m_job.reset();
    m_text.clear();
    m_text_lines.clear();
}

void SacctReader::take_job(Job row, int64_t line) {
    SacctJob& job = *row;
    const bool follows_its_job = job.written_id == m_last_id;
    if (job.kind == SacctJob::Kind::step || (job.id_has_point && follows_its_job && !m_last_id_had_point)) {
        if (!follows_its_job && m_summary.lone_steps++ == 0) {
            m_summary.first_lone_step = place(line);
        }
        if (follows_its_job && m_finished) {
            std::optional<StepUse>& sum = m_finished->use_of_steps;
            (sum ? *sum : sum.emplace()).add(job.use);
            std::optional<uint32_t>& lowest = m_finished->step_number;
            lowest = lowest && job.step_number ? std::min(lowest, job.step_number)
                                               : std::max(lowest, job.step_number);
        }
        return;
    }
    give_job();
    (job.id_has_point ? m_has_decimal_ids : m_has_plain_ids) = true;
    m_last_id = std::move(job.written_id);
    m_last_id_had_point = job.id_has_point;
    if (job.kind == SacctJob::Kind::unreadable) {
        refuse(line, job.problem);
    } else if (job.kind == SacctJob::Kind::job) {
        m_summary.suspect_zone_rows += job.zone_is_suspect ? 1 : 0;
        m_finished = std::move(row);
    }
}

void SacctReader::give_job() {
    if (m_finished) {
        SlurmView& view = m_finished->record.slurm.value();
        // Slurm leaves out a billing of 0.
        if (const std::string cluster = to_lower(m_finished->record.job.cluster); view.billing) {
            m_clusters_with_billing.insert(cluster);
        } else if (view.cpus && (m_options.shows_billing || m_clusters_with_billing.contains(cluster))) {
            view.billing = 0;
        }
        view.steps = view.end ? use_of_run(m_finished->use, m_finished->use_of_steps) : std::nullopt;
        // The earlier ones lie before the window of which sacct was asked.
        if (view.steps && m_finished->step_number > 0U) {
            view.steps = StepUse{.ran_out_of_memory = view.steps->ran_out_of_memory};
        }
        m_sink(std::move(m_finished->record));
        m_finished.reset();
    }
}

void SacctReader::refuse(int64_t line, const Message& problem) {
    if (++m_summary.unreadable_rows <= static_cast<int64_t>(k_max_examples)) {
        m_summary.problems.push_back(about(place(line), problem));
    }
}

SacctReader::Summary SacctReader::finish() {
    m_decoder.finish();
    take_text("\n");
    take_queued_lines();
    flush();
    if (m_json) {
        m_json->finish();
    } else if (!m_layout && m_options.columns.empty() && m_summary.unreadable_rows == 0) {
        throw no_header(m_options.name);
    }
    give_job();
    if (m_has_plain_ids && !m_has_decimal_ids) {
        m_summary.lone_steps = 0;
    }
    return std::move(m_summary);
}

}  // namespace gpu_report
