target_link_libraries(debug_test PRIVATE ZLIB::ZLIB)

# The debugger's commands, live and from a core. A sanitizer's shadow memory would make the core far too large.

if(NOT GORT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME ${GORT_TEST_PREFIX}debug.gdb COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/gdb_test.py
        ${PROJECT_SOURCE_DIR}/tools/gort-gdb.py $<TARGET_FILE:program_inspected>)
    set_tests_properties(${GORT_TEST_PREFIX}debug.gdb PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
endif()
