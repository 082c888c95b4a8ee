"""Prints lines as a table, for a terminal or in Markdown."""

import statistics

from .model import GORT
from .results import geometric_means, peers_in

NANOSECONDS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def three_digits(value):
    decimals = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f}"


def quantity(value, unit, digits=three_digits):
    if unit in NANOSECONDS:
        value *= NANOSECONDS[unit]
        unit = next((name for name, size in reversed(NANOSECONDS.items()) if value >= size), "ns")
        value /= NANOSECONDS[unit]
    if unit == "threads":
        return f"{value:.0f} threads"
    return digits(value) + (unit if unit in ("x", "%") else f" {unit}")


def _verdict(target, met, unit):
    bound, sign = (target.at_least, "≥") if target.at_most is None else (target.at_most, "≤")
    wanted = f"{bound:.3g}x {target.peer.title}" if target.peer else quantity(bound, unit, "{:,g}".format)
    return f"{sign} {wanted}: {'met' if met else 'MISSED'}"


def _figure(line, peer):
    if peer.name in line.failed:
        return "FAILED"
    return quantity(line.values[peer.name], line.row.unit) if peer.name in line.values else ""


def _change(line, earlier):
    """gort's figure over its earlier one, where both exist."""
    before = earlier.get((line.name, line.procs))
    now, then = line.values.get(GORT.name, 0), before.values.get(GORT.name, 0) if before else 0
    return now / then if now > 0 and then > 0 else None


def _columns(lines, earlier):
    """(heading, alignment, a function from a line to its text) for each column."""
    columns = [
        ("Workload", "<", lambda line: line.name),
        ("Ps", ">", lambda line: str(line.procs)),
        (GORT.title, ">", lambda line: _figure(line, GORT)),
        ("Spread", ">", lambda line: "" if line.spread is None else f"{line.spread:.0%}"),
        ("Change", ">", lambda line: f"{change - 1:+.1%}" if (change := _change(line, earlier)) else ""),
    ]
    for peer in peers_in(lines):
        columns += [
            (peer.title, ">", lambda line, peer=peer: _figure(line, peer)),
            ("Ratio", ">", lambda line, key=peer.name: quantity(line.ratios[key], "x") if key in line.ratios else ""),
        ]
    columns.append(("Targets", "<", lambda line: "; ".join(_verdict(*each, line.row.unit) for each in line.verdicts())))
    return columns


def _layout(lines, columns, markdown):
    cells = [(heading, alignment, [text(line) for line in lines]) for heading, alignment, text in columns]
    padded = []
    for heading, alignment, texts in cells:
        if any(texts):
            width = max(3, *map(len, [heading, *texts]))
            rule = "-" * (width - 1) + (":" if markdown and alignment == ">" else "-")
            padded.append([f"{text:{alignment}{width}}" for text in (heading, rule, *texts)])
    return "\n".join(f"| {' | '.join(row)} |" if markdown else "  ".join(row).rstrip() for row in zip(*padded))


def render(lines, earlier_lines=(), markdown=False):
    earlier = {(line.name, line.procs): line for line in earlier_lines}
    shown = lines + geometric_means(lines)
    verdicts = [met for line in shown for _, met in line.verdicts()]
    notes = [f"A ratio above 1 is in gort's favour. Targets met: {sum(verdicts)} of {len(verdicts)}."]
    if changes := [change for line in lines if line.row.scheduler_bound and (change := _change(line, earlier))]:
        change = statistics.geometric_mean(changes) - 1
        notes.append(f"gort's scheduler-bound times against the earlier run: {change:+.1%} (geometric mean).")
    return _layout(shown, _columns(lines, earlier), markdown) + "\n\n" + "\n".join(notes) + "\n"
