# Functions that tests/, examples/ and bench/ use to add their programs and tests.

# The most that any one test may take, in seconds. The watchdog inside a test binary fires sooner, and says more.
set(GORT_TEST_TIMEOUT 180)
set(GORT_TEST_PREFIX "" CACHE STRING "Put before each test's name, to tell builds apart in one ctest run")
set(GORT_SHUFFLE_SEED 1 CACHE STRING "For the second run of each unit test, under GODEBUG=randomsched")

# Sets VARIABLE to the gort libraries that SOURCES include, or to NOTFOUND when one of those is not being built.
function(gort_libraries_for variable)
    set(libraries gort::gort)
    foreach(source IN LISTS ARGN)
        file(STRINGS ${source} includes REGEX "^#include [<\"](gort/)?(tls|http)[./]")
        string(REGEX MATCHALL "[</\"](tls|http)[./]" names "${includes}")
        list(TRANSFORM names REPLACE "^.(.+).$" "gort::\\1")
        list(APPEND libraries ${names})
    endforeach()
    list(REMOVE_DUPLICATES libraries)
    foreach(library IN LISTS libraries)
        if(NOT TARGET ${library})
            set(${variable} NOTFOUND PARENT_SCOPE)
            return()
        endif()
    endforeach()
    set(${variable} ${libraries} PARENT_SCOPE)
endfunction()

# Adds a test that runs TARGET and wants exit status 0. With EXPECTED, its output must equal that file too.
function(gort_add_run_test name target)
    cmake_parse_arguments(PARSE_ARGV 2 run "" "EXPECTED" "ARGUMENTS")
    if(run_EXPECTED)
        set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}> ${run_ARGUMENTS})
        add_test(NAME ${GORT_TEST_PREFIX}${name} COMMAND
            bash -o pipefail -c [["${@:2}" | diff -u "$1" -]] - ${run_EXPECTED} ${command})
    else()
        add_test(NAME ${GORT_TEST_PREFIX}${name} COMMAND ${target} ${run_ARGUMENTS})
    endif()
    set_tests_properties(${GORT_TEST_PREFIX}${name} PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
endfunction()
