"""Programs as people write them. Those that compute for each value are bound by that, and are in no mean."""

from driver.model import STEPS_FOR_EACH_MICROSECOND, Workload, time
from suites.wide import vary

PAIRS = Workload("pairs", "a round trip in one of several independent pairs", dict(n=100_000))
PIPELINE = Workload("pipeline", "a value through eight stages", dict(n=10_000, stages=8, capacity=16, steps=0))
POOL = Workload("pool", "a job to one of 16 workers, and its result", dict(n=20_000, workers=16, capacity=64, steps=0))
SPAWN = Workload("working_spawn", "start and join a goroutine that computes", dict(n=10_000, batch=1000, steps=0))
FAN_IN = Workload("fan_in", "a value from one of 1,000 senders, unbuffered", dict(n=100_000, goroutines=1000))


def working(workload, nanoseconds):
    steps = nanoseconds * STEPS_FOR_EACH_MICROSECOND // 1000
    return vary(workload, f"{nanoseconds}ns", dict(steps=steps, n=5000), "shapes", rows=(time(),))


WORKLOADS = [
    *(vary(PAIRS, count, dict(pairs=count), "shapes") for count in (2, 100)),
    PIPELINE,
    POOL,
    FAN_IN,
    Workload("shared_quit", "a job to one of 100 workers that select on one quit channel", dict(n=50_000, workers=100)),
    Workload("fresh_timers", "a receive in a select with a new timer channel", dict(n=20_000)),
    Workload("fresh_replies", "make a channel, start a goroutine, receive its answer", dict(n=20_000)),
    Workload("never_waiting", "a send and a receive, each in a select with a default", dict(n=100_000)),
    Workload("gate", "start one of 10,000 that wait together, and release it", dict(goroutines=10_000)),
    Workload("first_gate", "the same with 100,000, in a fresh process", dict(goroutines=100_000), (time(),)),
    *(working(workload, length) for workload in (PIPELINE, POOL, SPAWN) for length in (200, 1000, 5000)),
    Workload("thread_spawn", "a plain thread starts and joins a goroutine", SPAWN.parameters, (time(),)),
    Workload("thread_fan_in", "fan_in, to a plain thread", FAN_IN.parameters, (time(),)),
]
