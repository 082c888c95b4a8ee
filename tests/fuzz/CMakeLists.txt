# One libFuzzer target for each NAME_fuzz.cpp, seeded from corpus/NAME and guided by NAME.dict where those exist.
#
# Other builds only know the sources, so that they are in the compile commands for lint and editors.

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
set(GORT_FUZZ_SECONDS 2 CACHE STRING "How long each fuzz target runs")

foreach(source IN LISTS sources)
    cmake_path(GET source STEM target)
    string(REGEX REPLACE "_fuzz$" "" name ${target})
    gort_libraries_for(libraries ${source})
    if(NOT libraries)
        continue()
    endif()
    add_executable(${target} ${source})
    target_link_libraries(${target} PRIVATE ${libraries} gort_internals)
    target_include_directories(${target} PRIVATE ..)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    if(NOT GORT_FUZZERS)
        set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
        continue()
    endif()

    # New inputs go to the first folder named, which keeps them out of the source tree.
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
    file(GLOB seeds CONFIGURE_DEPENDS corpus/${name})
    file(GLOB dictionary CONFIGURE_DEPENDS ${name}.dict)
    list(TRANSFORM dictionary PREPEND -dict=)
    gort_add_run_test(fuzz.${name} ${target}
        ARGUMENTS -max_total_time=${GORT_FUZZ_SECONDS} -timeout=30 ${dictionary} corpus/${name} ${seeds})
    math(EXPR timeout "${GORT_FUZZ_SECONDS} + ${GORT_TEST_TIMEOUT}")
    set_tests_properties(${GORT_TEST_PREFIX}fuzz.${name} PROPERTIES TIMEOUT ${timeout})
endforeach()
