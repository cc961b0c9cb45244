"""Draws recall against speed, one panel a filter."""

import math
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .results import FilterSummary, Point, Results

# Paul Tol's muted scheme. Markers differ too, so that colour is never the only cue.
PEER_COLOURS = [
    "#332288",
    "#88CCEE",
    "#44AA99",
    "#117733",
    "#999933",
    "#DDCC77",
    "#CC6677",
    "#882255",
    "#AA4499",
]
PEER_MARKERS = "os^vDP<X>"
LANDQL_LINES = ("-", "--", ":", "-.")
LOWEST_RECALL = 0.8
MAX_COLUMNS = 3

Style = dict[str, Any]


def draw(results: Results, paths: list[Path]) -> None:
    panels = len(results.filters) + 1  # The last holds the legend.
    columns = min(panels, MAX_COLUMNS)
    rows = math.ceil(panels / columns)
    figure = Figure(figsize=(4.6 * columns, 3.8 * rows + 0.4), layout="constrained")
    figure.suptitle(f"{results.title}. Top 10, one thread; up and to the right is better")
    styles = _styles(results)
    for number, where in enumerate(results.filters, 1):
        _draw_panel(figure.add_subplot(rows, columns, number), results, where, styles)
    key = figure.add_subplot(rows, columns, panels)
    key.set_axis_off()
    key.legend(handles=[Line2D([], [], **style) for style in styles], loc="center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "landql"}):
        for path in paths:
            figure.savefig(path, dpi=130, metadata={"Date": None})


def _styles(results: Results) -> list[Style]:
    peers = cycle(zip(PEER_COLOURS, PEER_MARKERS, strict=True))
    ours = cycle(LANDQL_LINES)
    styles = []
    for system in results.systems:
        style: Style = {"label": system.build.name, "markersize": 4}
        if system.is_landql:
            style |= {"color": "black", "marker": "o", "ls": next(ours), "lw": 2.2, "zorder": 3}
        else:
            colour, marker = next(peers)
            style |= {"color": colour, "marker": marker, "lw": 1.3}
        styles.append(style)
    return styles


def _draw_panel(axes: Axes, results: Results, where: FilterSummary, styles: list[Style]) -> None:
    for system, style in zip(results.systems, styles, strict=True):
        points = _frontier(system.under(where))
        axes.plot([p.recall for p in points], [1e6 / p.mean_us for p in points], **style)
    axes.set_title(results.caption(where).replace(": ", ":\n"), fontsize=8)
    axes.set(xlabel="Recall", ylabel="Queries a second", yscale="log", xlim=(LOWEST_RECALL, 1.005))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _frontier(points: list[Point]) -> list[Point]:
    """The points that no faster point matches in recall."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: point.mean_us):
        if not kept or point.recall > kept[-1].recall:
            kept.append(point)
    return kept
