#include "os/signals.hpp"

#include <ucontext.h>

#include "os/memory.hpp"

namespace gort::detail {

namespace {

// Room to read debug information for a traceback. Only what is touched costs memory.
constexpr std::size_t alternate_stack_size = 256 * 1024;

struct registers {
    std::uintptr_t stack_pointer;
    std::uintptr_t instruction_pointer;
    std::uintptr_t call_result;
};

registers registers_of(const void* signal_context) noexcept {
    const mcontext_t& saved = static_cast<const ucontext_t*>(signal_context)->uc_mcontext;
#if defined(__x86_64__)
    const auto read = [&](int name) { return static_cast<std::uintptr_t>(saved.gregs[name]); };
    return {read(REG_RSP), read(REG_RIP), read(REG_RAX)};
#elif defined(__aarch64__)
    return {saved.sp, saved.pc, saved.regs[0]};
#elif defined(__riscv)
    return {saved.__gregs[REG_SP], saved.__gregs[REG_PC], saved.__gregs[REG_A0]};
#else
#error "gort runs on x86-64, AArch64 and RISC-V 64"
#endif
}

}  // namespace

void chained_handler::install(int number, function handler, nesting others) noexcept {
    struct sigaction action{};
    if (others == nesting::blocked) sigfillset(&action.sa_mask);
    // A profile's timer rings at the same tick as a thread's alarm. Its sample would be of this handler's first line.
    sigaddset(&action.sa_mask, SIGPROF);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigaction(number, nullptr, &previous_);  // First, so that it is known by the time the handler can run.
    sigaction(number, &action, nullptr);
}

void chained_handler::uninstall(int number) const noexcept {
    signal(number, SIG_IGN);
    sigaction(number, &previous_, nullptr);
}

bool chained_handler::pass_on(int number, siginfo_t* information, void* context) const noexcept {
    if (previous_.sa_handler == SIG_DFL || previous_.sa_handler == SIG_IGN) return false;
    if ((previous_.sa_flags & SA_RESETHAND) != 0) signal(number, SIG_DFL);
    if ((previous_.sa_flags & SA_SIGINFO) != 0) {
        previous_.sa_sigaction(number, information, context);
    } else {
        previous_.sa_handler(number);
    }
    return true;
}

alternate_stack::alternate_stack() noexcept {
    stack_t present{};
    sigaltstack(nullptr, &present);
    if ((present.ss_flags & SS_DISABLE) == 0) return;
    memory_ = map(alternate_stack_size, "a thread's signal stack");
    const stack_t ours{.ss_sp = memory_, .ss_flags = 0, .ss_size = alternate_stack_size};
    sigaltstack(&ours, nullptr);
}

alternate_stack::~alternate_stack() {
    if (memory_ == nullptr) return;
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    sigaltstack(&none, nullptr);
    unmap(memory_, alternate_stack_size);
}

std::uintptr_t stack_pointer_of(const void* signal_context) noexcept {
    return registers_of(signal_context).stack_pointer;
}

std::uintptr_t instruction_pointer_of(const void* signal_context) noexcept {
    return registers_of(signal_context).instruction_pointer;
}

std::intptr_t call_result_of(const void* signal_context) noexcept {
    return static_cast<std::intptr_t>(registers_of(signal_context).call_result);
}

}  // namespace gort::detail
