// word_count.hpp: counts one file as `LC_ALL=C wc` does, whatever the locale and whatever the file holds.
//
// A line ends with a line feed. A word is a run of bytes between ASCII white space, with a printable ASCII character
// in it. Runs without one are counted apart, since versions of wc disagree about them.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

namespace demo {

struct tally {
    tally& operator+=(const tally& other) {
        lines += other.lines;
        words += other.words;
        unprintable_words += other.unprintable_words;
        bytes += other.bytes;
        return *this;
    }

    std::uint64_t lines = 0;
    std::uint64_t words = 0;
    std::uint64_t unprintable_words = 0;
    std::uint64_t bytes = 0;
};

struct file_report {
    std::filesystem::path path;
    std::error_code error;
    tally counts;
};

/// Takes a file in pieces, which may end in the middle of a word.
class word_counter {
public:
    void add(std::span<const unsigned char> piece) {
        for (const unsigned char byte : piece) {
            const bool is_space = byte == ' ' || (byte >= '\t' && byte <= '\r');
            const bool is_printable = byte > ' ' && byte <= '~';
            lines_ += static_cast<int>(byte == '\n');
            runs_ += static_cast<int>(!is_space && !in_run_);
            words_ += static_cast<int>(is_printable && !in_word_);
            in_run_ = !is_space;
            in_word_ = in_run_ && (in_word_ || is_printable);
        }
        bytes_ += piece.size();
    }

    tally counts() const { return {lines_, words_, runs_ - words_, bytes_}; }

private:
    std::uint64_t lines_ = 0;
    std::uint64_t runs_ = 0;
    std::uint64_t words_ = 0;
    std::uint64_t bytes_ = 0;
    bool in_run_ = false;
    bool in_word_ = false;
};

/// Plain blocking stdio: a goroutine that waits for the disk holds up no other.
inline file_report count_file(file_report report) {
    if (report.error) return report;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(report.path.c_str(), "rbe"), std::fclose);
    word_counter counter;
    std::vector<unsigned char> buffer(std::size_t{32} << 10);
    while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
        counter.add({buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get())});
    }
    if (!file || std::ferror(file.get()) != 0) report.error = {errno, std::generic_category()};
    report.counts = counter.counts();
    return report;
}

}  // namespace demo
