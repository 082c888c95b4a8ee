#include "dispatch/class_charges.hpp"

namespace gort::detail {

namespace {

void charge(processor& serving, nanoseconds used, nanoseconds now) noexcept {
    cpu_share& share = serving.served().share;
    if (used > 0) share.charge(used, serving.runtime.classes.clock);
    // A class that holds a P only for a moment, as for a ticker, is short of nothing.
    if (used >= tuning::class_slice / 2) share.note_running(now);
}

}  // namespace

void charge_served_class(processor& own, nanoseconds now) noexcept {
    charge(own, own.service.take_charge(own.activity.load.total(now)), now);
}

void settle_with_served_class(processor& own, nanoseconds now) noexcept {
    const nanoseconds load = own.activity.load.total(now);
    if (own.service.unsettled(load) >= tuning::class_slice / 2) own.service.settle(load, read_own_usage());
    charge_served_class(own, now);
}

void charge_for_stalled(processor& stalled, nanoseconds now) noexcept {
    if (const thread_record* holder = stalled.assignment.holder.load(std::memory_order_acquire))
        charge(stalled, stalled.service.take_charge(stalled.activity.load.total(now), holder->kernel.cpu_time()), now);
}

service_meter::reading read_own_usage() noexcept {
    return {read_clock(CLOCK_THREAD_CPUTIME_ID), usage_of_this_thread().blocks};
}

std::optional<service_meter::reading> read_usage_to_settle(const thread_record& own) noexcept {
    const processor* held = own.lease.held();
    if (!own.runtime->classes.is_in_use() || held == nullptr || !held->activity.load.is_running()) return std::nullopt;
    return read_own_usage();
}

void begin_service(processor& granted, thread_record& thread) noexcept {
    const nanoseconds now = monotonic_now();
    const bool is_awake = thread.role.load(std::memory_order_relaxed) == thread_role::running;
    granted.service.note_grant(granted.activity.load.total(now), is_awake);
    if (!is_awake || &thread == this_thread_if_known()) return;
    // The monitor took a P from it, and it has noticed neither that nor this one.
    const nanoseconds cpu_time = thread.kernel.cpu_time();
    const nanoseconds charged = thread.run.charged_cpu_time.exchange(0, std::memory_order_relaxed);
    if (charged != 0) charge(granted, cpu_time - charged, now);
    granted.service.note_arrival({cpu_time, std::nullopt});
}

void end_service(processor& vacated, const service_meter::reading& of_its_thread) noexcept {
    const nanoseconds now = monotonic_now();
    vacated.service.settle(vacated.activity.load.total(now), of_its_thread);
    charge_served_class(vacated, now);
}

}  // namespace gort::detail
