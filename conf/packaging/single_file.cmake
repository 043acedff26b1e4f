# Takes the libraries from the prefix that scripts/lib/libraries.sh has filled, and links them all in.
set(bundled curl microhttpd zstd lzma z utf8proc cjson)
if(WIN32)
    list(PREPEND bundled ssh)
endif()
list(APPEND bundled mbedtls mbedx509 mbedcrypto)
list(TRANSFORM bundled REPLACE ".+" "${GPU_REPORT_SINGLE_FILE}/lib/lib\\0.a")

add_library(bundled INTERFACE)
target_link_libraries(bundled INTERFACE ${bundled})
include_directories(SYSTEM ${GPU_REPORT_SINGLE_FILE}/include)
add_compile_definitions(GPU_REPORT_SINGLE_FILE FMT_HEADER_ONLY CURL_STATICLIB LIBSSH_STATIC LZMA_API_STATIC UTF8PROC_STATIC
                        CJSON_HIDE_SYMBOLS)
foreach(name PkgConfig::cjson PkgConfig::utf8proc PkgConfig::compression fmt::fmt-header-only)
    add_library(${name} ALIAS bundled)
endforeach()

if(WIN32)
    enable_language(RC)
    add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOGDI)
    add_compile_options(-Wa,-mbig-obj)
    target_link_libraries(bundled INTERFACE ws2_32 crypt32 bcrypt iphlpapi)
    add_link_options(-static LINKER:--no-insert-timestamp LINKER:--stack,8388608)
endif()
