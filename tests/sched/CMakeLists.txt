# One test runs a fiber of Boost.Context's inside a goroutine.
target_link_libraries(sched_test PRIVATE ${GORT_FCONTEXT_LIBRARY})

# Link-time optimisation is where a compiler is likeliest to keep errno's address, or to drop a wrapper.
set_source_files_properties(../programs/whole_program_optimized.cpp TARGET_DIRECTORY program_whole_program_optimized
    PROPERTIES COMPILE_OPTIONS "-O3;-flto")
target_link_options(program_whole_program_optimized PRIVATE -O3 -flto)
