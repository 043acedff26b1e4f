find_package(Catch2 2 REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE Catch2::Catch2 cli spank_core)
target_compile_definitions(unit-tests PRIVATE PUBLIC_DATA="${PROJECT_SOURCE_DIR}/../shared/public-data")
target_compile_options(unit-tests PRIVATE -O0)
add_test(NAME unit COMMAND unit-tests "~[public]")
add_test(NAME unit.public_data COMMAND unit-tests "[public]")
set_tests_properties(unit.public_data PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} program/test_*.py cluster/test_*.py)
foreach(suite IN LISTS suites)
    string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${suite})
    add_test(NAME ${name} COMMAND ${PYTEST} -q ${suite} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "GPU_REPORT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1" TIMEOUT 900)
endforeach()
set_tests_properties(program.public_data PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")

add_subdirectory(bench)
