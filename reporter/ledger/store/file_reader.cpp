#include "reporter/ledger/store/file_reader.h"

#include "reporter/ledger/index/checksum.h"
#include "reporter/util/calendar.h"
#include "reporter/util/compression.h"
#include "reporter/util/line_scanner.h"
#include "spank/base/text.h"
#include "spank/record/line.h"

namespace gpu_report {
namespace {

// After this, an unfinished last line is no longer being written.
constexpr Seconds k_settled = k_hour;

// Checks the lines that were read before against their checksum, and gives those that follow.
class NewLines {
public:
    NewLines(const FileProgress& before, bool from_the_start, const LineSink& sink)
        : progress(before),
          m_old_end(before.consumed),
          m_unmatched(from_the_start ? before.checksum : before.last_checksum),
          m_sink(sink) {}

    void take(std::string_view line, uint64_t offset) {
        line = offset == 0 ? without_byte_order_mark(line) : line;
        const bool is_blank = trim(line).empty();
        const uint64_t checksum = is_blank ? 0 : checksum_of(line.data(), line.size(), offset);
        if (offset < m_old_end) {
            m_unmatched -= checksum;
        } else if (begins_as_before()) {
            ++progress.lines;
            if (!is_blank) {
                progress.checksum += checksum;
                progress.last_line = offset;
                progress.last_checksum = checksum;
                m_sink(line, progress.lines);
            }
        }
    }

    bool begins_as_before() const { return m_unmatched == 0; }

    FileProgress progress;

private:
    uint64_t m_old_end;
    uint64_t m_unmatched;
    const LineSink& m_sink;
};

}  // namespace

bool is_unchanged(const FileInfo& info, const FileProgress& progress) {
    return info.size == progress.size && info.modified_ns == progress.modified_ns &&
           info.inode == progress.inode;
}

FileEnd read_new_lines(int fd, const FileInfo& info, const std::string& path, FileProgress& progress,
                       const LineSink& sink) {
    // A file that has only grown is taken on the word of its last line.
    const bool from_the_start =
        is_sealed(path) || info.inode != progress.inode || info.size == progress.consumed;
    NewLines lines(progress, from_the_start, sink);
    uint64_t end = from_the_start ? 0 : progress.last_line;
    LineScanner scanner(k_max_line_bytes, end, std::bind_front(&NewLines::take, &lines));
    const auto feed = [&](std::string_view piece) {
        scanner.feed(piece);
        end += piece.size();
    };
    bool is_damaged = false;
    if (!is_sealed(path)) {
        read_pieces(fd, end, info.size, path, feed);
    } else {
        try {
            read_decompressed(fd, path, [&](std::string_view piece, uint64_t) { feed(piece); });
        } catch (const DecompressionError&) {
            is_damaged = true;
        }
    }
    const std::string_view rest = scanner.rest();
    const bool is_whole = trim(rest).empty() || scanner.rest_offset() < progress.consumed ||
                          is_sealed(path) || info.modified() < current_time() - k_settled ||
                          parse_line(rest).record;
    if (is_whole && !rest.empty() && !is_damaged) {
        lines.take(rest, scanner.rest_offset());
    }
    if (!lines.begins_as_before()) {
        return FileEnd::rewritten;
    }
    progress = lines.progress;
    progress.consumed = is_whole ? end : scanner.rest_offset();
    progress.size = is_sealed(path) ? info.size : progress.consumed;
    progress.inode = info.inode;
    progress.modified_ns = info.modified_ns;
    progress.changed_ns = info.changed_ns;
    progress.is_damaged = is_damaged ? 1 : 0;
    return is_whole ? FileEnd::whole : FileEnd::unfinished;
}

}  // namespace gpu_report
