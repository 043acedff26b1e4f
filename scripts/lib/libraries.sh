# shellcheck shell=bash disable=SC2154
# Builds the libraries that go into a single-file gpu-report, as static ones. The caller sets $work, $host (the
# compiler's prefix) and the array $cmake_options.

# Each source is Debian 12's, with its security patches. The sum is of the upstream archive.
declare -A source_sums=(
    [cjson]=5308fd4bd90cef7aa060558514de6a1a4a0819974a26e6ed13973c5f624c24b2         # 1.7.15
    [cli11]=8143d20b688e98ccce8e24562d3b68e5f47c12e896c42c7ca8553dbde5bed55d         # 2.1.2
    [curl]=cdb38b72e36bc5d33d5b8810f8018ece1baa29a8f215b4495e495ded82bbf3c7          # 7.88.1
    [fmtlib]=84ce1c2d0be3a9863935137969dcec6970125caac032f82474640bfc81463583        # 9.1.0
    [libmicrohttpd]=796e7e217a4802679fcac667a4e98501c53185dcf50ca0583870e84192620131 # 0.9.75
    [libssh]=1861d498f5b6f1741b6abc73e608478491edcf9c9d4b6630eef6e74596de9dc1        # 0.10.6
    [libzstd]=8cf4bbb65e77ec348d052c8d6230eba66d435bddf64c8b5be2fcb16880c19953       # 1.5.4
    [mbedtls]=3b4953aa55a681e084d31892d9904cc5328d6b4958ea57b90ae4b4f94ae69a8d       # 2.28.3
    [rapidjson]=92aa6402743012e5f2c3db17def1ff5273df4f3ca7a8f8ed9f1041d392c14ce7     # 1.1.0
    [spdlog]=620ca6842b5c21014470bd42eb4716024674214fb973b5ffa3aaea33310ad327        # 1.10.0
    [utf8proc]=a0a60a79fe6f6d54e7d411facbfcc867a6e198608f2cd992490e46f04b1bcecc      # 2.8.0
    [xxhash]=3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c        # 0.8.1
    [xz-utils]=5d9827aa1875b21c288f78864bb26d2650b436ea8d2cad364e4921eb6266a5a5      # 5.4.1
    [zlib]=71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1          # 1.2.13
)
downloads=$root/build/sources
prefix=$work/prefix
library_flags="-O2 -ffunction-sections -fdata-sections -I$prefix/include"

# With lists of its own, so that the machine's apt is left as it is.
apt_sources() {
    apt-get -qq -o Dir::Etc::SourceList="$downloads/sources.list" -o Dir::Etc::SourceParts=/nonexistent \
        -o Dir::State::Lists="$downloads/lists" -o Dir::Cache="$downloads/cache" -o APT::Sandbox::User= "$@"
}

