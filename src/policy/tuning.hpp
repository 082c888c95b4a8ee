// tuning.hpp: every constant that tunes the scheduler, each with the measurement or the reason behind it.
//
// None of them is needed for correctness. Times were measured on the machine of docs/performance.md.
#pragma once

#include <cstddef>
#include <cstdint>

#include "os/clock.hpp"

namespace gort::detail::tuning {

// Queues.

/// Larger than Go's 256, which keeps a broadcast or a wide fan-out off the global queue.
inline constexpr std::uint32_t local_queue_capacity = 1024;
/// The most that a P takes from a global queue at once: the walk under its lock then takes about a microsecond.
inline constexpr std::size_t global_batch = 128;
/// Goroutine ids that a thread takes at once, so that spawning seldom writes a shared cache line.
inline constexpr std::uint64_t id_batch = 256;

// Grain: the time between a P's switches.

/// Finer work does better on one P than on two: moving a goroutine and its data to another core costs about this.
inline constexpr nanoseconds fine_grain = 1500;
/// From here on a queued goroutine is worth a futex wake, which costs the waker about 3 us.
inline constexpr nanoseconds medium_grain = 20 * microsecond;
/// From here on a P's grain says nothing of the present, and its queue is always worth another thread.
inline constexpr nanoseconds coarse_grain = 100 * microsecond;
/// From here on it is too slow to serve timers and I/O between its goroutines. At 100 us, TLS handshakes went by way
/// of an urgent P, which cost them a fifth more CPU.
inline constexpr nanoseconds heavy_grain = 300 * microsecond;
/// For how long after that it still counts as slow: a few short goroutines in a row do not end a heavy load.
inline constexpr nanoseconds heavy_work_memory = 2 * millisecond;

// Housekeeping.

/// Housekeeping takes about 100 ns, so this makes it under half a nanosecond for each switch. It is a prime, as Go's 61
/// is, so that it does not keep step with a loop.
inline constexpr int most_switches_between_housekeeping = 251;
inline constexpr nanoseconds housekeeping_interval = 20 * microsecond;
/// A P that has gone this long without housekeeping is stalled: others see to its timers and its woken goroutines.
inline constexpr nanoseconds housekeeping_overdue = 300 * microsecond;
/// An empty poll takes 0.3 us.
inline constexpr nanoseconds busy_poll_interval = 200 * microsecond;
/// epoll_wait takes the set's lock, so more callers at once only queue for it.
inline constexpr int most_concurrent_polls = 2;
/// Ending a solo from outside costs up to 10 us, so these bound what failed ones can cost.
inline constexpr nanoseconds solo_interval = 30 * microsecond;
inline constexpr nanoseconds solo_interval_after_break = 500 * microsecond;
/// Private queues save about 6 ns a switch, which only fine work notices; and a P that switches so often answers a
/// thief before that has to issue a heavy fence.
inline constexpr nanoseconds private_queue_grain = 300;
/// After a thief has ended them, they stay shared this long for each P, since ending them takes it 0.3 us for each.
inline constexpr nanoseconds private_queue_interval = 15 * microsecond;
/// Each sample of the scheduling delay costs a write that others read.
inline constexpr nanoseconds delay_sample_interval = 200 * microsecond;

// Events that a P keeps.

/// A P that sleeps more often has its events collected by the watcher anyway, which is cheapest from one set.
inline constexpr std::size_t events_before_keeping = 128;
/// Others leave a P's set alone for this long after it has polled: its next poll, and the housekeeping that makes it.
inline constexpr nanoseconds kept_events_patience = busy_poll_interval + 4 * housekeeping_interval;
inline constexpr nanoseconds kept_events_renewal = 2 * housekeeping_interval;
/// Idle connections stay in a set after its P has let it go, and looking at such a set takes its lock.
inline constexpr nanoseconds abandoned_set_poll_interval = 40 * microsecond;
/// Each takes a descriptor, and lengthens the watcher's sleep. More Ps than this share them.
inline constexpr std::size_t most_kept_event_sets = 32;
/// So the usual limit of 1,024 has room for all of them, and a tight one is left to the program.
inline constexpr std::size_t descriptors_for_each_event_set = 32;
/// A review of a descriptor's set takes one system call, and a move two more. Under full load 1% to 3% of events end
/// in a move.
inline constexpr std::uint32_t events_for_each_review = 16;

// Fairness within a P.

/// How long a chain through the next slot, or the spawned goroutines, may keep the ring waiting. Go allows 10 ms.
inline constexpr nanoseconds ring_patience = 250 * microsecond;
/// Each old goroutine that is moved ahead may open another branch of a fork-join, and so keep more stacks alive.
inline constexpr nanoseconds ageing_interval = millisecond;
inline constexpr std::uint32_t largest_ageing_quota = 256;
/// So few may all be moved ahead at once. A fork-join then has more than this, so that it opens no further branches.
inline constexpr std::uint32_t few_spawned = 32;

// Timers.

/// Timers that come closer together than a wake-up costs are run in batches, up to `longest_timer_slack` late.
inline constexpr nanoseconds dense_timer_interval = 10 * microsecond;
inline constexpr nanoseconds longest_timer_slack = 500 * microsecond;
/// Fired under one hold of a queue's lock, so that others get at the lock and the woken get to run.
inline constexpr int timer_batch = 512;

// Searching.

/// How long a P must not have switched before its only waiting goroutine is taken. A goroutine that wakes another and
/// then blocks takes about 50 ns over it; a P that is known to switch often gets the benefit of the doubt.
inline constexpr nanoseconds stall_when_coarse = 250;
inline constexpr nanoseconds stall_when_fine = 3 * microsecond;
/// Two stages of 0.2 us that share a buffer then take a fifth less time on two Ps. With 3 us they gain 60% of that.
inline constexpr nanoseconds longest_wait_for_buffer = 8 * microsecond;
/// Each look costs the victim a cache miss.
inline constexpr nanoseconds pause_between_looks = 300;
inline constexpr nanoseconds search_poll_interval = 2 * microsecond;
/// Looking at every P takes about 50 ns for each.
inline constexpr nanoseconds longest_time_without_stealing = 500 * microsecond;
/// A futex wake and its answer take 30 us, and a spin answers in under one.
inline constexpr nanoseconds shortest_spin = 4 * microsecond;
inline constexpr nanoseconds longest_spin = 64 * microsecond;
inline constexpr int waits_without_spin_after_failure = 32;
/// Queued fine work that is over sooner than this is not worth waking another thread for, unless more keeps coming.
inline constexpr nanoseconds work_worth_a_wake_up = 300 * microsecond;
inline constexpr nanoseconds longest_unshared_batch = millisecond;
/// How many more a searcher wakes when it finds plenty. A wake-up takes up to 50 us, so 192 Ps need a tree.
inline constexpr int wake_fan_out = 3;
/// The thread that wakes them pays 3 us for each before it runs its own goroutine.
inline constexpr int most_wakes_at_once = 8;

// Napping.

/// The kernel's default timer slack is 50 us, so a shorter nap would be no shorter.
inline constexpr nanoseconds shortest_nap = 60 * microsecond;
inline constexpr nanoseconds longest_nap = millisecond;
/// A nap makes a P about 70 us late for work that comes meanwhile, and looking on makes chatter half as slow again.
inline constexpr nanoseconds longest_patience_with_chatter = 150 * microsecond;
/// A theft that keeps the thief busy for this long has paid, however fine the work.
inline constexpr nanoseconds lasting_theft = 200 * microsecond;
inline constexpr nanoseconds shortest_theft_trial = 30 * microsecond;
/// A theft that is over sooner costs about this much of what earlier ones have gained, of which so much is remembered.
/// Without that, a pool with 0.5 us for each job napped twice a millisecond, which cost it a sixth.
inline constexpr nanoseconds brief_theft = 4 * microsecond;
inline constexpr nanoseconds most_theft_savings = 32 * microsecond;
inline constexpr int poor_thefts_before_nap = 2;
/// To 4 ms. A trial costs about 100 us of the others' time.
inline constexpr int most_abstention_doublings = 6;
inline constexpr int good_stretches_to_forget = 4;

// Trials of one P against several.

/// One pass of the monitor. Drawing back and spreading again take about 0.1 ms of it.
inline constexpr nanoseconds shortest_spread_trial = 900 * microsecond;
/// Between two trials the Ps spread for a pass, which costs 1.5% of this where they are three times as slow.
inline constexpr nanoseconds longest_spread_trial = 48 * millisecond;
/// After trials that have lost. At the longer pause they cost under 0.4%.
inline constexpr nanoseconds shortest_pause_between_trials = 4 * millisecond;
inline constexpr nanoseconds longest_pause_between_trials = 256 * millisecond;
/// Where the load sets the pace the rates are equal, and the Ps' own choice stands.
inline constexpr double winning_lead = 1.03;
/// A worker pool gains from a second P, on cores that are close, from about 35 ns between gort calls.
inline constexpr nanoseconds shortest_spread_call = 30;
/// More are not stopped for a trial. If they are in each other's way, their waits for locks show it.
inline constexpr int most_judged_processors = 8;

// Turns at a mutex. With 100 ns between uses, on cores that are far apart, they make two goroutines 2.8 times as fast.

/// A hand-over has paid if the thread then works for this many times as long as it spun. With 5, loads that are best
/// left alone lost up to 40%; with 3, at most 7%.
inline constexpr nanoseconds spins_worth_a_hand_over = 3;
/// Work that takes longer than this always pays for the few cache lines that cross.
inline constexpr nanoseconds fine_lock_use = 1200;
inline constexpr nanoseconds lock_turn = 4 * microsecond;

// Threads and memory.

/// Creating a thread takes about 30 us, so keeping one for seconds makes that nothing.
inline constexpr nanoseconds idle_before_flush = second;
inline constexpr nanoseconds idle_before_exit = 5 * second;
/// Memory that has gone unused for between one and two of these is given back.
inline constexpr nanoseconds trim_interval = second;
inline constexpr nanoseconds pause_after_thread_refusal = 100 * millisecond;
/// While the CPUs are full, more threads for blocking calls would only queue for them.
inline constexpr nanoseconds thread_interval_when_saturated = 2 * millisecond;
/// Beyond the limit, for goroutines that parked holding a pthread mutex: one for each level of nested locks.
inline constexpr int reserve_threads = 4;
/// The search for those takes about 10 ns for each goroutine, and at most one part in this many of a core.
inline constexpr nanoseconds holder_search_thrift = 50;
/// At the thread limit, a standstill this long is reported.
inline constexpr nanoseconds standstill_before_report = 2 * second;

// The monitor and preemption.

/// How long a goroutine may run while others wait, as in Go. Only stress tests change it, before the runtime starts.
inline constinit nanoseconds time_slice = 10 * millisecond;
/// At the usual CONFIG_HZ of 250. A loop without calls can be stopped only at one.
inline constexpr nanoseconds kernel_tick = 4 * millisecond;
/// In the simulation, 192 at once can keep light work waiting for a millisecond.
inline constexpr int most_preemptions_at_a_tick = 64;
/// A pass costs about 5 us of CPU.
inline constexpr nanoseconds shortest_monitor_period = 25 * microsecond;
inline constexpr nanoseconds longest_monitor_period = millisecond;
inline constexpr int quick_passes_after_retake = 8;
/// Reading a thread's state from /proc takes about 15 us.
inline constexpr int most_state_reads_in_a_pass = 4;
/// A thread that stops looks among this many for a successor that will wake on its core. Any other may leave that
/// core idle for ticks. On two cores, looking gains preempted loops up to 4%.
inline constexpr int threads_tried_for_core = 8;
/// By how many turns that may set a preempted thread back, where the cores have unequal numbers of them.
inline constexpr int most_turns_lost = 4;
/// How much a thread without a P may compute before it has to get one. An alarm rings only at a kernel tick anyway.
inline constexpr nanoseconds grace_without_processor = millisecond;

// Urgent work.

/// The longest run of one goroutine on an urgent P. Serving a small request takes 5 to 20 us.
inline constexpr nanoseconds longest_urgent_run = 200 * microsecond;
/// What the woken goroutines, and all that they start and wake, may use before they lose their urgency.
inline constexpr nanoseconds urgent_budget_base = 500 * microsecond;
inline constexpr nanoseconds urgent_budget_for_each = 50 * microsecond;
inline constexpr nanoseconds longest_urgent_budget = 5 * millisecond;
/// A coarse P leaves timers and I/O to urgent Ps, unless those have left them waiting for this long.
inline constexpr nanoseconds patience_with_urgent_processors = millisecond;
inline constexpr int most_urgent_processors = 64;
/// A wake-up in vain costs about 15 us of CPU in all. After so many in a row, I/O waits for a pause, which leaves the
/// kernel over half of the millisecond that light work may be late.
inline constexpr int vain_wake_ups_before_pause = 3;
inline constexpr nanoseconds poll_pause = 400 * microsecond;

// Running without a P.

/// A goroutine that computes for longer than this between blocking calls keeps its P: the monitor is quick enough.
inline constexpr nanoseconds most_cpu_between_blocks = 250 * microsecond;
/// So many gort calls with no blocking call between them end it too. Each costs a system call of 0.2 us meanwhile.
inline constexpr int most_sections_between_blocks = 32;
/// After a P has met a goroutine that blocks, it checks this many more before they run, at 60 ns each.
inline constexpr int screened_switches = 32;
/// CPU that was used beyond max_procs: Ps pause to repay it from the first figure, and its users wait from the second.
/// A loop without calls can repay only at a kernel tick, which may be 4 ms apart.
inline constexpr nanoseconds cpu_debt_to_repay = millisecond;
inline constexpr nanoseconds cpu_debt_limit = 10 * millisecond;
inline constexpr nanoseconds longest_repayment = 4 * millisecond;
inline constexpr nanoseconds pause_at_debt_limit = 250 * microsecond;

// Backlogs.

/// A spawner waits once this many goroutines have not started: 3 MB of records, which stay in the cache.
inline constexpr std::size_t largest_spawn_backlog = 16 * 1024;
/// It gives up if none starts for this long, which is more than a long goroutine is held back for.
inline constexpr nanoseconds patience_with_backlog = 250 * millisecond;
/// Past this many preempted threads for each P, long goroutines are finished before more are started.
inline constexpr int preempted_for_each_processor = 2;
/// If none finishes in this time, one more is started, and then others ever sooner.
inline constexpr nanoseconds patience_with_long_goroutines = 100 * millisecond;

// Parallel algorithms.

/// A loop keeps this many forks ready beyond one for each doubling of the Ps.
inline constexpr std::uint32_t spare_forks = 1;
/// A membarrier takes from 2 us, and an owner that forks or loops answers within about one.
inline constexpr nanoseconds patience_with_fork_owner = 1500;
/// About how much later than its owner a thief starts.
inline constexpr nanoseconds spin_before_join = 8 * microsecond;
/// Stolen forks that wait for their own count too, and there are about log2(elements) of those for each P.
inline constexpr std::ptrdiff_t thieves_for_each_processor = 64;

// Work classes.

/// How long a P serves one class before it chooses again. A change takes from 0.3 us, or 20 us with a change of thread.
inline constexpr nanoseconds class_slice = millisecond;
/// A class still competes for this long after it has run: its thread may be waiting behind hundreds for a core.
inline constexpr nanoseconds class_memory = 100 * millisecond;
/// How much of what a class has had out of turn is remembered. A thread that blocks and never calls gort uses about a
/// tick before its alarm finds it running, so this covers that many threads for each P.
inline constexpr int longest_lead_in_rounds = 32;
/// Between two looks of a thread whose class stands back. A look costs that class about 8 us.
inline constexpr nanoseconds longest_stand_back = 64 * millisecond;
/// The CPU is short once less than one part in this many is spare. The monitor and the kernel take some of that.
inline constexpr int spare_cpu_divisor = 16;

}  // namespace gort::detail::tuning
