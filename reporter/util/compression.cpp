// libarchive would do all this in one call, but it checks no gzip file's CRC: with 3.6.2, 85 of 100 files
// that had one bit wrong gave other text, and no error.
#include "reporter/util/compression.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <array>
#include <memory>
#include <new>
#include <utility>

#include "reporter/util/file_system.h"

namespace gpu_report {

namespace {

constexpr size_t k_output_bytes = 1 << 20;

size_t checked_zstd(size_t result) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
        throw std::bad_alloc();
    }
    return ZSTD_isError(result) != 0 ? throw DecompressionError(verbatim(ZSTD_getErrorName(result))) : result;
}

template <typename Context, typename Free>
auto owned(Context* context, Free free) {
    return std::unique_ptr<Context, Free>(context != nullptr ? context : throw std::bad_alloc(), free);
}

// Each of these returns whether the data ended where it should.
class CompressedFile {
public:
    CompressedFile(int fd, std::string_view path, const ContentSink& sink)
        : m_fd(fd), m_path(path), m_sink(sink) {}

    bool read_plain() {
        for_each_piece([&](std::string_view piece) { m_sink(piece, m_position); });
        return true;
    }

    bool read_zstd() {
        const auto context = owned(ZSTD_createDCtx(), ZSTD_freeDCtx);
        m_output.resize(k_checked_frame_bytes);
        ZSTD_outBuffer output{m_output.data(), m_output.size(), 0};
        bool is_at_end = false;
        for_each_piece([&](std::string_view piece) {
            for (ZSTD_inBuffer input{piece.data(), piece.size(), 0}; input.pos < input.size;) {
                is_at_end = checked_zstd(ZSTD_decompressStream(context.get(), &output, &input)) == 0;
                if (is_at_end || output.pos == output.size) {
                    give(std::exchange(output.pos, 0));
                }
            }
        });
        return is_at_end;
    }

    bool read_gzip() {
        constexpr int k_window_of_gzip = 16 + MAX_WBITS;
        z_stream stream{};
        int result = inflateInit2(&stream, k_window_of_gzip);
        const auto guard = owned(result == Z_OK ? &stream : nullptr, inflateEnd);
        for_each_piece([&](std::string_view piece) {
            pump(stream, piece, [&] {
                if (result == Z_STREAM_END) {
                    inflateReset(&stream);
                }
                result = inflate(&stream, Z_NO_FLUSH);
                check(result == Z_OK || result == Z_STREAM_END, result == Z_MEM_ERROR);
                return stream.avail_in > 0;
            });
        });
        return result == Z_STREAM_END;
    }

    bool read_xz() {
        lzma_stream stream{};
        lzma_ret result = lzma_stream_decoder(&stream, UINT64_MAX, LZMA_CONCATENATED);
        const auto guard = owned(result == LZMA_OK ? &stream : nullptr, lzma_end);
        const auto step = [&](lzma_action action) {
            result = lzma_code(&stream, action);
            check(result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR,
                  result == LZMA_MEM_ERROR);
            return result == LZMA_OK;
        };
        for_each_piece([&](std::string_view piece) {
            pump(stream, piece, [&] { return step(LZMA_RUN) && stream.avail_in > 0; });
        });
        pump(stream, {}, [&] { return step(LZMA_FINISH); });
        return result == LZMA_STREAM_END;
    }

private:
    static void check(bool is_good, bool is_out_of_memory) {
        if (is_out_of_memory) {
            throw std::bad_alloc();
        }
        if (!is_good) {
            throw DecompressionError("data_damaged"_msg);
        }
    }

    void for_each_piece(const std::function<void(std::string_view)>& use) {
        read_pieces(m_fd, 0, UINT64_MAX, m_path, [&](std::string_view piece) {
            m_position += piece.size();
            if (!piece.empty()) {
                use(piece);
            }
        });
    }

    // zlib and liblzma give the members of their streams the same names.
    template <typename Stream, typename Step>
    void pump(Stream& stream, std::string_view piece, const Step& step) {
        m_output.resize(k_output_bytes);
        stream.next_in = reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data()));
        stream.avail_in = static_cast<unsigned>(piece.size());
        for (bool goes_on = true; goes_on;) {
            stream.next_out = reinterpret_cast<unsigned char*>(m_output.data());
            stream.avail_out = k_output_bytes;
            goes_on = step();
            give(k_output_bytes - stream.avail_out);
        }
    }

    void give(size_t size) const {
        if (size > 0) {
            m_sink({m_output.data(), size}, m_position);
        }
    }

    int m_fd;
    std::string_view m_path;
    const ContentSink& m_sink;
    uint64_t m_position = 0;
    std::string m_output;
};

using Reading = bool (CompressedFile::*)();

Reading reading_for(int fd, std::string_view path) {
    std::array<char, 5> first{};
    const std::string_view magic(first.data(), read_at(fd, first.data(), first.size(), 0, path));
    // pzstd begins with a frame that is to be skipped.
    const bool is_zstd = magic.starts_with("\x28\xB5\x2F\xFD") || magic.starts_with("\x50\x2A\x4D\x18");
    return is_zstd                         ? &CompressedFile::read_zstd
           : magic.starts_with("\x1F\x8B") ? &CompressedFile::read_gzip
           : magic == "\xFD\x37zXZ"        ? &CompressedFile::read_xz
                                           : &CompressedFile::read_plain;
}

}  // namespace

std::string compress_zstd(std::string_view bytes, int level) {
    thread_local const auto context = owned(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    // Shorter matches in random ids and times cost more than they save.
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, 6);
    std::string frame(ZSTD_compressBound(bytes.size()), '\0');
    frame.resize(
        checked_zstd(ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size())));
    return frame;
}

std::string decompress_zstd(std::string_view frame) {
    std::string bytes(checked_zstd(ZSTD_getFrameContentSize(frame.data(), frame.size())), '\0');
    thread_local const auto context = owned(ZSTD_createDCtx(), ZSTD_freeDCtx);
    checked_zstd(ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), frame.data(), frame.size()));
    return bytes;
}

void check_compressed(int fd, std::string_view path) {
    if (reading_for(fd, path) != &CompressedFile::read_plain) {
        read_decompressed(fd, path, [](std::string_view, uint64_t) {});
    }
}

void read_decompressed(int fd, std::string_view path, const ContentSink& sink) {
    if (!(CompressedFile(fd, path, sink).*reading_for(fd, path))()) {
        throw DecompressionError("cut_short"_msg);
    }
}

}  // namespace gpu_report
