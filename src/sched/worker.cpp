#include "sched/worker.hpp"

#include "dispatch/class_charges.hpp"
#include "goroutine/switching.hpp"
#include "policy/pace.hpp"
#include "sched/borrowed_cpu.hpp"
#include "sched/detached.hpp"
#include "sched/housekeeping.hpp"
#include "sched/idling.hpp"
#include "sched/scheduler.hpp"
#include "sched/search.hpp"
#include "sched/urgent_work.hpp"
#include "sched/work_sources.hpp"

namespace gort::detail {

namespace {

/// It is in a section throughout, except while it sleeps and while a goroutine's own code runs.
class worker {
public:
    explicit worker(thread_record& thread) noexcept : thread_(thread), section_(runtime_section::entry::at_once) {}

    void run() noexcept {
        dispatcher_.thread_started(thread_);
        if (sleep()) {
            while (goroutine* next = thread_.switching.handed != nullptr ? thread_.switching.handed : find_work()) {
                switch_from_own_stack(section_, *next);
                end_run_without_processor(thread_);
            }
        }
        dispatcher_.thread_exiting(thread_);
    }

private:
    /// Null if the thread should end.
    goroutine* find_work() noexcept {
        thread_.run.lost_processor.store(retake_cause::none, std::memory_order_relaxed);
        if (std::exchange(thread_.run.was_preempted, false)) dispatcher_.note_preempted_has_finished(monotonic_now());
        while (!thread_.must_exit) {
            if (processor* own = section_.held_processor()) {
                if (goroutine* found = own->is_urgent() ? urgent_.next() : find_work_for(*own)) {
                    detach_if_likely_to_block(section_, *found);
                    return found;
                }
            }
            if (!release_processor_and_sleep()) break;
        }
        return nullptr;
    }

    /// Null if the thread should give up its P.
    goroutine* find_work_for(processor& own) noexcept {
        pause_for_cpu_debt();
        for (nanoseconds now = monotonic_now();; now = monotonic_now(), restart_housekeeping(section_, now)) {
            if (runtime_.processors.is_surplus(own)) {
                move_queues_to_global(section_);
                own.timers.move_all_to(runtime_.processors.at(0).timers, section_.mode());
                return nullptr;
            }
            if (runtime_.classes.is_in_use() && now - own.housekeeping.class_chosen_at >= tuning::class_slice)
                choose_class(section_, now);
            if (own.served().preempted_threads.load(std::memory_order_relaxed) > 0 &&
                own.housekeeping.period.is_for_preempted(now)) {
                return nullptr;
            }
            own.housekeeping.period.serve_queues(now);
            do_housekeeping(section_, now);
            if (is_in_the_way(own, now)) {
                move_queues_to_global(section_);
            } else if (goroutine* found = pick(own, now)) {
                if (!own.activity.load.is_running()) running_since_ = now;
                own.activity.load.set(true, now);
                share_remaining_work(own, now);
                hand_over_watch_if_slow(own, now);
                return found;
            }
            note_dry(own, now);
            if (!find_more(own, now)) return nullptr;
        }
    }

    /// The next of the P's goroutines, but for long ones that have to wait for a thread.
    goroutine* pick(processor& own, nanoseconds now) noexcept {
        if (own.served().deferred.size() != 0) {
            if (goroutine* long_one = take_deferred(own, now)) return long_one;
        }
        goroutine* found = own.pick();
        while (found != nullptr && dispatcher_.preempted_count() != 0 && is_long(*found) &&
               dispatcher_.is_crowded(own.served())) {
            dispatcher_.defer(*found, now);
            own.housekeeping.screened_switches = tuning::screened_switches;
            own.countdown = 1;
            found = own.pick();
        }
        if (found != nullptr) found->history.is_long = 0;
        return found;
    }

    bool is_long(const goroutine& candidate) const noexcept {
        if ((candidate.queue_key & goroutine::holds_plain_lock) != 0) return false;
        return (candidate.is_unstarted() ? scheduler_.history_of_site(candidate).read() : candidate.history).is_long !=
               0;
    }

    /// After each, the P's own queues get some time.
    goroutine* take_deferred(processor& own, nanoseconds now) noexcept {
        nanoseconds& next_start = own.housekeeping.next_deferred_start;
        if (next_start == never) next_start = now + tuning::ring_patience;
        if (now < next_start && own.queued() != 0) return nullptr;
        goroutine* taken = dispatcher_.take_deferred(own.served(), now);
        if (taken == nullptr) return nullptr;
        next_start = never;
        count_up(own.ticks);
        own.countdown = 0;
        taken->history.is_long = 0;
        scheduler_.history_of_site(*taken).update([](run_history& site) { site.is_long = 0; });
        return taken;
    }

    void note_dry(processor& own, nanoseconds now) noexcept {
        if (own.activity.load.is_running()) {
            own.search.patience_with_chatter =
                std::max(own.search.patience_with_chatter, patience_with_chatter(now - running_since_));
        }
        own.activity.load.set(false, now);
        own.activity.heavy_until.store(0, std::memory_order_relaxed);
        busy_since_ = now;
    }

    /// For a P that has run dry. False if it should be given up.
    bool find_more(processor& own, nanoseconds now) noexcept {
        if (runtime_.classes.is_in_use() && choose_class(section_, now)) return true;
        // Threads that are preempted in other classes come after what this class has queued on other Ps.
        if (own.served().preempted_threads.load(std::memory_order_relaxed) == 0 || own.served().has_ready_work())
            return search(now);
        return !scheduler_.has_urgent_cover() &&
               (run_timers(section_, own, now) || poll_without_waiting(section_, now));
    }

    bool search(nanoseconds now) noexcept {
        idle_since_ = now;
        return search_for_work(section_, now);
    }

