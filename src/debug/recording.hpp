// recording.hpp: what a CPU profile and a trace have in common: there is one at a time, and it ends up in a stream.
//
// Invariant: a recording that is refused leaves its file alone, which may be that of the one under way.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <exception>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>

#include "os/fatal.hpp"

namespace gort::detail {

/// Flushes `out`, and throws `std::system_error` that names `what` if it has failed. Clear `errno` before writing.
void finish_writing(std::ostream& out, std::string_view what);

struct recording_kind {
    const char* name;
    std::atomic<bool> is_taken{false};
};

/// The right to record, and where the result goes.
class recording_output {
public:
    /// These throw `std::system_error`.
    recording_output(recording_kind& kind, const std::string& path);
    recording_output(recording_kind& kind, std::ostream& out);
    ~recording_output() { kind_.is_taken.store(false); }
    recording_output(const recording_output&) = delete;
    recording_output& operator=(const recording_output&) = delete;

    std::ostream& stream() const noexcept { return out_; }
    void finish() const { finish_writing(out_, description_); }

    /// In the child of a fork, which has to leave its parent's recording alone.
    bool is_inherited() const noexcept;

private:
    recording_kind& kind_;
    std::string description_;
    pid_t process_;
    std::ofstream file_;
    std::ostream& out_;
};

/// Ends a recording, if there still is one, and returns what its `finish` does.
template <class Recording>
auto stop_recording(std::unique_ptr<Recording>& recording) -> decltype(recording->finish()) {
    std::unique_ptr<Recording> taken = std::move(recording);
    if (taken != nullptr && !taken->output.is_inherited()) return taken->finish();
    [[maybe_unused]] const Recording* parents = taken.release();
    return decltype(recording->finish())();
}

/// The same for a destructor.
template <class Recording>
void stop_recording_or_complain(std::unique_ptr<Recording>& recording) noexcept {
    try {
        stop_recording(recording);
    } catch (const std::exception& failure) {
        print_error("%s\n", failure.what());
    }
}

}  // namespace gort::detail
