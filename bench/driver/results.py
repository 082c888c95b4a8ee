"""Turns samples into the lines of a report: medians, ratios, verdicts and geometric means.

Invariant: a ratio above 1 means that gort is the better.
"""

import json
import platform
import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .measure import Series
from .model import GORT, SCHEDULER_MEAN_TARGETS, Row


def save(path, all_series, linkage):
    processors = [line.split(":")[1].strip() for line in open("/proc/cpuinfo") if line.startswith("model name")]
    machine = {"system": platform.platform(), "processors": processors}
    document = {"machine": machine, "linkage": linkage, "series": [asdict(series) for series in all_series]}
    Path(path).write_text(json.dumps(document, indent=1) + "\n")


def load(paths):
    try:
        return [Series(**series) for path in paths for series in json.loads(Path(path).read_text())["series"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"cannot read the results of --json from {', '.join(paths)}: {error!r}") from None


@dataclass
class Line:
    name: str
    procs: int
    row: Row
    peers: tuple
    guard_regions: bool = True
    values: dict = field(default_factory=dict)  # by the peer's name, and so are the next two
    ratios: dict = field(default_factory=dict)
    failed: set = field(default_factory=set)
    spread: float | None = None  # of gort's samples: the range over the median

    @property
    def suite(self):
        return self.name.partition("/")[0]

    def verdicts(self):
        """(target, whether it is met) for each target that applies here and was measured."""
        for target in self.row.targets:
            figure = self.ratios.get(target.peer.name) if target.peer else self.values.get(GORT.name)
            applies = target.procs in (None, self.procs) and target.guard_regions in (None, self.guard_regions)
            if applies and figure is not None:
                yield target, figure >= target.at_least if target.at_most is None else figure <= target.at_most


def _samples(series, metric):
    return [sample[metric] for sample in series.samples if metric in sample] if series else []


def _line(workload, row, procs, found):
    """`found` maps (procs, the peer's name) to a Series of this workload."""
    line = Line(f"{workload.id} {row.label}".strip(), procs, row, workload.peers)
    for peer in (GORT, *workload.peers):
        series = found.get((procs, peer.name))
        if series and series.error:
            line.failed.add(peer.name)
        samples = _samples(series, row.metric)
        if row.speed_up:
            samples = [one / many for one, many in zip(_samples(found.get((1, peer.name)), row.metric), samples)]
        if not samples:
            continue
        value = line.values[peer.name] = statistics.median(samples)
        ours = line.values.get(GORT.name, 0)
        if peer is GORT:
            line.guard_regions = series.guard_regions
            line.spread = (max(samples) - min(samples)) / value if len(samples) > 1 and value > 0 else None
        elif row.compared and ours > 0 and value > 0:
            line.ratios[peer.name] = ours / value if row.more_is_better else value / ours
    return line


def lines_of(workloads, all_series):
    by_workload = defaultdict(dict)
    for series in all_series:
        by_workload[series.workload][series.procs, series.peer] = series
    lines = [
        _line(workload, row, procs, by_workload[workload.id])
        for workload in workloads
        for row in workload.rows
        for procs in sorted({procs for procs, _ in by_workload[workload.id]})
        if not (row.speed_up and procs == 1)
    ]
    return [line for line in lines if line.values or line.failed]


def geometric_means(lines):
    """Over the scheduler-bound lines: one for each suite that has some, and one for all, at each count of Ps."""
    bound = [line for line in lines if line.row.scheduler_bound and line.ratios]
    scopes = {
        suite: [line for line in bound if line.suite == suite] for suite in sorted({each.suite for each in bound})
    }
    if len(scopes) > 1:
        scopes["all"] = bound
    means = []
    for scope, members in scopes.items():
        for procs in sorted({line.procs for line in members}):
            group = [line for line in members if line.procs == procs]
            targets = SCHEDULER_MEAN_TARGETS if all(line.guard_regions for line in group) else ()
            mean = Line(f"{scope}: geometric mean of {len(group)}", procs, Row("", "", targets), peers=())
            for peer in {peer for line in group for peer in line.ratios}:
                mean.ratios[peer] = statistics.geometric_mean(
                    line.ratios[peer] for line in group if peer in line.ratios
                )
            means.append(mean)
    return means


def peers_in(lines):
    """The peers that ran, in order of first appearance."""
    return list({p.name: p for line in lines for p in line.peers if p.name in (*line.values, *line.failed)}.values())
