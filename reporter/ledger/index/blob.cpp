#include "reporter/ledger/index/blob.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <numeric>
#include <system_error>

#include "reporter/util/file_system.h"
#include "spank/base/random_id.h"

namespace gpu_report {
namespace {

constexpr size_t k_alignment = 8;
constexpr size_t k_buffered_bytes = 1 << 20;
// A fast network carries about this much in the time of one round trip.
constexpr uint64_t k_widest_gap = 512 << 10;
constexpr uint64_t k_shortest_read = 128 << 10;
constexpr uint64_t k_longest_read = 6 << 20;
constexpr uint64_t k_max_rooted_bytes = 1 << 30;

size_t padding_after(std::string_view piece) {
    return (k_alignment - piece.size() % k_alignment) % k_alignment;
}

struct Trailer {
    Blob root;
    uint64_t format = 0;
};

// One call to read, and how many blobs it brings.
struct Stretch {
    uint64_t from = 0;
    uint64_t to = 0;
    size_t blobs = 0;
};

std::vector<Stretch> stretches_of(std::span<const Blob> blobs, std::span<const size_t> order,
                                  uint64_t longest) {
    std::vector<Stretch> stretches;
    for (const size_t i : order) {
        const uint64_t end = blobs[i].offset + blobs[i].size;
        if (stretches.empty() || blobs[i].offset > stretches.back().to + k_widest_gap ||
            end > stretches.back().from + longest) {
            stretches.push_back({blobs[i].offset, end});
        }
        stretches.back().to = std::max(stretches.back().to, end);
        ++stretches.back().blobs;
    }
    return stretches;
}

}  // namespace

Blob append_blob(std::string& bytes, std::string_view piece, uint64_t offset) {
    const Blob blob{offset + bytes.size(), piece.size(), checksum_of(piece.data(), piece.size())};
    bytes.append(piece).append(padding_after(piece), '\0');
    return blob;
}

BlobWriter::BlobWriter(const StateDirectory& directory)
    : m_file(directory.new_file("a file in " + directory.path(), "unfinished-" + random_id())) {}

Blob BlobWriter::add_bytes(std::string_view bytes) {
    if (m_buffer.size() + bytes.size() < k_buffered_bytes) {
        return append_blob(m_buffer, bytes, m_flushed);
    }
    flush();
    const Blob blob{m_flushed, bytes.size(), checksum_of(bytes.data(), bytes.size())};
    m_file.write(bytes);
    m_flushed += bytes.size();
    m_buffer.assign(padding_after(bytes), '\0');
    return blob;
}

void BlobWriter::flush() {
    m_file.write(m_buffer);
    m_flushed += m_buffer.size();
    m_buffer.clear();
}

void BlobWriter::commit(const Blob& root, const std::string& name) {
    add(std::array{Trailer{root, k_index_format}});
    flush();
    m_file.commit(name);
}

uint64_t BlobWriter::commit() {
    const std::string unique = random_id();
    const uint64_t id = checksum_of(unique.data(), unique.size()) | 1U;
    flush();
    m_file.commit(index_file_name(id));
    return id;
}

std::string index_file_name(uint64_t id) {
    return fmt::format("data-{:016x}", id);
}

BlobReader::BlobReader(int directory, const std::string& name, std::string path)
    : m_path(std::move(path)), m_file(open_regular_file(directory, name)) {
    if (!m_file) {
        throw IndexUnusable(about(m_path, verbatim(std::strerror(errno))));
    }
}

void BlobReader::read(std::span<const Blob> blobs, size_t wanted_calls,
                      const std::function<void(size_t, std::string_view)>& use) const {
    std::vector<size_t> order(blobs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return blobs[i].offset; });
    // New memory is slow to touch, so the least that keeps the calls few is used again and again.
    std::vector<Stretch> stretches = stretches_of(blobs, order, k_shortest_read);
    for (uint64_t longest = k_shortest_read; stretches.size() > wanted_calls && longest < k_longest_read;) {
        longest = std::min(longest / 4 * 5, k_longest_read);
        stretches = stretches_of(blobs, order, longest);
    }
    uint64_t capacity = 0;
    for (const Stretch& stretch : stretches) {
        capacity = std::max(capacity, stretch.to - stretch.from);
    }
    const auto buffer = std::make_unique_for_overwrite<char[]>(capacity + 1);
    auto next = order.begin();
    for (const auto& [from, to, count] : stretches) {
        read_exactly(from, {buffer.get(), to - from});
        for (const auto last = next + static_cast<ptrdiff_t>(count); next != last; ++next) {
            use(*next, checked(blobs[*next], buffer.get() + (blobs[*next].offset - from)));
        }
    }
}

std::string BlobReader::read(const Blob& blob) const {
    std::string bytes(blob.size, '\0');
    read_exactly(blob.offset, bytes);
    checked(blob, bytes.data());
    return bytes;
}

void BlobReader::read_exactly(uint64_t offset, std::span<char> into) const {
    try {
        if (read_at(m_file.get(), into.data(), into.size(), offset, m_path) != into.size()) {
            fail();
        }
    } catch (const std::system_error& error) {
        throw IndexUnusable(message_of(error));
    }
}

std::string_view BlobReader::checked(const Blob& blob, const char* data) const {
    if (checksum_of(data, blob.size) != blob.checksum) {
        fail();
    }
    return {data, blob.size};
}

void BlobReader::fail() const {
    throw IndexUnusable("file_damaged"_msg(m_path));
}

RootedFile::RootedFile(int directory, const std::string& name, const std::string& path, uint64_t format)
    : BlobReader(directory, name, path) {
    const FileInfo info = info_of(fd()).value_or(FileInfo{});
    Trailer trailer;
    if (info.size < sizeof trailer || info.size > k_max_rooted_bytes) {
        fail();
    }
    m_bytes.resize(info.size);
    read_exactly(0, m_bytes);
    std::memcpy(&trailer, &m_bytes[info.size - sizeof trailer], sizeof trailer);
    if (trailer.format >> 16U != format >> 16U) {
        fail();
    }
    if (trailer.format != format) {
        throw IndexOfAnotherRelease("file_from_another_release"_msg(path));
    }
    m_root = trailer.root;
    m_modified = info.modified();
}

std::string_view RootedFile::piece(const Blob& blob) const {
    if (blob.offset > m_bytes.size() || blob.size > m_bytes.size() - blob.offset) {
        fail();
    }
    return checked(blob, &m_bytes[blob.offset]);
}

}  // namespace gpu_report
