"""Light work while every P is kept busy by heavy work, six tasks waiting for each."""

from driver.model import STEPS_FOR_EACH_MICROSECOND, Row, Target, Workload


def beside(name, case, least_us, most_us, bound_us, pool=0, bounded="p95"):
    delays = (Row(f"{each}_us", "µs", (Target(at_most=bound_us),) if each == bounded else (), each)
              for each in ("p95", "p99", "max"))
    return Workload(
        name,
        f"delay of light work beside {'a pool of jobs' if pool else 'fresh tasks'} of {least_us} to {most_us} µs",
        dict(least_steps=least_us * STEPS_FOR_EACH_MICROSECOND, most_steps=most_us * STEPS_FOR_EACH_MICROSECOND,
             pool=pool, length_ms=600),
        (
            *delays,
            Row("throughput_percent", "%", (Target(at_least=95),), "heavy work", more_is_better=True, compared=False),
            Row("cores", "cores", label="load", compared=False),
            Row("threads", "threads", label="threads", compared=False),
        ),
        case=case,
        repeats=3,
    )


NOTHING, YIELDS, SLEEPS, BLOCKS = range(4)


def shares(name, what, weight, goroutines, habits, step_us, default_goroutines=2, settling_ms=100):
    """A class beside the default one, which has `default_goroutines` for each P."""
    return Workload(
        name,
        f"error in the shares of two classes of {what}",
        dict(weight=weight, goroutines=goroutines, default_goroutines=default_goroutines, habit=habits[0],
             default_habit=habits[1], steps=step_us * STEPS_FOR_EACH_MICROSECOND, settling_ms=settling_ms),
        (Row("error_percent", "%", (Target(at_most=10),), compared=False),),
        (),
        case="class_shares",
        repeats=3,
    )


WORKLOADS = [
    *(beside(f"sleep_beside_{us}us", "sleep_beside_tasks", us, us, 300) for us in (400, 2000, 7000, 25_000)),
    beside("sleep_beside_mixed", "sleep_beside_tasks", 30, 14_000, 300),
    beside("helpers_beside_mixed", "helpers_beside_tasks", 30, 14_000, 1000),
    *(beside(f"helpers_beside_{us}us", "helpers_beside_tasks", us, us, 1000) for us in (10, 100, 300)),
    beside("round_trip_beside_150us", "round_trip_beside_tasks", 150, 150, 1000),
    beside("round_trip_beside_mixed", "round_trip_beside_tasks", 30, 14_000, 1000),
    beside("round_trip_beside_pool", "round_trip_beside_tasks", 1400, 1400, 1000, pool=1, bounded="p99"),
    shares("shares_of_loops", "loops without calls", 10, 20, (NOTHING, NOTHING), 15),
    shares("shares_of_yielders", "loops that yield", 300, 3, (YIELDS, YIELDS), 3),
    shares("shares_beside_yielders", "loops, without calls and that yield", 10, 4, (NOTHING, YIELDS), 15),
    shares("shares_beside_sleepers", "loops, without calls and that sleep", 20, 4, (NOTHING, SLEEPS), 40, 25),
    shares("shares_of_blockers", "loops that block in the kernel", 30, 50, (BLOCKS, BLOCKS), 100, 25, 1000),
]