download() {
    if [[ ! -e $downloads/lists/.made ]]; then
        mkdir -p "$downloads"/{lists/partial,cache}
        echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${DEBIAN_MIRROR:-http://deb.debian.org/debian} bookworm main" \
            >"$downloads/sources.list"
        apt_sources update
        touch "$downloads/lists/.made"
    fi
    mkdir -p "$downloads/$1"
    (cd "$downloads/$1" && apt_sources source --only-source --download-only "$1")
    sha256sum "$downloads/$1"/*.orig.tar.* | grep "^${source_sums[$1]} " >/dev/null ||
        { echo "The source of $1 is not the pinned one. Check it, and update scripts/lib/libraries.sh." && return 1; }
}

with_cmake() {
    cmake -S "$1" -B made "${cmake_options[@]}" -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_C_FLAGS="$library_flags" \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON "${@:2}"
    cmake --build made --parallel "$(nproc)" --target install
}

# from_files NAME HEADERS FILE...
from_files() {
    # shellcheck disable=SC2086
    "$host-gcc" $library_flags -fPIC -c "${@:3}" && "$host-ar" rcs "$prefix/lib/lib$1.a" ./*.o && cp $2 "$prefix/include"
}

build_cjson() { with_cmake . -DENABLE_CJSON_TEST=OFF -DENABLE_CUSTOM_COMPILER_FLAGS=OFF -DENABLE_LOCALES=OFF; }
build_cli11() { cp -r include/CLI "$prefix/include"; }
build_fmtlib() { cp -r include/fmt "$prefix/include"; }
build_spdlog() { cp -r include/spdlog "$prefix/include"; }
build_xxhash() { cp xxhash.h "$prefix/include"; }
build_utf8proc() { from_files utf8proc utf8proc.h -DUTF8PROC_STATIC utf8proc.c; }
build_zlib() { from_files z "zlib.h zconf.h" {adler32,crc32,deflate,inffast,inflate,inftrees,trees,zutil}.c; }
build_libzstd() { from_files zstd "lib/zstd.h lib/zstd_errors.h" -DZSTD_DISABLE_ASM lib/{common,compress,decompress}/*.c; }

# GCC 14 refuses this operator, which nothing can call.
build_rapidjson() {
    sed -i '/GenericStringRef& operator=(const GenericStringRef& rhs) {/d' include/rapidjson/document.h
    cp -r include/rapidjson "$prefix/include"
}

with_configure() {
    ./configure --host="$host" --prefix="$prefix" --disable-shared --with-pic CFLAGS="$library_flags" "${@:2}"
    make -C "$1" -j "$(nproc)" install
}

build_xz-utils() { with_configure src/liblzma --disable-encoders --disable-threads --disable-nls; }

build_libmicrohttpd() {
    with_configure src/microhttpd --disable-{https,curl,doc,examples,bauth,dauth,postprocessor,httpupgrade}
    cp src/include/microhttpd.h "$prefix/include"
}

build_mbedtls() {
    sed -i -E 's|^//(#define MBEDTLS_THREADING_(C\|PTHREAD))$|\1|' include/mbedtls/config.h
    with_cmake . -DENABLE_TESTING=OFF -DENABLE_PROGRAMS=OFF -DMBEDTLS_FATAL_WARNINGS=OFF
}

build_libssh() {
    with_cmake . -DWITH_MBEDTLS=ON -DWITH_{SERVER,SFTP,GSSAPI,ZLIB,PCAP,EXAMPLES,NACL,SYMBOL_VERSIONING,STACK_PROTECTOR,STACK_PROTECTOR_STRONG}=OFF
}

# Debian's last patches only choose among its own TLS libraries.
build_curl() {
    local patch
    for patch in debian/patches/{99_nss,90_gnutls}.patch; do patch -R -p1 <"$patch"; done
    with_cmake . -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DCURL_ZLIB=ON -DUSE_LIBIDN2=OFF -DCURL_USE_{OPENSSL,LIBSSH2,LIBPSL}=OFF \
        -DCURL_CA_{BUNDLE,PATH}=none -DPICKY_COMPILER=OFF "${curl_options[@]}"
}

# libraries NAME... Those that are built already are kept.
libraries() {
    local name
    mkdir -p "$prefix"/{include,lib}
    for name in "$@"; do
        [[ ! -e $work/$name.${source_sums[$name]:0:8} ]] || continue
        echo "Building $name"
        # In the background, because an `||` would switch errexit off inside.
        (
            download "$name"
            rm -rf "${work:?}/$name"
            dpkg-source --no-check --no-copy -x "$(printf '%s\n' "$downloads/$name"/*.dsc | sort -V | tail -n 1)" "$work/$name"
            cd "$work/$name" || exit
            "build_$name"
        ) >"$work/$name.log" 2>&1 &
        wait "$!" || { tail -n 30 "$work/$name.log" >&2 && exit 1; }
        rm -r "${work:?}/$name"
        touch "$work/$name.${source_sums[$name]:0:8}"
    done
}

# build_single_file NAME [CMAKE_OPTION...]
build_single_file() {
    folder=$work/program build gpu-report "${cmake_options[@]}" -DGPU_REPORT_SINGLE_FILE="$prefix" -DGPU_REPORT_PLUGIN=OFF "${@:2}"
    "$host-strip" -o "$work/$1" "$work/program/bin/$1"
    echo "Built $work/$1"
}
