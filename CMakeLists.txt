cmake_minimum_required(VERSION 3.20)
project(gpu-report VERSION 0.2.0 LANGUAGES CXX)

option(GPU_REPORT_PLUGIN "Build the Slurm plugin, if Slurm's headers are there" ON)
option(GPU_REPORT_REPORTER "Build the gpu-report program" ON)
option(GPU_REPORT_TESTS "Build the tests and benchmarks" OFF)
option(GPU_REPORT_WERROR "Treat the warnings of GCC 12, which CI has, as errors" ${GPU_REPORT_TESTS})

option(GPU_REPORT_SIMULATED_GPUS "Build the stand-in for NVML, as the tests do" OFF)
option(GPU_REPORT_UNIT_TESTS "With the tests, build those that need Catch2" ON)
set(GPU_REPORT_SINGLE_FILE "" CACHE PATH "The static libraries of scripts/build-portable or scripts/build-windows")
set(GPU_REPORT_SANITIZE "" CACHE STRING "address,undefined or thread; with clang, also fuzzer-no-link")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a file's time goes into the standard headers, so several files are compiled as one. A name in an
# unnamed namespace must therefore be unique in its library.
option(CMAKE_UNITY_BUILD "Compile several files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 6 CACHE STRING "How many files are compiled as one; 0 for a whole library")
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
endif()
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wconversion -Wshadow -ffunction-sections -fdata-sections
                    -fno-semantic-interposition -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    add_compile_options(-Wno-restrict)  # GCC 12 warns falsely on "text" + std::string
    # Another compiler's warnings must not keep a site from running the tests.
    add_compile_options($<$<BOOL:${GPU_REPORT_WERROR}>:-Werror>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^11\\.")
    add_compile_options(-Wno-conversion)  # GCC 11 warns falsely on wide bit-fields
endif()
# Machines of several kinds share one index, and must come to the same cent.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_compile_options(-fsigned-char -ffp-contract=off)
endif()
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

if(GPU_REPORT_SANITIZE)
    add_compile_options(-fsanitize=${GPU_REPORT_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
    # The sanitizers wrap crypt_r, and crash if it is loaded only later, with PAM.
    add_link_options(-fsanitize=${GPU_REPORT_SANITIZE} LINKER:--push-state,--no-as-needed,-lcrypt,--pop-state)
endif()

include(CheckLinkerFlag)
include(GNUInstallDirs)
if(GPU_REPORT_SINGLE_FILE)
    include(conf/packaging/single_file.cmake)
else()
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
endif()
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)

# Loading libstdc++ would take longer than most questions do, and every srun and sbatch loads the plugin.
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HAVE_STATIC_RUNTIME)
if(HAVE_STATIC_RUNTIME)
    set(GPU_REPORT_RUNTIME -static-libstdc++ -static-libgcc)
endif()

# What is in a folder named posix or windows is compiled for that platform alone.
set(other_platform windows)
if(WIN32)
    set(other_platform posix)
endif()

# Each folder is a library that names the ones it uses. The dependencies point one way, and
# tests/lint/includes.py holds the includes to this list of them.
file(WRITE ${PROJECT_BINARY_DIR}/libraries.txt "")
function(gpu_report_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    list(FILTER arg_SOURCES EXCLUDE REGEX "(^|/)${other_platform}/[^/]*$")
    add_library(${name} STATIC ${arg_SOURCES})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC ${arg_USES})
    list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
    file(APPEND ${PROJECT_BINARY_DIR}/libraries.txt "${name}\t${arg_USES}\t${arg_SOURCES}\n")
endfunction()

include(conf/packaging/slurm.cmake)
add_subdirectory(spank)
if(GPU_REPORT_REPORTER)
    add_subdirectory(reporter)
endif()
if(NOT GPU_REPORT_SINGLE_FILE)
    add_subdirectory(conf/packaging)
endif()
if(GPU_REPORT_TESTS OR GPU_REPORT_SIMULATED_GPUS)
    add_subdirectory(tests/harness/nvml)
endif()
if(GPU_REPORT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
