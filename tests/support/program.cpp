#include "support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iterator>
#include <sstream>
#include <system_error>
#include <thread>

#include "os/text.hpp"
#include "support/paths.hpp"
#include "support/temporary_directory.hpp"

namespace gort::test {
namespace {

/// Starts `words` as the leader of a new process group, with its output going to two files.
pid_t start_process(std::vector<std::string> words, const char* out, const char* err) {
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND, 0600);

    // A shell that starts the tests in the background leaves SIGINT and SIGQUIT ignored, and children inherit that.
    sigset_t all_signals;
    sigfillset(&all_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
    return child;
}

run_result run_words(std::vector<std::string> words, const run_options& options) {
    words.insert(words.begin(), options.environment.begin(), options.environment.end());
    words.insert(words.begin(), "env");
    words.insert(words.end(), options.arguments.begin(), options.arguments.end());

    const temporary_directory output;
    const auto out = output.path() / "out";
    const auto err = output.path() / "err";
    const auto deadline = std::chrono::steady_clock::now() + options.timeout;
    const pid_t child = start_process(std::move(words), out.c_str(), err.c_str());

    run_result result;
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
        if (std::chrono::steady_clock::now() > deadline) {
            result.timed_out = true;
            kill(-child, SIGKILL);
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (ended < 0) throw std::system_error(errno, std::generic_category(), "waitpid");
    if (WIFEXITED(status)) result.exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
    result.out = detail::read_whole_file(out);
    result.err = detail::read_whole_file(err);
    return result;
}

}  // namespace

std::string program_path(const std::string& name) {
    return std::filesystem::path(program_directory) / name;
}

std::vector<std::string> emulator_words() {
    std::istringstream emulator(emulator_command);
    return {std::istream_iterator<std::string>(emulator), {}};
}

run_result run_program(const std::string& name, const run_options& options) {
    std::vector<std::string> words = emulator_words();
    words.push_back(program_path(name));
    run_result result = run_words(std::move(words), options);
    // An emulator adds a line of its own when a signal ends a process.
    for (std::size_t start = 0; (start = result.err.find("qemu: uncaught target", start)) != std::string::npos;) {
        result.err.erase(start, result.err.find('\n', start) + 1 - start);
    }
    return result;
}

run_result run_command(const std::string& command, const run_options& options) {
    return run_words({command}, options);
}

std::ostream& operator<<(std::ostream& out, const run_result& result) {
    return out << "exit code " << result.exit_code << ", signal " << result.signal
               << (result.timed_out ? ", timed out" : "") << "\n--- stdout\n"
               << result.out << "--- stderr\n"
               << result.err;
}

}  // namespace gort::test
