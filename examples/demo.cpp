// demo.cpp: counts the words of a directory tree through a pipeline, then parks and wakes a million goroutines.
//
//     demo [DIRECTORY [GOROUTINES]]
//
// The counts are the totals of `find -H DIRECTORY -type f -exec env LC_ALL=C wc {} +`: regular files only, and no link
// is followed but DIRECTORY itself. As with wc, a file that cannot be read is named, and the exit status is then 1.
#include <gort/gort.hpp>

#include <atomic>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <string_view>
#include <vector>

#include "demo/memory.hpp"
#include "demo/word_count.hpp"

namespace {

namespace fs = std::filesystem;
using demo::file_report;

double seconds_since(gort::time_point start) {
    return std::chrono::duration<double>(gort::now() - start).count();
}

/// Sends a blank report for each file, and one with an error for each folder that cannot be listed.
void list_files(const fs::path& root, const gort::send_chan<file_report>& files) {
    if (!fs::is_directory(root)) return files.send({root, {}, {}});
    for (std::vector<fs::path> folders{root}; !folders.empty();) {
        const fs::path folder = std::move(folders.back());
        folders.pop_back();
        std::error_code error;
        for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
            std::error_code unknown_type;
            const fs::file_status status = entry->symlink_status(unknown_type);
            if (fs::is_directory(status)) folders.push_back(entry->path());
            if (fs::is_regular_file(status) || unknown_type) files.send({entry->path(), unknown_type, {}});
        }
        if (error) files.send({folder, error, {}});
    }
}

/// False if something could not be read.
bool count_words(const fs::path& root) {
    const int workers = 2 * gort::max_procs();
    std::cout << "Counting the words under " << root << " with " << workers << " goroutines\n" << std::flush;
    const gort::time_point start = gort::now();

    gort::group stages;
    const auto files = gort::produce<file_report>(stages, [&](const auto& out) { list_files(root, out); });
    const auto reports = gort::transform(stages, files, demo::count_file, workers);

    demo::tally total;
    std::uint64_t files_read = 0;
    bool is_whole = true;
    for (const file_report& report : reports) {
        if (report.error) {
            std::cerr << "demo: cannot read " << report.path << ": " << report.error.message() << '\n';
            is_whole = false;
        } else {
            total += report.counts;
            ++files_read;
        }
    }
    stages.wait();

    std::cout << "  " << files_read << " files, " << total.lines << " lines, " << total.words << " words, "
              << total.bytes << " bytes in " << seconds_since(start) << " s\n";
    if (total.unprintable_words != 0) {
        std::cout << "  " << total.unprintable_words
                  << " more words have no printable ASCII; some versions of wc count those too\n";
    }
    return is_whole;
}

void park_and_wake(std::int64_t wanted) {
    constexpr std::int64_t steps = 4;
    constexpr double megabyte = 1e6;
    const std::int64_t count = std::min(wanted, demo::room_for_goroutines());
    std::cout << "Parking " << count << " goroutines on one channel"
              << (count < wanted ? ", as many as memory has room for\n" : "\n") << std::flush;
    const std::int64_t memory_before = demo::memory_in_use();
    gort::time_point start = gort::now();

    const gort::chan<void> wake_up;
    std::atomic<std::int64_t> woken = 0;
    gort::wait_group arrived;
    gort::wait_group ended;
    for (std::int64_t step = 1, started = 0; step <= steps; ++step) {
        for (; started < count * step / steps; ++started) {
            arrived.add();
            ended.go([&] {
                arrived.done();
                wake_up.recv();
                ++woken;
            });
        }
        arrived.wait();
        std::cout << "  " << started << " parked after " << seconds_since(start) << " s, in "
                  << static_cast<double>(demo::memory_in_use() - memory_before) / megabyte << " MB\n"
                  << std::flush;
    }
    std::cout << "  " << (demo::memory_in_use() - memory_before) / count << " bytes each, page tables included\n";

    start = gort::now();
    wake_up.close();
    ended.wait();
    std::cout << "  " << woken << " woken and ended in " << seconds_since(start) << " s\n";
}

}  // namespace

int main(int argc, char** argv) {
    const std::vector<std::string_view> arguments(argv + 1, argv + argc);
    const fs::path root = arguments.empty() ? "/usr/include" : arguments[0];
    const std::string_view number = arguments.size() < 2 ? "1000000" : arguments[1];
    std::int64_t goroutines = 0;
    const char* number_end = std::from_chars(number.begin(), number.end(), goroutines).ptr;
    if (arguments.size() > 2 || root == "--help" || number_end != number.end() || goroutines < 1) {
        std::cerr << "usage: demo [DIRECTORY [GOROUTINES]]\nGOROUTINES is a whole number from 1, in digits only.\n";
        return 2;
    }
    if (std::error_code error; !fs::exists(fs::status(root, error))) {
        std::cerr << "demo: cannot read " << root << ": " << error.message() << '\n';
        return 1;
    }

    std::cout << std::fixed << std::setprecision(2);
    const bool is_whole = gort::run(count_words, root);
    gort::run(park_and_wake, goroutines);
    return is_whole ? 0 : 1;
}
