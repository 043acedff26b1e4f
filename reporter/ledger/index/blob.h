// The container of the index: a file of checksummed pieces, written once and never changed.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "reporter/ledger/index/checksum.h"
#include "reporter/util/error.h"
#include "spank/base/file.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// The index cannot be trusted. The ledger alone still gives the answer.
class IndexUnusable : public Error {
public:
    using Error::Error;
};

// That is no fault, and the next sync replaces it.
class IndexOfAnotherRelease : public IndexUnusable {
public:
    using IndexUnusable::IndexUnusable;
};

// Raise the last digits whenever a stored struct or a rule of the merge changes: sync then rebuilds the
// index. A machine of the other byte order reads another number, and so uses the ledger alone.
constexpr uint64_t k_index_format = 0x6770'7572'6570'0015;

struct Blob {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t checksum = 0;
};

template <typename Items>
std::string_view bytes_of(const Items& items) {
    const std::span all(items);
    return {reinterpret_cast<const char*>(all.data()), all.size_bytes()};
}

// Every blob is aligned for this.
template <typename Item>
std::span<const Item> items_of(std::string_view bytes) {
    return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

// Adds a piece to bytes that will lie at `offset` in their file.
Blob append_blob(std::string& bytes, std::string_view piece, uint64_t offset = 0);

// The file appears under its name, whole, at commit() or not at all.
class BlobWriter {
public:
    explicit BlobWriter(const StateDirectory& directory);

    template <typename Items>
    Blob add(const Items& items) {
        return add_bytes(bytes_of(items));
    }

    // For a file that is read as a RootedFile.
    void commit(const Blob& root, const std::string& name);
    // For one whose pieces are named elsewhere. Returns the id from which index_file_name() makes its name.
    uint64_t commit();

private:
    Blob add_bytes(std::string_view bytes);
    void flush();

    AtomicFile m_file;
    std::string m_buffer;
    uint64_t m_flushed = 0;
};

std::string index_file_name(uint64_t id);

// Every failure throws IndexUnusable. Threads may share one.
class BlobReader {
public:
    BlobReader(int directory, const std::string& name, std::string path);

    // Gives each blob with its place in the list, in the order of the file. Those that lie near each other
    // are read with one call, since a call can be a round trip. Those that lie far apart need more calls than
    // are wanted.
    void read(std::span<const Blob> blobs, size_t wanted_calls,
              const std::function<void(size_t, std::string_view)>& use) const;
    std::string read(const Blob& blob) const;

protected:
    void read_exactly(uint64_t offset, std::span<char> into) const;
    std::string_view checked(const Blob& blob, const char* data) const;
    [[noreturn]] void fail() const;

    int fd() const { return m_file.get(); }

private:
    std::string m_path;
    Fd m_file;
};

// A small file, read with one call, in which one piece leads to the others.
class RootedFile : BlobReader {
public:
    RootedFile(int directory, const std::string& name, const std::string& path,
               uint64_t format = k_index_format);

    std::string_view piece(const Blob& blob) const;
    template <typename Root>
    Root root() const {
        return items_of<Root>(piece({m_root.offset, sizeof(Root), m_root.checksum})).front();
    }
    Time modified() const { return m_modified; }

private:
    std::string m_bytes;
    Blob m_root;
    Time m_modified = 0;
};

}  // namespace gpu_report
