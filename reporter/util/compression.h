#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "reporter/util/error.h"

namespace gpu_report {

// Compressed data is damaged or cut short.
class DecompressionError : public Error {
public:
    using Error::Error;
};

// One zstd frame, with a checksum. Frames can be joined into one file.
std::string compress_zstd(std::string_view bytes, int level);
std::string decompress_zstd(std::string_view frame);

// A zstd frame of up to this size is checked before any of it is given out.
constexpr size_t k_checked_frame_bytes = 5 << 20;

// `position` is how much of the file has been read.
using ContentSink = std::function<void(std::string_view piece, uint64_t position)>;

// Throws DecompressionError unless the file is plain, or is whole.
void check_compressed(int fd, std::string_view path);

// Gives what a file holds, whether it is plain or compressed with gzip, xz or zstd.
void read_decompressed(int fd, std::string_view path, const ContentSink& sink);

}  // namespace gpu_report
