"""Runs workloads: a fresh process for each measurement, with peers and counts of Ps interleaved.

Invariant: a peer that fails once at some count of Ps has no samples there, only the error.
"""

import os
import signal
import subprocess
from dataclasses import dataclass, field

from .model import GORT

TIME_LIMIT_SECONDS = 120


class RunError(Exception):
    pass


@dataclass(frozen=True)
class Launch:
    """How to start one measurement; what a workload's own `runner` receives."""

    executable: str
    case: str
    parameters: dict
    environment: dict
    cpus: list[int]

    def start(self):
        arguments = [f"{key}={value}" for key, value in self.parameters.items()]
        return subprocess.Popen(
            [self.executable, self.case, *arguments],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, self.cpus),
        )


def collect_metrics(process):
    """Waits for a process from Launch.start, and returns the metrics that it printed."""
    try:
        output, errors = process.communicate(timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
        raise RunError(f"no result after {TIME_LIMIT_SECONDS} s") from None
    if (status := process.returncode) != 0:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise RunError(f"{cause}: {errors.strip()[:2000]}")
    lines = (line.split() for line in output.splitlines() if line.startswith("metric "))
    return {name: float(value) for _, name, value in lines}


def run_process(launch):
    return collect_metrics(launch.start())


def merge_environments(*environments):
    """Later ones win, except that the settings in GODEBUG add up."""
    merged = {key: value for environment in environments for key, value in environment.items()}
    if debug := ",".join(each["GODEBUG"] for each in environments if each.get("GODEBUG")):
        merged["GODEBUG"] = debug
    return merged


@dataclass
class Series:
    """All measurements of one workload, by one peer, at one count of Ps."""

    workload: str
    procs: int
    peer: str
    guard_regions: bool
    parameters: dict = field(default_factory=dict)
    samples: list[dict] = field(default_factory=list)
    error: str | None = None


def chosen_peers(workload, options):
    return [GORT] + [peer for peer in workload.peers if options.peers is None or peer.name in options.peers]


def measure(workload, options, executables):
    """Returns a list of Series. `executables` maps the programs that were built to their paths."""
    environment = merge_environments(os.environ, workload.environment, dict(options.env))
    guard_regions = "guardregions=0" not in environment.get("GODEBUG", "").split(",")

    def run(peer, procs, parameters):
        if workload.program(peer) not in executables:
            raise RunError("its program was not built")
        cpus = sorted(os.sched_getaffinity(0))
        launch = Launch(
            executables[workload.program(peer)],
            workload.case or workload.name,
            parameters,
            environment | {"GOMAXPROCS": str(procs)},
            cpus[:procs] if workload.pinned else cpus,
        )
        metrics = (workload.runner or run_process)(launch)
        if workload.rows[0].metric not in metrics:
            raise RunError(f"it printed no metric {workload.rows[0].metric}")
        return metrics

    def sample(peer, series):
        if series.samples:
            return series.parameters, run(peer, series.procs, series.parameters)
        common = {"window_ms": options.window} | workload.parameters
        candidates = [common | variant | dict(options.set) for variant in peer.variants]
        tried = [(parameters, run(peer, series.procs, parameters)) for parameters in candidates]
        return min(tried, key=lambda result: result[1][workload.rows[0].metric])

    plan = [
        (peer, Series(workload.id, procs, peer.name, guard_regions))
        for procs in workload.procs or options.procs
        for peer in chosen_peers(workload, options)
    ]
    for _ in range(min(options.repeats, workload.repeats or options.repeats)):
        for peer, series in [step for step in plan if not step[1].error]:
            try:
                series.parameters, metrics = sample(peer, series)
                series.samples.append(metrics)
            except RunError as error:
                series.samples, series.error = [], str(error)
    return [series for _, series in plan]