    void share_remaining_work(processor& own, nanoseconds now) noexcept {
        const std::uint32_t queued = own.queued();
        const nanoseconds grain = own.grain();
        const bool shares = is_worth_sharing(queued, grain, now - busy_since_);
        const bool has_searched = std::exchange(own.search.is_searching, false);
        if (has_searched) {
            runtime_.counts.end_search();
            // Producers have woken nobody while this P searched.
            scheduler_.take_last_look(shares ? nullptr : &own);
        } else if (shares) {
            runtime_.announce_work(section_.mode());
        }
        // Where a search has found coarse work, more likely waits elsewhere.
        const bool widens = has_searched && grain >= tuning::coarse_grain;
        if ((shares || widens) && runtime_.counts.idle() > 0 && own.search.thefts.is_in_credit() &&
            !own.served().is_capped() && !scheduler_.is_ordered_to(spread_order::keep_to_one)) {
            // A thief does not know yet how long its loot will take, so it assumes that it is not fine.
            const int extra = extra_searchers_for(queued + (widens ? 1 : 0),
                                                  has_searched ? std::max(grain, tuning::medium_grain / 4) : grain);
            if (extra > 0 && (widens || runtime_.counts.searching() <= static_cast<int>(queued) / 2))
                dispatcher_.wake_more_searchers(extra);
        }
        if (queued != 0 && grain >= tuning::medium_grain && grain >= scheduler_.grain_that_ends_nap())
            scheduler_.end_nap();
    }

    /// A P that is about to run something long leaves its timers and I/O to a watcher.
    void hand_over_watch_if_slow(processor& own, nanoseconds now) noexcept {
        const nanoseconds grain = own.grain();
        if (grain >= tuning::heavy_grain)
            own.activity.heavy_until.store(now + tuning::heavy_work_memory, std::memory_order_relaxed);
        if (!own.has_heavy_work(now) && (grain < tuning::coarse_grain || runtime_.counts.idle() == 0)) return;
        const poller* io = runtime_.poller_in_use();
        const bool lacks_watcher = !dispatcher_.watch().covers(never, io) && dispatcher_.urgent_count() == 0 &&
                                   (runtime_.counts.idle() > 0 || io != nullptr);
        if (lacks_watcher || own.timers.wake_time() < dispatcher_.watch().deadline() ||
            (own.timers.size() != 0 && !scheduler_.has_urgent_cover())) {
            scheduler_.ensure_watcher(now);
        }
    }

    /// Whether the others would be faster without this P.
    bool is_in_the_way(processor& own, nanoseconds now) noexcept {
        const bool has_poor_ledger = own.search.thefts.should_retreat(ledger_reading(section_, now));
        if (own.search.is_searching || !scheduler_.allows_nap()) return false;
        if (!scheduler_.is_ordered_to(spread_order::keep_to_one))
            return has_poor_ledger && scheduler_.working_count() > 1;
        // The first that runs anything is the one that stays.
        return runtime_.processors.any_active(
            [&](const processor& each) { return each.index < own.index && each.activity.load.is_running(); });
    }

    void pause_for_cpu_debt() noexcept {
        if (!has_debt_to_repay() || monotonic_now() - thread_.run.repaid_at < tuning::pause_at_debt_limit) return;
        processor& own = *section_.held_processor();
        // Briefly, since a P that does switch may have light work of its own.
        const nanoseconds longest = std::max(own.grain(), tuning::pause_at_debt_limit);
        wait_outside_section(section_, [&] { repay_with_pause(thread_, own, longest); });
        restart_housekeeping(section_, monotonic_now());
    }

    /// Returns with a P, or false if the thread should end.
    bool release_processor_and_sleep() noexcept {
        processor* own = section_.held_processor();
        if (own != nullptr && std::exchange(own->search.is_searching, false)) runtime_.counts.end_search();
        if (own != nullptr) stop_keeping_events(*own);
        dispatcher_.release_processor(thread_, scheduler_.is_ordered_to(spread_order::keep_to_one));
        section_.refresh();
        // The napper relied on this P to look at the global queues and the poller.
        if (runtime_.counts.idle() + 1 >= runtime_.processors.max_procs()) scheduler_.end_nap();
        return sleep();
    }

    bool sleep() noexcept {
        const idle_end end = sleep_until_granted(section_);
        if (end == idle_end::dismissed) return false;
        const nanoseconds now = monotonic_now();
        processor* own = section_.held_processor();
        busy_since_ = running_since_ = now;
        if (own == nullptr) return true;
        restart_housekeeping(section_, now);
        if (runtime_.classes.is_in_use()) own->service.note_arrival(read_own_usage());
        if (own->is_urgent()) {
            urgent_.begin(now);
            return true;
        }
        thread_.kernel.set_short_slice(false);
        // Spinning would not have brought a timer forward; and for I/O it would take CPU from whoever is to answer.
        if (end == idle_end::granted_after_watch && !own->search.is_searching) {
            thread_.spinning.note_wasted();
        } else {
            thread_.spinning.note_woken_after(now - idle_since_);
        }
        return true;
    }

    scheduler& scheduler_ = the_scheduler();
    dispatcher& dispatcher_ = scheduler_.dispatch;
    runtime_state& runtime_ = scheduler_.runtime;
    thread_record& thread_;
    runtime_section section_;
    urgent_work urgent_{section_};
    nanoseconds idle_since_ = 0;
    nanoseconds busy_since_ = 0;     ///< When it last woke, or found its queues empty.
    nanoseconds running_since_ = 0;  ///< The same, but after the search or the nap that followed.
};

}  // namespace

void run_worker(thread_record& thread) noexcept {
    worker(thread).run();
}

}  // namespace gort::detail
