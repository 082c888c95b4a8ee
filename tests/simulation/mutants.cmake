# Faults that the simulation has to catch. Each changes an expression in a copy of a source file, and only in a run
# with `mutant=NAME`; so one program serves for all of them, and the shipped code has no hook.

set(mutated_directory ${CMAKE_CURRENT_BINARY_DIR}/mutated)
set(mutated_files "")

# In src/FILE, the mutant has the expression FAULTY in the place of CORRECT, which has to be there exactly once.
function(gort_mutate name file correct faulty)
    set(original ${PROJECT_SOURCE_DIR}/src/${file})
    if(NOT DEFINED text_of_${file} AND EXISTS ${original})
        file(READ ${original} text_of_${file})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
    endif()
    string(FIND "${text_of_${file}}" "${correct}" first)
    string(FIND "${text_of_${file}}" "${correct}" last REVERSE)
    if(first EQUAL -1 OR NOT first EQUAL last)
        add_test(NAME ${GORT_TEST_PREFIX}simulation.can_make.${name}.in.${file} COMMAND
            bash -c [[echo "$1 must hold this once; mend mutants.cmake: $2"; false]] - src/${file} "${correct}")
        return()
    endif()
    string(REPLACE "${correct}" "(::simulation::is_mutant(\"${name}\") ? (${faulty}) : (${correct}))"
        text "${text_of_${file}}")
    set(text_of_${file} "${text}" PARENT_SCOPE)
    set(mutated_files ${mutated_files} ${file} PARENT_SCOPE)
endfunction()

# The arguments are a run that has to pass, and to miss a bound or hang with the mutant, for some seed.
function(gort_catch_mutant name)
    set(test ${GORT_TEST_PREFIX}simulation.catches.${name})
    add_test(NAME ${test} COMMAND bash -ec
        [["${@:2}"; for seed in 1 2 3; do "${@:2}" mutant=$1 seed=$seed || true; done | grep -m 1 -E 'MISSED|has not ended']]
        - ${name} $<TARGET_FILE:simulate> ${ARGN})
    set_tests_properties(${test} PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
endfunction()

# Replaces each source in the list that has mutants by its copy.
function(gort_use_mutated_copies list)
    foreach(file IN LISTS mutated_files)
        if(${PROJECT_SOURCE_DIR}/src/${file} IN_LIST ${list})
            set(text "${text_of_${file}}")
            file(CONFIGURE OUTPUT ${mutated_directory}/${file} CONTENT "@text@" @ONLY)
            list(REMOVE_ITEM ${list} ${PROJECT_SOURCE_DIR}/src/${file})
            list(APPEND ${list} ${mutated_directory}/${file})
        endif()
    endforeach()
    set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# A worker that wakes for a chore plans its next sleep without the timers, and the monitor trusts any watcher.
gort_mutate(watcher_forgets_timers sched/idling.cpp
    "all.survey(now)" "now == start ? all.survey(now) : watch_survey{.io = all.runtime.poller_in_use()}")
gort_mutate(watcher_forgets_timers sched/monitor.cpp
    "scheduler_.ensure_watcher(now_)" "dispatcher_.has_watcher() ? void() : scheduler_.ensure_watcher(now_)")
gort_catch_mutant(watcher_forgets_timers timer_beside_computation)

gort_mutate(no_last_look sched/idling.cpp "all.take_last_look()" "void()")
gort_catch_mutant(no_last_look work_for_sleepy_workers)

gort_mutate(monitor_never_sleeps sched/monitor.cpp "dispatcher_.let_monitor_sleep()" false)
gort_catch_mutant(monitor_never_sleeps idle)

gort_mutate(io_keeps_searcher_from_stealing sched/search.cpp
    "now_ - state_.tried_stealing_at < tuning::longest_time_without_stealing" true)
gort_catch_mutant(io_keeps_searcher_from_stealing all_at_once_beside_io)

gort_mutate(wakes_one_at_a_time sched/worker.cpp "dispatcher_.wake_more_searchers(extra)" "void()")
gort_catch_mutant(wakes_one_at_a_time burst cores=192)

gort_mutate(no_urgent_processor dispatch/dispatcher.cpp "taken = take_urgent()" "taken = nullptr")
gort_catch_mutant(no_urgent_processor sleep_beside_7ms_tasks cores=64)

gort_mutate(blocking_is_never_learned sched/worker.cpp "detach_if_likely_to_block(section_, *found)" "void()")
gort_mutate(blocking_is_never_learned sched/detached.cpp "thread.run.is_detached = true" false)
gort_catch_mutant(blocking_is_never_learned short_blocking_calls cores=8)

gort_mutate(throughput_is_not_judged sched/monitor.cpp "spreading_.review(now_)" "void()")
gort_catch_mutant(throughput_is_not_judged pool_that_loses)

gort_mutate(victim_is_not_spared sched/search.cpp "&victim == spared_" false)
gort_catch_mutant(victim_is_not_spared stream_through_buffer)

gort_mutate(no_p_keeps_events sched/work_sources.cpp "source.set_for(own.index)" "event_set::common")
gort_catch_mutant(no_p_keeps_events server_at_full_load cores=8)

gort_mutate(kept_events_hide_others sched/work_sources.cpp "poll_unattended(section, *source, now)"
    "own.housekeeping.kept_events == event_set::common && poll_unattended(section, *source, now)")
gort_catch_mutant(kept_events_hide_others request_beside_full_load)

gort_mutate(urgent_p_takes_all_io sched/scheduler.cpp "each.grain() < tuning::medium_grain" false)
gort_catch_mutant(urgent_p_takes_all_io connections_of_stalled_p)

gort_mutate(ps_choose_as_a_herd dispatch/class_choice.cpp "asked.share.rank(other_processors(asked, served))"
    "asked.share.rank(0)")
gort_catch_mutant(ps_choose_as_a_herd shares_of_endless_loops cores=192)

gort_mutate(other_classes_keep_p_from_stealing sched/worker.cpp
    "own.served().preempted_threads.load(std::memory_order_relaxed) == 0" "!scheduler_.has_preempted_for(own)")
gort_catch_mutant(other_classes_keep_p_from_stealing shares_of_endless_and_yielding_loops)

gort_mutate(no_class_stands_back sched/borrowed_cpu.cpp "its_class.share.is_far_ahead_of(classes.clock)" false)
gort_catch_mutant(no_class_stands_back shares_of_blocking_loops)

gort_mutate(helpers_join_another_batch runtime/local_queues.cpp "spawned.close_batch(queue_mode)" "void()")
gort_catch_mutant(helpers_join_another_batch helpers_beside_150us_tasks)
