# Compiles SOURCE, whose first line is `// error: TEXT`, and fails unless the compiler refuses it briefly, saying TEXT.

set(most_lines 50)

file(READ ${SOURCE} code)
if(NOT code MATCHES "^// error: *([^\r\n]+)")
    message(FATAL_ERROR "${SOURCE} must start with a line `// error: TEXT`")
endif()
set(wanted "${CMAKE_MATCH_1}")

separate_arguments(FLAGS)
set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMPILER} ${FLAGS} -std=c++20 -fsyntax-only -Werror=unused-result -I${INCLUDE} ${SOURCE}
    RESULT_VARIABLE status ERROR_VARIABLE diagnostic)
string(FIND "${diagnostic}" "${wanted}" position)
string(REGEX MATCHALL "\n" newlines "${diagnostic}")
list(LENGTH newlines lines)

message("${diagnostic}")
if(status EQUAL 0)
    message(FATAL_ERROR "${SOURCE} compiled")
elseif(position EQUAL -1)
    message(FATAL_ERROR "The diagnostic does not say: ${wanted}")
elseif(lines GREATER most_lines)
    message(FATAL_ERROR "The diagnostic has ${lines} lines, and may have ${most_lines}")
endif()
