find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# Of these only the headers are used now. The libraries have none, or are loaded when they are needed.
foreach(header CLI/CLI.hpp spdlog/logger.h xxhash.h curl/curl.h microhttpd.h zlib.h zstd.h lzma.h munge.h security/pam_appl.h)
    string(MAKE_C_IDENTIFIER INCLUDE_DIR_OF_${header} variable)
    find_path(${variable} ${header} REQUIRED)
    include_directories(SYSTEM ${${variable}})
endforeach()

find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/lib/node_modules/chart.js/dist)
if(NOT CHART_JS)
    message(WARNING "Chart.js 3 was not found, so the dashboard shows daily usage as a table and not as charts. "
                    "Install libjs-chart.js, or give -DCHART_JS=DIR/chart.min.js")
    set(CHART_JS ${CMAKE_CURRENT_BINARY_DIR}/chart.min.js)
    file(CONFIGURE OUTPUT ${CHART_JS} CONTENT "// Built without charts.\n")
endif()

add_compile_definitions(GPU_REPORT_VERSION="${PROJECT_VERSION}")

# The folder's sources become the library of that name.
function(reporter_folder name folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/main.cpp$")
    gpu_report_library(${name} SOURCES ${sources} USES ${ARGN})
endfunction()

# Gives the library a function of that name, which lists the files as EmbeddedFile.
function(embed_files library function)
    foreach(path IN LISTS ARGN)
        cmake_path(GET path FILENAME name)
        string(MAKE_C_IDENTIFIER ${function}_${name} symbol)
        string(APPEND data "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${path}\"\n${symbol}_end:\n.popsection)\");\n"
                           "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
        string(APPEND entries "{\"${name}\", {${symbol}, ${symbol}_end}},\n")
    endforeach()
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include <vector>\n#include \"reporter/util/embedded.h\"\n${data}
namespace gpu_report {\nstd::vector<EmbeddedFile> ${function}() {\nreturn {\n${entries}};\n}\n}\n" @ONLY)
    set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}" COMPILE_OPTIONS -fno-lto)
    target_sources(${library} PRIVATE ${source})
endfunction()

# fmt and spdlog are compiled in, because their libraries would have libstdc++ loaded too.
reporter_folder(util util base fmt::fmt-header-only PkgConfig::utf8proc Threads::Threads
                ${CMAKE_DL_LIBS})
reporter_folder(model model util record)
reporter_folder(config config model)
reporter_folder(http http util)
reporter_folder(slurm_client slurm model)
reporter_folder(ledger_merge ledger/merge model)
reporter_folder(ledger_index ledger/index model)
reporter_folder(ledger_store ledger/store ledger_index ledger_merge)
reporter_folder(ledger_writers ledger/writers ledger_store slurm_client)
reporter_folder(ledger_inspect ledger/inspect ledger_writers)
reporter_folder(gpu gpu model http)
reporter_folder(hosts hosts config gpu ledger_writers)
reporter_folder(live live hosts)
reporter_folder(reports reports config)
reporter_folder(query query live reports)
reporter_folder(sampler sampler config gpu ledger_store spank_core http)
reporter_folder(mail mail config)
reporter_folder(enforcer enforcer query mail)
reporter_folder(checker checker query mail)
target_compile_definitions(checker PRIVATE SPDLOG_FMT_EXTERNAL)
reporter_folder(doctor doctor live reports spank_core)
reporter_folder(web web query enforcer http)
reporter_folder(cli cli sampler checker doctor web ledger_inspect)

# Each is a folder in gpu/. The first is assumed where nothing tells a GPU's make.
set(gpu_vendors nvidia amd intel)
foreach(vendor IN LISTS gpu_vendors)
    file(GLOB vendor_scripts CONFIGURE_DEPENDS gpu/${vendor}/*.sh)
    if(vendor_scripts)
        embed_files(gpu ${vendor}_scripts ${vendor_scripts})
    endif()
    string(APPEND vendor_headers "#include \"reporter/gpu/${vendor}/${vendor}.h\"\n")
    string(APPEND vendor_list "&${vendor}_vendor(), ")
endforeach()
file(CONFIGURE OUTPUT gpu_vendors.cpp CONTENT "${vendor_headers}namespace gpu_report {
const GpuVendors& gpu_vendors() {\nstatic const GpuVendors all{${vendor_list}};\nreturn all;\n}\n}\n" @ONLY)
target_sources(gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/gpu_vendors.cpp)

file(GLOB host_scripts CONFIGURE_DEPENDS hosts/scripts/*.sh)
embed_files(hosts host_scripts ${host_scripts})
embed_files(hosts poll_scripts ${CMAKE_CURRENT_SOURCE_DIR}/hosts/poll.sh)
embed_files(checker health_files ${CMAKE_CURRENT_SOURCE_DIR}/checker/probe.sh ${PROJECT_SOURCE_DIR}/conf/gpu_checker_config.ini)

file(GLOB pages CONFIGURE_DEPENDS web/pages/*.html web/pages/*.css web/pages/*.js web/pages/*.svg web/pages/*.tsv)
embed_files(web page_files ${pages} ${CHART_JS})

file(GLOB help CONFIGURE_DEPENDS cli/help/*.txt)
embed_files(cli help_files ${help})

add_executable(gpu-report cli/main.cpp)
target_link_libraries(gpu-report PRIVATE cli ${GPU_REPORT_RUNTIME})
