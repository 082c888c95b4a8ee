// program.hpp: runs a program in a process of its own, for behaviour that ends or configures a whole process.
#pragma once

#include <chrono>
#include <iosfwd>
#include <string>
#include <vector>

namespace gort::test {

struct run_options {
    std::vector<std::string> arguments;
    /// Entries "NAME=value", which add to or replace the test's own.
    std::vector<std::string> environment;
    /// After this the program and its children are killed.
    std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

struct run_result {
    int exit_code = -1;  ///< -1 when a signal ended the program.
    int signal = 0;      ///< 0 when the program exited.
    bool timed_out = false;
    std::string out;
    std::string err;
};

/// Runs tests/programs/NAME.cpp to its end, with empty input and no core dump.
run_result run_program(const std::string& name, const run_options& options = {});

/// The same for any command of this machine, looked up on the PATH.
run_result run_command(const std::string& command, const run_options& options = {});

/// Where tests/programs/NAME.cpp was built.
std::string program_path(const std::string& name);

/// What has to go before a program of this build on a command line. Empty unless it was built for another CPU.
std::vector<std::string> emulator_words();

/// Prints all of a result, for `EXPECT_EQ(result.exit_code, 0) << result`.
std::ostream& operator<<(std::ostream& out, const run_result& result);

}  // namespace gort::test
