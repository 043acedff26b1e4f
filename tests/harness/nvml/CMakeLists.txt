# The stand-in for NVIDIA's library, for the tests and the demo. scripts/lib/build.sh fetches the header.
function(add_stand_in name folder)
    add_library(${name} MODULE nvml.cpp)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(${name} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/nvml/targets/x86_64-linux/include
                                                      ${PROJECT_BINARY_DIR}/nvml/targets/sbsa-linux/include)
    target_link_options(${name} PRIVATE -static-libstdc++)
    set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

add_stand_in(nvidia-ml simulated)
add_stand_in(nvidia-ml-early-535 simulated/early-535)
target_compile_definitions(nvidia-ml-early-535 PRIVATE EARLY_535)

# Of AMD's library, the plugin asks only the release.
add_library(rocm_smi64 MODULE rocm_smi.cpp)
set_target_properties(rocm_smi64 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)
