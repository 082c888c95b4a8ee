"""Sockets on loopback. Clients and servers share the process, so a figure covers both ends."""

from driver.model import GO, Peer, Workload, cpu_time, time, versus

EPOLL = Peer("epoll", "bare epoll", "plain")
LEVEL_WITH_GO = (time(versus(GO, 1)),)
ROUND_TRIP = "a round trip, with a deadline set at each end"

WORKLOADS = [
    Workload(
        "echo",
        ROUND_TRIP,
        dict(trips=100, connections=100, bytes=64),
        (time(versus(GO, 1.15), versus(EPOLL, 1 / 1.1)), cpu_time()),
        (GO, EPOLL),
    ),
    Workload("echo_1", ROUND_TRIP, dict(trips=5000, connections=1, bytes=64), LEVEL_WITH_GO, case="echo"),
    Workload(
        "echo_5000", ROUND_TRIP, dict(trips=4, connections=5000, bytes=64), LEVEL_WITH_GO, case="echo", repeats=3
    ),
    Workload("megabyte", ROUND_TRIP, dict(trips=10, connections=4, bytes=1 << 20), LEVEL_WITH_GO, case="echo"),
    Workload("churn", "a dial, an accept, a byte each way and the closes", dict(n=100, clients=16), LEVEL_WITH_GO),
    Workload("udp", "a round trip to one server socket", dict(trips=500, clients=16, bytes=64), LEVEL_WITH_GO),
    Workload("lines", "a line read from a connection, as a string", dict(blocks=500, bytes=60), LEVEL_WITH_GO),
]
