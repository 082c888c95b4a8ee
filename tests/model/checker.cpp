// checker.cpp: checker.hpp on Relacy, and the program: model_check NAME [MUTANT].
//
// A mutant is FUNCTION:load, :store or :modify, which makes those operations of that function relaxed; or
// FUNCTION:fence or :heavy_fence, which drops them; or a name that a scenario asks `is_mutant` about.
#include "checker.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sstream>

// Not relacy.hpp, which turns `new`, `errno` and the memory orders into macros.
// clang-format off
#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/backoff.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/atomic.hpp>
#include <relacy/var.hpp>
#include <relacy/test_suite.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
// clang-format on

namespace gort::model {

// Relacy replaces these two inline, and the other files need both of them or neither.
[[gnu::used]] void* (*const emitted_new)(std::size_t) = ::operator new;
[[gnu::used]] void (*const emitted_delete)(void*) noexcept = ::operator delete;

/// Counts sequentially consistent writes and fences, in the one order that C++ gives them.
static std::uint64_t total_order = 0;

struct cell::state {
    rl::memory_order note_write(rl::memory_order order) {
        if (order == rl::mo_seq_cst && first_ordered_write == UINT64_MAX) first_ordered_write = ++total_order;
        return order;
    }

    rl::atomic<std::uint64_t> value;
    std::uint64_t first_ordered_write = UINT64_MAX;
};

namespace {

struct check {
    unsigned interleavings;
    scenario_maker make;
};

std::map<std::string_view, check>& checks() {
    static auto& all = *new std::map<std::string_view, check>;
    return all;
}

scenario_maker chosen_scenario = nullptr;
std::string_view mutant;

struct known_cell {
    const void* address;
    cell::state* state;
};
std::array<known_cell, 256> cells;
std::size_t cell_count = 0;

std::array<std::uint64_t, scenario::most_threads> last_fence{};

rl::debug_info info_of(site where) {
    return {where.function, where.file, where.line};
}

bool is_mutated(site where, std::string_view operation) {
    if (!mutant.ends_with(operation)) return false;
    const std::string_view function = where.function;
    const std::string_view name = function.substr(0, function.find('<'));
    return mutant.size() == name.size() + operation.size() && mutant.starts_with(name);
}

rl::memory_order order_of(std::memory_order order, site where, std::string_view operation) {
    if (is_mutated(where, operation)) return rl::mo_relaxed;
    switch (order) {
        case std::memory_order_relaxed:
            return rl::mo_relaxed;
        case std::memory_order_release:
            return rl::mo_release;
        case std::memory_order_acq_rel:
            return rl::mo_acq_rel;
        case std::memory_order_seq_cst:
            return rl::mo_seq_cst;
        default:
            return rl::mo_acquire;
    }
}

/// Relacy draws a thread for each step, so by itself it would hardly ever hold one up for long, as a kernel does.
void let_others_run() {
    constexpr unsigned steps_between_stalls = 24;
    constexpr unsigned longest_stall = 48;
    for (unsigned left = choose(steps_between_stalls) == 0 ? choose(longest_stall) : 0; left > 0; --left) {
        rl::ctx().sched();
    }
    rl::ctx().sched();
}

struct suite : rl::test_suite<suite, scenario::most_threads> {
    void before() {
        last_fence = {};
        cell_count = 0;
        running = chosen_scenario();
    }
    void thread(unsigned index) const { running->thread(static_cast<int>(index)); }
    void after() const {
        running->after();
        std::destroy_at(running);
        while (cell_count > 0) delete cells[--cell_count].state;
    }

