# Tests of the scripts in tools/, which no sanitizer concerns.

if(NOT GORT_SANITIZE)
    add_test(NAME ${GORT_TEST_PREFIX}tools.layout_rules COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/layout_rules_test.py)
    set_tests_properties(${GORT_TEST_PREFIX}tools.layout_rules PROPERTIES
        TIMEOUT ${GORT_TEST_TIMEOUT} ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)
endif()
