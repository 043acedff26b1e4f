find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

gpu_report_library(fuzz_targets SOURCES fuzz/targets.cpp USES cli)
if(GPU_REPORT_SANITIZE MATCHES fuzzer)
    add_executable(fuzz fuzz/main.cpp)
    target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

if(GPU_REPORT_UNIT_TESTS)
    find_package(Catch2 REQUIRED)
    file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
    add_executable(unit-tests ${unit_sources})
    if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
        set_source_files_properties(unit/main.cpp PROPERTIES HEADER_FILE_ONLY ON)
        target_link_libraries(unit-tests PRIVATE Catch2::Catch2WithMain)
    endif()
    target_link_libraries(unit-tests PRIVATE Catch2::Catch2 fuzz_targets)
    target_compile_definitions(unit-tests PRIVATE PUBLIC_DATA="${PROJECT_SOURCE_DIR}/../shared/public-data"
                                                  FUZZ_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds")
    set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_compile_options(unit-tests PRIVATE -O0)
    add_test(NAME unit COMMAND unit-tests "~[public]")
    add_test(NAME unit.public_data COMMAND unit-tests "[public]")
    set_tests_properties(unit.public_data PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endif()

if(TARGET spank_gpu_report)
    add_plugin(spank_gpu_report_skewed harness/skewed_clock.cpp)
    target_link_options(spank_gpu_report_skewed PRIVATE LINKER:--wrap=time)
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(FILTER suites EXCLUDE REGEX "^(vm|windows|portable)/")  # the scripts of those names run them
foreach(suite IN LISTS suites)
    string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${suite})
    add_test(NAME ${name} COMMAND ${PYTEST} -q ${suite} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "GPU_REPORT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1" TIMEOUT 900)
endforeach()
# The longest start first, so that none runs alone at the end.
set_tests_properties(cluster.any_request hosts.env_copy cluster.fit_scheduler cluster.soak program.ledger_command
                     PROPERTIES COST 200)
set_tests_properties(cluster.recording cluster.check cluster.sync cluster.workload cluster.privacy_matrix
                     cluster.sampler cluster.enforce
                     PROPERTIES COST 100)
set_tests_properties(program.public_data hosts.env_copy cluster.run_in_job
                     PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")

add_subdirectory(bench)
