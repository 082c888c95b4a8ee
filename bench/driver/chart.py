"""Draws the ratios of the scheduler-bound workloads as SVG: a panel for each peer, a bar for each count of Ps.

Bars start at 1x on a logarithmic axis, so a loss points left and is as long as the equal gain. The chart paints its
own background and follows the reader's colour scheme, so it reads on any page.
"""

import math
from xml.etree import ElementTree

from .results import geometric_means, peers_in

LABELS, PANEL, GAP, TOP, BAR, MARGIN = 190, 240, 24, 100, 11, 16
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .small { font-size: 10.5px } .bold { font-weight: 600 }
.page { fill: #ffffff } .band { fill: #f3f5f7 } .grid { stroke: #d8dee4 } .parity { stroke: #59636e }
.bar0 { fill: #0a69c7 } .bar1 { fill: #e08a00 } .bar2 { fill: #1a9c78 } .bar3 { fill: #b45fa5 }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .page { fill: #0d1117 } .band { fill: #171d26 } .grid { stroke: #30363d }
.parity { stroke: #9198a1 } .bar0 { fill: #4c9ff5 } }
"""


def _add(svg, tag, style, text=None, **attributes):
    values = {key.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()}
    ElementTree.SubElement(svg, tag, {"class": style, **values}).text = text


def _panel(svg, left, peer, rows, counts, row_height):
    logs = [math.log2(line.ratios[peer.name]) for row in rows for line in row if peer.name in line.ratios]
    low, high = math.floor(min(0, *logs)), math.ceil(max(1, *logs))

    def x(log):
        return left + (PANEL - 34) * (log - low) / (high - low)

    _add(svg, "text", "bold", f"against {peer.title}", x=left, y=TOP - 28)
    for tick in range(low, high + 1):
        _add(svg, "line", "grid" if tick else "parity", x1=x(tick), x2=x(tick), y1=TOP, y2=TOP + len(rows) * row_height)
        if tick % math.ceil((high - low) / 6) == 0:
            label = f"{2**tick}x" if tick >= 0 else f"1/{2**-tick}"
            _add(svg, "text", "small", label, x=x(tick), y=TOP - 6, text_anchor="middle")
    for index, row in enumerate(rows):
        for line in (line for line in row if peer.name in line.ratios):
            ratio, slot = line.ratios[peer.name], counts.index(line.procs)
            start, end = sorted((x(0), x(math.log2(ratio))))
            y = TOP + index * row_height + 4 + slot * BAR
            _add(svg, "rect", f"bar{slot % 4}", x=start, y=y, width=end - start, height=BAR - 2)
            _add(svg, "text", "small", f"{ratio:.{2 if ratio < 1 else 1}f}", x=end + 4, y=y + BAR - 3)


def render(lines):
    lines = [line for line in lines if line.row.scheduler_bound and line.ratios]
    if not lines:
        raise SystemExit("nothing to chart: no scheduler-bound workload ran for both gort and a peer")
    one_suite = len({line.suite for line in lines}) == 1
    rows = {}
    for line in lines:
        rows.setdefault((line.name.partition("/")[2] if one_suite else line.name).replace("_", " "), []).append(line)
    means = rows["geometric mean"] = [each for each in geometric_means(lines) if one_suite or each.name[:4] == "all:"]
    peers = [peer for peer in peers_in(lines) if any(peer.name in line.ratios for line in lines)]
    counts = sorted({line.procs for line in lines})
    row_height = BAR * len(counts) + 6
    width = max(600, LABELS + len(peers) * (PANEL + GAP) - GAP + MARGIN)
    height = TOP + len(rows) * row_height + MARGIN

    size = {"viewBox": f"0 0 {width} {height}", "width": str(width), "height": str(height)}
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", **size)
    title = "How many times as fast gort is (log scale; left of 1x, it is slower)"
    ElementTree.SubElement(svg, "title").text = title
    ElementTree.SubElement(svg, "style").text = STYLE
    _add(svg, "rect", "page", width=width, height=height, rx=6)
    _add(svg, "text", "bold", title, x=MARGIN, y=24)
    for slot, procs in enumerate(counts):
        _add(svg, "rect", f"bar{slot % 4}", x=MARGIN + slot * 130, y=37, width=14, height=BAR - 2)
        _add(svg, "text", "small", f"GOMAXPROCS={procs}", x=MARGIN + slot * 130 + 19, y=45)
    for index, (label, row) in enumerate(rows.items()):
        y = TOP + index * row_height
        if index % 2 == 0:
            _add(svg, "rect", "band", x=8, y=y, width=width - 16, height=row_height)
        _add(svg, "text", "bold" if row is means else "label", label, x=MARGIN, y=y + row_height / 2 + 4)
    for index, peer in enumerate(peers):
        _panel(svg, LABELS + index * (PANEL + GAP), peer, list(rows.values()), counts, row_height)
    ElementTree.indent(svg, "")
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
