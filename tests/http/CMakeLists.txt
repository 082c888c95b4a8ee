if(GORT_EXAMPLES AND TARGET gort::http)
    add_test(NAME ${GORT_TEST_PREFIX}examples.gateway COMMAND
        python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/gateway_test.py
        ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_gateway>)
    set_tests_properties(${GORT_TEST_PREFIX}examples.gateway PROPERTIES TIMEOUT ${GORT_TEST_TIMEOUT})
endif()
