add_executable(generate-ledger generate_ledger.cpp)
target_link_libraries(generate-ledger PRIVATE record)

if(SLURM_INCLUDE_DIR)
    add_library(spank_empty MODULE empty_plugin.cpp)
    set_target_properties(spank_empty PROPERTIES PREFIX "")
    target_include_directories(spank_empty SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
endif()

add_executable(replay-trace replay_trace.cpp)
target_link_libraries(replay-trace PRIVATE scheduler)
