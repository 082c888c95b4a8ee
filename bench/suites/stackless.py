"""Coroutines, beside the goroutines of the core suite and the same twins."""

from dataclasses import replace

from driver.model import GO, TOKIO, Peer, Row, Target, Workload, time, versus
from suites import core

STACKFUL = Peer("stackful", "stackful gort", "gort")
PEERS = tuple(replace(peer, source="core") for peer in (GO, TOKIO, STACKFUL))
ROWS = (time(versus(TOKIO, 2), versus(STACKFUL, 1 / 1.2)),)

WORKLOADS = [
    Workload(
        "parked",
        "resident memory and page tables for each coroutine that waits on a channel (Go: a million)",
        dict(goroutines=5_000_000, return_ms=0),
        (Row("bytes", "B", (Target(at_most=550),)),),
        (replace(GO, source="footprint", variants=({"goroutines": 1_000_000},)), replace(TOKIO, source="footprint")),
        repeats=1,
        slow=True,
    ),
    *(replace(each, rows=ROWS, peers=PEERS) for each in (core.SPAWN, core.PING_PONG, core.SELECT, core.SKYNET)),
]
