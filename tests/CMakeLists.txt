# Finds the tests by their folders and file names. docs/contributing.md says how to add each kind.

add_subdirectory(fuzz)
if(GORT_FUZZERS)
    return()
endif()

if(GORT_GOOGLETEST_SOURCE)
    set(gtest ${GORT_GOOGLETEST_SOURCE}/googletest)
    set(gmock ${GORT_GOOGLETEST_SOURCE}/googlemock)
    add_library(googletest STATIC ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc)
    add_library(GTest::gmock ALIAS googletest)
    target_include_directories(googletest SYSTEM PUBLIC ${gtest}/include ${gmock}/include PRIVATE ${gtest} ${gmock})
    target_compile_options(googletest PRIVATE -O0 -w)
else()
    find_package(GTest CONFIG REQUIRED)
endif()
include(GoogleTest)

# Compile time is most of the suite's time, so test code is barely optimised. The libraries keep the build's own level.
add_library(gort_test_flags INTERFACE)
target_link_libraries(gort_test_flags INTERFACE gort::gort gort_internals GTest::gmock)
target_include_directories(gort_test_flags INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
if(GORT_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    target_compile_options(gort_test_flags INTERFACE -O0 -g1)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(gort_test_flags INTERFACE GORT_TEST_UNDER_EMULATOR)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(gort_test_support OBJECT ${support_sources})
target_link_libraries(gort_test_support PUBLIC gort_test_flags)
target_precompile_headers(gort_test_support PRIVATE support/precompiled.hpp)
set_target_properties(gort_test_support PROPERTIES UNITY_BUILD ${GORT_BATCH})
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
file(CONFIGURE OUTPUT generated/support/paths.hpp @ONLY CONTENT [[
#pragma once
namespace gort::test {
inline constexpr const char* source_directory = "@PROJECT_SOURCE_DIR@";
inline constexpr const char* program_directory = "@CMAKE_CURRENT_BINARY_DIR@/programs";
inline constexpr const char* emulator_command = "@emulator@";
}
]])
target_include_directories(gort_test_flags INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Adds an executable from test code. A file with "optimized" in its name is compiled by itself, as users compile.
function(gort_add_test_executable target)
    gort_libraries_for(libraries ${ARGN})
    if(NOT libraries)
        return()
    endif()
    add_executable(${target} ${ARGN})
    target_link_libraries(${target} PRIVATE gort_test_flags ${libraries})
    target_precompile_headers(${target} REUSE_FROM gort_test_support)
    list(FILTER ARGN INCLUDE REGEX "optimized[^/]*$")
    set_source_files_properties(${ARGN} PROPERTIES
        COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Adds the executable AREA_test from AREA/*_test.cpp, and each of its tests to ctest.
function(gort_add_test_area area)
    file(GLOB sources CONFIGURE_DEPENDS ${area}/*_test.cpp)
    if(sources)
        gort_add_test_executable(${area}_test ${sources})
    endif()
    if(NOT TARGET ${area}_test)
        return()
    endif()
    target_link_libraries(${area}_test PRIVATE gort_test_support)
    set_target_properties(${area}_test PROPERTIES UNITY_BUILD ${GORT_BATCH} UNITY_BUILD_BATCH_SIZE 12)
    foreach(source IN LISTS sources)
        # Only a file that keeps its names in a namespace of its own can share a translation unit.
        cmake_path(GET source STEM stem)
        file(STRINGS ${source} own_namespace REGEX "^namespace ([a-z_]+::)*${stem} {")
        if(NOT own_namespace)
            set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
        endif()
        # Building one area builds only the programs that it names.
        file(READ ${source} text)
        foreach(program IN LISTS programs)
            string(FIND "${text}" "\"${program}\"" position)
            if(position GREATER -1)
                add_dependencies(${area}_test program_${program})
            endif()
        endforeach()
    endforeach()
    gtest_discover_tests(${area}_test TEST_PREFIX ${GORT_TEST_PREFIX}${area}. NO_PRETTY_VALUES
        DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
        # TSan otherwise waits a second at the exit of any process that still has threads.
        PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT} ENVIRONMENT_MODIFICATION "TSAN_OPTIONS=string_prepend:atexit_sleep_ms=0:")
    # Once more in a shuffled order, but for the areas where order plays no part.
    if(NOT GORT_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND NOT area MATCHES "^(faults|os|sanitizers|tools)$")
        gtest_discover_tests(${area}_test TEST_PREFIX ${GORT_TEST_PREFIX}randomsched.${area}. NO_PRETTY_VALUES
            DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
            PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT} ENVIRONMENT GODEBUG=randomsched=${GORT_SHUFFLE_SEED})
    endif()
endfunction()

set(programs "")
file(GLOB program_sources CONFIGURE_DEPENDS programs/*.cpp)
foreach(source IN LISTS program_sources)
    cmake_path(GET source STEM name)
    gort_add_test_executable(program_${name} ${source})
    if(TARGET program_${name})
        set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY programs)
        list(APPEND programs ${name})
    endif()
endforeach()

file(GLOB area_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp */CMakeLists.txt)
list(TRANSFORM area_files REPLACE "/.*" "" OUTPUT_VARIABLE areas)
list(REMOVE_DUPLICATES areas)
list(REMOVE_ITEM areas fuzz)
foreach(area IN LISTS areas)
    # A model checker replaces the atomics, so its folder cannot share flags or objects with the other tests.
    if(NOT area STREQUAL "model")
        gort_add_test_area(${area})
    endif()
    if(${area}/CMakeLists.txt IN_LIST area_files)
        add_subdirectory(${area})
    endif()
endforeach()
