# `./dev soak` runs this for minutes, and the tests for seconds.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
gort_add_test_executable(soak ${sources} ../support/program.cpp ../support/temporary_directory.cpp)
if(TARGET soak)
    set_target_properties(soak PROPERTIES UNITY_BUILD ON)
    gort_add_run_test(soak.briefly soak ARGUMENTS 2.7 1 1 2 8)
endif()
