# The shipped scheduler on a simulated machine. docs/contributing.md says how to add a scenario.

# The machine answers GCC's calls to ThreadSanitizer by itself, and has to be linked with all of the runtime.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR GORT_SANITIZE OR CMAKE_CROSSCOMPILING OR BUILD_SHARED_LIBS)
    message(STATUS "Not building the simulation, which needs GCC and a native, static build without sanitizers")
    return()
endif()

include(mutants.cmake)

# These folders are compiled again, so that each access to memory takes time. The rest comes from the library as it is.
add_library(simulated_runtime OBJECT)
foreach(folder IN ITEMS os cpus atomic stack queue memory runtime goroutine dispatch sched process sync)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
    gort_use_mutated_copies(sources)
    target_sources(simulated_runtime PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_target_properties(simulated_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(simulated_runtime PRIVATE gort::gort gort_internals)
target_compile_options(simulated_runtime PRIVATE -O1 -w -fsanitize=thread -U__SANITIZE_THREAD__
    --param=tsan-instrument-func-entry-exit=0 "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/machine/hooks.hpp")

file(GLOB machine CONFIGURE_DEPENDS machine/*.cpp)
file(GLOB scenarios CONFIGURE_DEPENDS *.cpp)
add_library(simulated_machine OBJECT ${machine})
add_library(simulated_scenarios OBJECT ${scenarios})
target_compile_options(simulated_machine PRIVATE -O2)
target_compile_options(simulated_scenarios PRIVATE -O0)
foreach(part IN ITEMS simulated_machine simulated_scenarios)
    set_target_properties(${part} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_include_directories(${part} PRIVATE .)
    target_link_libraries(${part} PRIVATE gort::gort Boost::headers)
endforeach()

# The linker keeps the first copy of a template's code, and the machine must not call one that calls it back.
add_executable(simulate
    $<TARGET_OBJECTS:simulated_machine> $<TARGET_OBJECTS:simulated_runtime> $<TARGET_OBJECTS:simulated_scenarios>)
target_link_libraries(simulate PRIVATE gort::gort gort_internals)
# libstdc++ has to read the simulated clock too, and code has to lie at the same addresses in each run.
target_link_options(simulate PRIVATE -static-libstdc++ -no-pie)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${machine})
foreach(source IN LISTS machine)
    file(READ ${source} text)
    string(REGEX MATCHALL "__wrap_[a-z0-9_]+" wrappers "${text}")
    list(TRANSFORM wrappers REPLACE "__wrap_" "LINKER:--wrap=")
    target_link_options(simulate PRIVATE ${wrappers})
endforeach()

# Adds a test of the scenario for each number of cores, with more seeds for fewer. Further arguments are the machine's.
function(gort_add_simulation scenario cores)
    foreach(count IN LISTS cores)
        string(JOIN . test ${GORT_TEST_PREFIX}simulation ${scenario} ${ARGN} ${count})
        math(EXPR seeds "1 + 8 / ${count}")
        add_test(NAME ${test} COMMAND bash -ec [[for seed in $(seq $1); do "${@:2}" seed=$seed; done]]
            - ${seeds} $<TARGET_FILE:simulate> ${scenario} cores=${count} ${ARGN})
        set_tests_properties(${test} PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
    endforeach()
endfunction()

foreach(scenario IN ITEMS
        timer_beside_computation timer_of_busy_processor peer_of_computing_goroutine work_for_sleepy_workers random_mix
        burst burst_beside_chatter fork_join idle send_that_ends_solo shared_context
        sleep_beside_2ms_tasks sleep_beside_7ms_tasks sleep_beside_mixed_tasks helpers_beside_mixed_tasks
        request_beside_7ms_tasks request_beside_mixed_tasks tasks_beside_timer_flood sleep_beside_blocked_threads
        all_at_once sleep_beside_25ms_tasks
        all_at_once_beside_io batch_of_requests short_blocking_calls overload overload_while_resizing
        capped_class shares_of_endless_loops)
    gort_add_simulation(${scenario} "2;8;64;192")
endforeach()
# On 192 cores these miss their bounds, with some seeds or all. docs/limits.md has the figures.
foreach(scenario IN ITEMS server blocked_threads)
    gort_add_simulation(${scenario} "2;8;64")
endforeach()
# These take seconds on 192.
foreach(scenario IN ITEMS server_at_full_load connections_of_stalled_p request_beside_full_load connections_of_idle_ps)
    gort_add_simulation(${scenario} "2;8;64")
endforeach()
gort_add_simulation(shares_of_yielding_loops "2;8;64")
gort_add_simulation(shares_of_endless_and_yielding_loops "2;8;64")
gort_add_simulation(shares_of_endless_and_sleeping_loops "2;8")
gort_add_simulation(shares_of_blocking_and_endless_loops "2;8;64")
gort_add_simulation(shares_of_blocking_loops "2;8")
foreach(length IN ITEMS 60us 150us 250us)
    gort_add_simulation(helpers_beside_${length}_tasks "2;8;64")
endforeach()
gort_add_simulation(helpers_beside_10us_tasks 2)
gort_add_simulation(private_queue_of_stalled_p "2;8")
gort_add_simulation(heavy_and_light_pairs_on_one_p 2)
gort_add_simulation(pool_that_gains "2;4")
gort_add_simulation(pool_that_loses "2;4")
gort_add_simulation(stream_through_buffer "2;8")
gort_add_simulation(thief_among_chatter "8;64;192")
gort_add_simulation(spawn_backlog "2;64")
gort_add_simulation(send_that_ends_solo 2 membarrier_us=8000)

add_test(NAME ${GORT_TEST_PREFIX}simulation.a_run_repeats_exactly COMMAND
    bash -ec [[first=$("$@"); [ ${#first} -gt 100000 ]; cmp <(echo "$first") <("$@")]]
    - $<TARGET_FILE:simulate> random_mix cores=64 trace=1)
set_tests_properties(${GORT_TEST_PREFIX}simulation.a_run_repeats_exactly PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
