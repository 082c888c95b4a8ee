#include "runtime/local_queues.hpp"

#include "runtime/upcalls.hpp"

namespace gort::detail {

goroutine* local_queues::pick_from_ring_first() noexcept {
    if (goroutine* waiting = own_queue().pop()) {
        --ring_credit;
        spawned.close_batch(queue_mode);  // Its helpers must not queue behind what another goroutine has just started.
        return waiting;
    }
    ring_credit = 0;
    return spawned.pop(queue_mode);
}

void local_queues::overflow_woken(goroutine& runnable) noexcept {
    goroutine_list older;
    own_queue().spill_half([&](goroutine* spilt) { older.push(*spilt); });
    older.push(runnable);
    served().woken.push(older);
    announce_global_work();
}

void local_queues::overflow_spawned(goroutine& fresh) noexcept {
    goroutine_list older;
    spawned.take_oldest(tuning::local_queue_capacity / 2, queue_mode, [&](goroutine* spilt) { older.push(*spilt); });
    served().spawned.push(older);
    push_spawned(fresh);
}

}  // namespace gort::detail
