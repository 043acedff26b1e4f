gpu_report_library(base
    SOURCES base/atomic_file.cpp base/file.cpp base/json.cpp base/text.cpp base/posix/file.cpp base/posix/random_id.cpp
    USES PkgConfig::cjson)
target_include_directories(base SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR})

gpu_report_library(record
    SOURCES record/directory_privacy.cpp record/gres.cpp record/hostlist.cpp record/line.cpp record/mark.cpp
            record/private_data.cpp record/record.cpp record/slurm_conf.cpp record/state_directory.cpp
            record/posix/directory_modes.cpp record/posix/slurm_conf_path.cpp record/posix/state_directory.cpp
    USES base)

if(WIN32)
    return()
endif()

# All of the plugin that needs no Slurm, which doctor and the unit tests link too.
gpu_report_library(spank_core
    SOURCES child.cpp options.cpp node/device.cpp node/driver.cpp node/layout.cpp node/observation.cpp
            spool/delivery.cpp spool/job_map.cpp spool/spool.cpp
    USES record ${CMAKE_DL_LIBS})

if(NOT GPU_REPORT_PLUGIN)
    return()
elseif(NOT SLURM_INCLUDE_DIR)
    message(WARNING "slurm/spank.h was not found beside the scontrol on PATH, so the plugin is not built. "
                    "Install your Slurm's headers (libslurm-dev, slurm-smd-dev or slurm-devel), "
                    "or name them as in -DSLURM_INCLUDE_DIR=/opt/slurm/include.")
    return()
endif()

gpu_report_library(spank_hooks
    SOURCES hooks.cpp node/controller.cpp node/slurm_settings.cpp
            spool/record_enricher.cpp spool/watcher.cpp spool/worker.cpp
    USES spank_core)
target_include_directories(spank_hooks SYSTEM PUBLIC ${SLURM_INCLUDE_DIR})
# A package gives its headers their old dates, so make would not notice a new release in the same place.
target_compile_definitions(spank_hooks PUBLIC GPU_REPORT_SLURM_HEADERS=${SLURM_HEADERS_VERSION})

# Slurm's own functions are found in the process that loads the plugin.
function(add_plugin name)
    set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    add_library(${name} MODULE ${folder}/plugin.cpp ${ARGN})
    set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS ${folder}/exports.map)
    target_link_libraries(${name} PRIVATE spank_hooks ${GPU_REPORT_RUNTIME})
    target_link_options(${name} PRIVATE LINKER:--version-script=${folder}/exports.map)
endfunction()

add_plugin(spank_gpu_report)
