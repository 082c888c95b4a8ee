"""Sizes and shapes away from those of the core suite."""

from dataclasses import replace

from driver.model import FIBER, GO, STEPS_FOR_EACH_MICROSECOND, TOKIO, Workload
from driver.model import cpu_time, scheduler_time, speed_up, time, versus
from suites import core, footprint

MANY_PROCS = (8, 64, 192)
A_MILLION = dict(peers=(GO, TOKIO), repeats=3, slow=True)


def vary(workload, suffix, parameters, source="core", **changes):
    return replace(
        workload,
        name=f"{workload.name}_{suffix}",
        case=workload.name,
        source=source,
        parameters=workload.parameters | parameters,
        **changes,
    )


def sized(workload, size):
    """At 4 KB the time goes into copying, which is no measure of a scheduler."""
    return vary(workload, f"{size}b", dict(bytes=size), "wide", rows=(time() if size >= 4096 else scheduler_time(),))


def overlapped(workload, microseconds):
    parameters = dict(n=10_000 // microseconds, steps=microseconds * STEPS_FOR_EACH_MICROSECOND)
    return vary(workload, f"{microseconds}us", parameters, "wide", rows=(speed_up(1.6),))


VALUES = Workload("values", "a value through a buffered channel", dict(n=50_000, capacity=64))
STRINGS = Workload("strings", "a newly made string through a buffered channel", dict(n=50_000, capacity=64))
CAPTURES = Workload("captures", "start and join a goroutine that captures a block", core.SPAWN.parameters)
STAGES = Workload("stages", "two equal stages that compute, joined by an unbuffered channel", {})
HELPER = Workload("helper", "start a helper, compute as much beside it, join", {})
BURSTS = Workload("bursts", "wake from idle, then start and join some goroutines", dict(n=20, goroutines=16))

WORKLOADS = [
    *(sized(VALUES, size) for size in (8, 64, 512, 4096)),
    *(sized(STRINGS, size) for size in (8, 100)),
    *(sized(CAPTURES, size) for size in (64, 512, 4096)),
    vary(core.BUFFERED, "0", dict(capacity=0, n=40_000), peers=(GO, FIBER)),
    *(vary(core.BUFFERED, size, dict(capacity=size, n=40_000)) for size in (1, 64, 4096)),
    *(vary(core.SELECT, cases, dict(cases=cases, n=12_800), peers=(GO,)) for cases in (2, 16, 64)),
    vary(core.SELECT, "buffered", dict(capacity=64)),
    Workload("dynamic_select", "a selector beside reflect.Select", dict(n=12_800, cases=16)),
    *(vary(core.SPAWN, batch, dict(batch=batch, n=max(batch, 20_000))) for batch in (10, 100_000)),
    vary(core.SPAWN, "1000000", dict(batch=1_000_000, n=1_000_000), **A_MILLION),
    *(vary(core.RING, size, dict(goroutines=size, n=100_000)) for size in (10, 10_000)),
    vary(core.RING, "100000", dict(goroutines=100_000, n=500_000), repeats=3, slow=True),
    vary(core.RING, "1000000", dict(goroutines=1_000_000, n=3_000_000), **A_MILLION | dict(repeats=1)),
    Workload("futures", "async, then get", dict(n=20_000)),
    Workload("thread_ping_pong", "a round trip between a goroutine and a plain thread", dict(n=500), (time(),)),
    Workload("thread_stream", "a value from a plain thread to a goroutine", dict(n=20_000, capacity=128), (time(),)),
    Workload("pending_timers", "arm a timer among a million, and later stop it", dict(n=1_000_000), repeats=3),
    Workload(
        "firing_timers",
        "arm a timer among a million, and run its goroutine",
        dict(n=1_000_000, batch=1_000_000),
        (cpu_time(),),
        repeats=3,
        slow=True,
    ),
    Workload("short_sleeps", "a sleep of 5 to 15 ms", dict(n=100_000, goroutines=10_000), (cpu_time(versus(GO, 1.5)),)),
    *(overlapped(workload, microseconds) for workload in (STAGES, HELPER) for microseconds in (10, 30, 100)),
    *(
        vary(workload, "many_procs", {}, rows=(time(), cpu_time()), peers=(GO,), procs=MANY_PROCS)
        for workload in (core.SPAWN, core.PING_PONG, core.BUFFERED)
    ),
    replace(BURSTS, rows=(cpu_time(),), procs=(1, 2, *MANY_PROCS)),
    vary(footprint.IDLE, "many_procs", {}, "footprint", procs=MANY_PROCS[-1:]),
]
