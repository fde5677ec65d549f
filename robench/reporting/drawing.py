"""A plot as SVG, by matplotlib, in colours that follow the reader's light or dark scheme."""

import io
import re
import warnings
from itertools import groupby
from textwrap import fill

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robench.reporting.formats import cell, printable
from robench.reporting.plots import Plot
from robench.stats.intervals import Estimate

INK, FAINT, PAPER, UP, DOWN, EVEN = "#1f2328", "#d0d7de", "#fffffe", "#0969da", "#bc4c00", "#59636e"
_SCHEMES = {INK: "#e6edf3", FAINT: "#3d444d", PAPER: "#0d1117", UP: "#58a6ff", DOWN: "#f0883e", EVEN: "#9198a1"}
"""The dark colour for each light one."""
WIDTH, LINE = 4.6, 0.19
"""In inches."""
_SETTINGS = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), FAINT),
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), PAPER),
    **{"svg.fonttype": "none", "svg.hashsalt": "robench", "text.parse_math": False, "font.size": 8.5},
    **{"axes.grid": True, "axes.axisbelow": True, "ytick.left": False, "ytick.major.size": 0},
}


def _wrapped(text: str, width: int) -> str:
    return fill(printable(text), width, max_lines=4)


def _reach(estimate: Estimate) -> list[list[float]]:
    return [[100 * max(estimate.value - estimate.low, 0)], [100 * max(estimate.high - estimate.value, 0)]]


def _colour(gain: Estimate) -> str:
    """Those that exclude zero are in colour."""
    return UP if gain.low > 0 else DOWN if gain.high < 0 else EVEN


def _forest(axes: Axes, plot: Plot) -> float:
    row, rows, labels, figures = 0.0, [], [], []
    for group, points in groupby(plot.points, lambda point: point.group):
        heading = _wrapped(group, 66)
        row += heading.count("\n") + 1.4
        place = matplotlib.transforms.blended_transform_factory(axes.figure.transFigure, axes.transData)
        axes.text(0.02, row, heading, transform=place, va="bottom", backgroundcolor=PAPER, in_layout=False, zorder=1.8)
        row -= 0.3
        for label, gain, *_ in points:
            labels.append(_wrapped(label, 22))
            height = labels[-1].count("\n") * 0.8 + 1
            rows.append(row + (height + 1) / 2)
            row += height
            figures.append(cell(gain, signed=True))
            axes.errorbar(100 * gain.value, rows[-1], xerr=_reach(gain), fmt="o", markersize=4, color=_colour(gain))
    axes.axvline(0, color=INK, linewidth=0.8, zorder=1.6)
    axes.set(yticks=rows, yticklabels=labels, ylim=(row + 0.7, 0), frame_on=False)
    axes.secondary_yaxis("right", frame_on=False).set_ticks(rows, figures)
    axes.yaxis.grid(False)
    return LINE * row + 0.5


def _scatter(axes: Axes, plot: Plot) -> float:
    places: dict[tuple[float, float], list[str]] = {}
    for number, (_, up, across, _) in enumerate(plot.points, 1):
        assert across
        spot = 100 * across.value, 100 * up.value
        axes.errorbar(*spot, _reach(up), _reach(across), fmt="o", markersize=4, color=UP, elinewidth=0.5)
        near = (known for known in places if abs(known[0] - spot[0]) < 0.1 and abs(known[1] - spot[1]) < 0.5)
        places.setdefault(next(near, spot), []).append(str(number))  # points on top of each other share a label
    for spot, numbers in places.items():
        axes.annotate(", ".join(numbers), spot, (3, 3), textcoords="offset points")
    key = "\n".join(_wrapped(f"{number}: {point.label}", 68) for number, point in enumerate(plot.points, 1))
    axes.figure.supxlabel(key, x=0.02, ha="left", size=8.5)
    return 2.6 + 0.15 * (key.count("\n") + 1)


def _sweep(axes: Axes, plot: Plot) -> float:
    """The setting's values stand at equal steps, since they are often powers."""
    axes.plot([100 * point.estimate.value for point in plot.points], color=FAINT)
    for step, (_, gain, *_) in enumerate(plot.points):
        axes.errorbar(step, 100 * gain.value, _reach(gain), fmt="o", markersize=4, color=_colour(gain))
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xticks(range(len(plot.points)), [_wrapped(point.label, 14) for point in plot.points])
    return 2.6


def draw(plot: Plot) -> str:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # of glyphs that its own font lacks: the reader's fonts draw them
        figure, title = Figure(layout="constrained"), _wrapped(plot.title, 56)
        axes = figure.add_subplot(xlabel=printable(plot.axis))
        height = {"forest": _forest, "scatter": _scatter, "sweep": _sweep}[plot.kind](axes, plot)
        figure.suptitle(title, x=0.02, ha="left", size=9, weight="bold")
        figure.set_size_inches(WIDTH, height + LINE * (title.count("\n") + 1))
        figure.savefig(
            drawn := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    opening, _, body = drawn.getvalue()[drawn.getvalue().index("<svg") :].partition(">")
    for number, colour in enumerate(_SCHEMES):
        body = re.sub(f"(fill|stroke): {colour}", rf"\1: var(--c{number})", body)
    light, dark = (
        ";".join(f"--c{n}:{colour}" for n, colour in enumerate(scheme)) for scheme in (_SCHEMES, _SCHEMES.values())
    )
    style = f"<style>.robench{{{light}}}@media(prefers-color-scheme:dark){{.robench{{{dark}}}}}</style>"
    return plot.sealed(f'{opening} class="robench" role="img">\n{style}{body}'.replace(PAPER, "#fff"))
