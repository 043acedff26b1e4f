gpu_report_library(record
    SOURCES record/file.cpp record/gres.cpp record/hostlist.cpp record/json.cpp record/line.cpp
            record/record.cpp record/slurm_conf.cpp record/state_directory.cpp record/text.cpp
    USES PkgConfig::cjson)

# All of the plugin that needs no Slurm, which the unit tests link too.
gpu_report_library(spank_core
    SOURCES child.cpp options.cpp node/driver.cpp node/layout.cpp node/observation.cpp
            spool/delivery.cpp spool/job_map.cpp spool/spool.cpp
    USES record)

find_path(SLURM_INCLUDE_DIR slurm/spank.h DOC "The directory that holds slurm/spank.h")
if(NOT SLURM_INCLUDE_DIR)
    message(WARNING "slurm/spank.h was not found, so the plugin is not built. "
                    "Install libslurm-dev or slurm-devel, or set -DSLURM_INCLUDE_DIR.")
    return()
endif()

# Slurm's own functions are found in the process that loads the plugin.
add_library(spank_gpu_report MODULE plugin.cpp hooks.cpp node/controller.cpp spool/finisher.cpp spool/worker.cpp)
set_target_properties(spank_gpu_report PROPERTIES PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(spank_gpu_report SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(spank_gpu_report PRIVATE spank_core ${GPU_REPORT_RUNTIME})
target_link_options(spank_gpu_report PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS spank_gpu_report DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpu-report)
