// errno_keeper.hpp: keeps the runtime's own system calls from showing in the user's errno.
#pragma once

#include <cerrno>

namespace gort::detail {

/// Restores errno at the end of a scope, which must not change thread.
class errno_keeper {
public:
    errno_keeper() noexcept : saved_(errno) {}
    ~errno_keeper() { errno = saved_; }
    errno_keeper(const errno_keeper&) = delete;
    errno_keeper& operator=(const errno_keeper&) = delete;

private:
    int saved_;
};

}  // namespace gort::detail