    scenario* running = nullptr;
};

}  // namespace

void expect(bool holds, const char* promise, site where) {
    if (!holds) rl::ctx().fail_test(promise, rl::test_result_user_assert_failed, info_of(where));
}

unsigned choose(unsigned bound) {
    // The low bits of Relacy's generator have a short period.
    constexpr unsigned prime = 65521;
    return rl::rand(prime) % bound;
}

bool is_mutant(std::string_view name) {
    return mutant == name;
}

void yield(site where) {
    rl::yield(1, info_of(where));
}

void fence(site where) {
    if (is_mutated(where, ":fence")) return;
    let_others_run();
    last_fence[rl::thread_index()] = ++total_order;
    rl::atomic_thread_fence(rl::mo_seq_cst, info_of(where));
}

void fence_everywhere(site where) {
    fence(where);
    if (!is_mutated(where, ":heavy_fence")) rl::systemwide_fence(info_of(where));
}

struct plain::state {
    rl::var<int> value{0};
};

plain::plain() : state_(new state) {}
plain::~plain() {
    delete state_;
}

int plain::read(site where) const {
    return state_->value(info_of(where)).load();
}

void plain::write(int value, site where) {
    state_->value(info_of(where)).store(value);
}

void cell::create(const void* address, std::uint64_t initial) {
    if (!rl::is_ctx()) return;
    expect(cell_count < cells.size(), "the scenario has few atomics");
    auto* created = new state{initial};
    cells[cell_count++] = {address, created};
}

cell::cell(const void* address) {
    // The latest first, since a stack's addresses are reused.
    const auto found = std::find_if(cells.rend() - cell_count, cells.rend(),
                                    [=](const known_cell& each) { return each.address == address; });
    expect(found != cells.rend(), "an atomic is created within the scenario");
    state_ = found->state;
}

std::uint64_t cell::load(std::memory_order order, site where) const {
    let_others_run();
    const rl::preemption_disabler at_once(rl::ctx());
    // In C++ a load after a fence sees the sequentially consistent writes from before that fence. Relacy lacks the
    // rule, and this is the nearest that it has. It is a little stronger, since such a load also acquires.
    const bool follows_fence = state_->first_ordered_write < last_fence[rl::thread_index()];
    return state_->value.load(follows_fence ? rl::mo_seq_cst : order_of(order, where, ":load"), info_of(where));
}

void cell::store(std::uint64_t value, std::memory_order order, site where) {
    let_others_run();
    const rl::preemption_disabler at_once(rl::ctx());
    state_->value.store(value, state_->note_write(order_of(order, where, ":store")), info_of(where));
}

std::uint64_t cell::latest() const {
    let_others_run();
    return state_->value.debug_value();
}

void cell::replace(std::uint64_t value, std::memory_order order, site where) {
    const rl::preemption_disabler at_once(rl::ctx());
    state_->value.exchange(value, state_->note_write(order_of(order, where, ":modify")), info_of(where));
}

void cell::keep(std::memory_order order, site where) {
    const rl::preemption_disabler at_once(rl::ctx());
    std::uint64_t other = ~state_->value.debug_value();
    state_->value.compare_exchange_strong(other, 0, order_of(order, where, ":modify"), info_of(where));
}

void cell::sleep_while(std::uint64_t expected, bool may_time_out, site where) {
    if (latest() == expected) state_->value.wait(rl::ctx(), may_time_out, true, info_of(where));
}

void cell::wake(int count, site where) {
    let_others_run();
    if (!is_mutant("futex_wake")) state_->value.wake(rl::ctx(), count, info_of(where));
}

bool add_check(std::string_view name, unsigned interleavings, scenario_maker make) {
    return checks().emplace(name, check{interleavings, make}).second;
}

}  // namespace gort::model

int main(int count, char** arguments) {
    using namespace gort::model;
    const auto found = count > 1 ? checks().find(arguments[1]) : checks().end();
    if (found == checks().end()) {
        std::cerr << "Usage: model_check NAME [MUTANT], where NAME is one of:\n";
        for (const auto& [name, unused] : checks()) std::cerr << "  " << name << '\n';
        return 2;
    }
    chosen_scenario = found->second.make;
    if (count > 2) mutant = arguments[2];
    const char* effort = std::getenv("GORT_MODEL_EFFORT");

    rl::test_params parameters;
    parameters.iteration_count = found->second.interleavings * (effort != nullptr ? std::stoull(effort) : 1);
    parameters.execution_depth_limit = 50'000;
    return rl::simulate<suite>(parameters) ? 0 : 1;
}
