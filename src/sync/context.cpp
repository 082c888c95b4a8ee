// context.cpp: how a context limits a wait.
#include <system_error>

#include <gort/detail/wait.hpp>

namespace gort::detail {

wait_limits limited_by(const context& /*ctx*/, wait_limits limits) noexcept {
    return limits;
}

void throw_context_error(const context& /*ctx*/) {
    throw std::system_error(std::make_error_code(std::errc::operation_canceled));
}

}  // namespace gort::detail
