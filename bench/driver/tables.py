"""Prints lines as a table: in full for a terminal, or with a row for each workload in Markdown."""

import statistics
from collections import defaultdict

from .model import FIBER, GO, GORT, TOKIO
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


def _layout(lines, columns):
    cells = [(heading, alignment, [text(line) for line in lines]) for heading, alignment, text in columns]
    padded = []
    for heading, alignment, texts in cells:
        if any(texts):
            width = max(3, *map(len, [heading, *texts]))
            padded.append([f"{text:{alignment}{width}}" for text in (heading, "-" * width, *texts)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded))


def render(lines, earlier_lines=()):
    earlier = {(line.name, line.procs): line for line in earlier_lines}
    shown = lines + geometric_means(lines)
    verdicts = [met for line in shown for _, met in line.verdicts()]
    notes = [f"A ratio above 1 is in gort's favour. Targets met: {sum(verdicts)} of {len(verdicts)}."]
    if changes := [change for line in lines if line.row.scheduler_bound and (change := _change(line, earlier))]:
        change = statistics.geometric_mean(changes) - 1
        notes.append(f"gort's scheduler-bound times against the earlier run: {change:+.1%} (geometric mean).")
    return _layout(shown, _columns(lines, earlier)) + "\n\n" + "\n".join(notes) + "\n"


def _markdown_row(name, group):
    """`group` has a line for each count of Ps."""

    def joined(text):
        return " / ".join(filter(None, map(text, group)))

    def ratios(peer):
        return joined(lambda line: quantity(line.ratios[peer.name], "x") if peer.name in line.ratios else "")

    main = (GO.name, FIBER.name, TOKIO.name)
    others = [f"{peer.title} {ratios(peer)}" for peer in group[0].peers if peer.name not in main and ratios(peer)]
    figures = [joined(lambda line, peer=peer: _figure(line, peer)) for peer in (GORT, GO)]
    return [name, joined(lambda line: str(line.procs)), *figures, *map(ratios, (GO, FIBER, TOKIO)), "; ".join(others)]


def render_markdown(lines):
    groups = defaultdict(list)
    for line in lines + geometric_means(lines):
        groups[line.name].append(line)
    headings = ["Workload", "Ps", GORT.title, GO.title, "Ratio to Go", FIBER.title, TOKIO.title, "Other"]
    rows = [headings, ["---"] * len(headings), *(_markdown_row(*each) for each in groups.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
