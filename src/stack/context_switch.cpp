#include "stack/context_switch.hpp"

#ifdef _LIBCPP_VERSION
// libc++abi exports it without declaring it.
namespace __cxxabiv1 {
extern "C" void* __cxa_get_globals();
}
#endif

namespace gort::detail {

exception_state* exception_state::of_this_thread() noexcept {
    return reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
}

}  // namespace gort::detail
