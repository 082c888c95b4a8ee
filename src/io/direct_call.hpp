// direct_call.hpp: a system call on an object's descriptor that needs no turn and no readiness.
#pragma once

#include <gort/fd.hpp>

#include "io/descriptor.hpp"

namespace gort::detail {

/// Returns what `call(number)` does, or -1 having reported its errno, or that the object is closed.
template <class Call>
std::int64_t call_directly(const io_object& object, const char* verb, error_out error, Call call) {
    std::int64_t result = -1;
    std::error_code failure = errc::closed;
    const descriptor_ref ref = io_access::ref(object);
    if (const number_in_use held(ref); held) {
        result = uninterrupted([&] { return call(ref.number); });
        failure = error_of(result);
    }
    io_access::report(object, verb, failure, error);
    return result;
}

/// The error of the call's context, if it has one and that is done.
inline std::error_code context_error(io_call call) noexcept {
    return call.ctx != nullptr ? call.ctx->err() : std::error_code();
}

/// `text` for the message of an exception, which would end at a NUL.
std::string printable(std::string_view text);

/// Takes over a descriptor of any kind. On failure it stays the caller's, as it was.
std::error_code adopt(int number, descriptor_ref& opened) noexcept;

}  // namespace gort::detail
