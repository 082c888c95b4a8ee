"""Goroutines, channels and select: the work that a scheduler is judged on."""

from dataclasses import replace

from driver.model import FIBER, GO, TOKIO, Workload, scheduler_time, versus

ALL = (GO, FIBER, TOKIO)
TREE = (scheduler_time(versus(GO, 10, procs=1, guard_regions=True)),)
CHILD_FIRST_FIBER = replace(FIBER, variants=({"dispatch": 1},))  # otherwise it holds a million stacks at once

SPAWN = Workload("spawn", "start and join a goroutine", dict(n=20_000, batch=1000), peers=ALL)
PING_PONG = Workload("ping_pong", "a round trip over two unbuffered channels", dict(n=20_000), peers=ALL)
RING = Workload("ring", "one hop of a token round a ring", dict(n=100_600, goroutines=503), peers=ALL)
BUFFERED = Workload(
    "buffered",
    "a value through a channel with several senders and receivers",
    dict(n=100_000, senders=4, receivers=4, capacity=128),
    peers=ALL,
)
SELECT = Workload("select", "a select over busy channels", dict(n=32_000, cases=4, capacity=0), peers=(GO, TOKIO))
SKYNET = Workload(
    "skynet",
    "a leaf of a tree in which each goroutine sums ten children",
    dict(leaves=1_000_000),
    TREE,
    (GO, CHILD_FIRST_FIBER, TOKIO),
    repeats=3,
)

WORKLOADS = [
    SPAWN,
    Workload("yield", "give way to another goroutine", dict(n=100_000, goroutines=100), peers=ALL),
    PING_PONG,
    RING,
    BUFFERED,
    SELECT,
    Workload("request_reply", "ask a server and await its reply, with a timeout", dict(n=16_000, clients=8), peers=ALL),
    Workload("broadcast", "a message to one subscriber", dict(n=100_000, subscribers=100, capacity=16), peers=ALL),
    Workload("sieve", "a prime, from a chain of filters", dict(primes=500, last_prime=3571), peers=ALL),
    Workload("fork_join", "a fork and its join, in a recursive Fibonacci", dict(depth=24), TREE, ALL),
    SKYNET,
]
