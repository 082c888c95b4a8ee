# Options and global flags for gort's own builds. A project that adds gort as a subproject never reads this file.

option(BUILD_TESTING "Build tests, examples and benchmarks; OFF builds the libraries alone" ON)
option(GORT_EXAMPLES "Build and test examples/ and the examples in the docs" ON)
option(GORT_BENCHMARKS "Build bench/" OFF)
option(GORT_FUZZERS "Build tests/fuzz with libFuzzer in place of the other tests (needs Clang)" OFF)
option(GORT_BATCH "Compile tests in batches: quicker from cold" OFF)
option(GORT_WARNINGS_AS_ERRORS "Fail on a compiler warning" ${BUILD_TESTING})
set(GORT_SANITIZE "" CACHE STRING "Sanitizers for all code, as -fsanitize= takes them")
set(GORT_GOOGLETEST_SOURCE "" CACHE PATH "Build GoogleTest from here, in place of the installed one")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GORT_WARNINGS_AS_ERRORS})
# Designated initialisers that leave fields out are how gort's option structs are meant to be used.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

if(GORT_SANITIZE)
    add_compile_options(-fsanitize=${GORT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # The vptr check opens a pipe, and so reports false errors in the tests that run out of descriptors.
    add_compile_options(-fno-sanitize=vptr)
    add_link_options(-fsanitize=${GORT_SANITIZE})
    # GCC warns that TSan does not model a fence. The model checks cover those.
    add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
if(CMAKE_CXX_COMPILER_LAUNCHER AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # A compiler cache may hand back a precompiled header that is older than the files in it.
    add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()
if(GORT_FUZZERS)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
