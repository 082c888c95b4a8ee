# One test runs a fiber of Boost.Context's inside a goroutine.
target_link_libraries(sched_test PRIVATE ${GORT_FCONTEXT_LIBRARY})
