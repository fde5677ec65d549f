"""Three kinds of plot as SVG. The same figures always give the same bytes, in light and dark alike."""

import math
import textwrap
from collections.abc import Sequence
from html import escape

from robench.metrics.intervals import Estimate
from robench.reporting.formats import cell, printable

MARK = "<!-- Written by robench. -->"
WIDTH, LINE, MARGIN = 420, 16, 14
_STYLE = (
    ".rb{--ink:#1f2328;--faint:#d0d7de;--paper:#fff;--up:#0969da;--down:#bc4c00;--even:#59636e;font:12px sans-serif}"
    "@media(prefers-color-scheme:dark){.rb{--ink:#e6edf3;--faint:#3d444d;--paper:#0d1117;--up:#58a6ff;--down:#f0883e;--even:#9198a1}}"
    ".rb text{fill:var(--ink)}.rb rect{fill:var(--paper)}.rb .grid{stroke:var(--faint)}.rb .zero{stroke:var(--ink)}"
    ".rb .bar{stroke:var(--up);opacity:.4}"
    + "".join(
        f".rb .{name}{{stroke:var(--{name});fill:var(--{name});stroke-width:2}}" for name in ("up", "down", "even")
    )
)


class _Scale:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = min(values), max(max(values), min(values) + 0.01)
        rough = (high - low) / 5
        step = next(size for each in (1, 2, 5, 10) if (size := each * 10 ** math.floor(math.log10(rough))) >= rough)
        self.ticks = [step * n for n in range(math.floor(round(low / step, 6)), math.ceil(round(high / step, 6)) + 1)]
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        return self._start + (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * (self._end - self._start)


class _Drawing:
    def __init__(self, title: str) -> None:
        self.title, self.parts, self.y = title, list[str](), 4.0
        self.paragraph(title, 56, weight="bold")

    def text(self, x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> None:
        style = f' text-anchor="{anchor}"' * (anchor != "start") + f' font-weight="{weight}"' * (weight != "normal")
        self.parts.append(f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(printable(text))}</text>')

    def paragraph(self, text: str, characters: int = 62, weight: str = "normal") -> None:
        for line in textwrap.wrap(printable(text), characters) or [""]:
            self.y += LINE
            self.text(MARGIN, self.y, line, weight=weight)

    def line(self, kind: str, x1: float, y1: float, x2: float, y2: float) -> None:
        self.parts.append(f'<path class="{kind}" d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"/>')

    def dot(self, kind: str, x: float, y: float) -> None:
        self.parts.append(f'<circle class="{kind}" cx="{x:.1f}" cy="{y:.1f}" r="3"/>')

    def rates_upwards(self, values: Sequence[float], left: float) -> _Scale:
        scale = _Scale(values, self.y + 190, self.y + 16)
        for tick in scale.ticks:
            self.line("zero" if not tick else "grid", left, scale(tick), WIDTH - MARGIN, scale(tick))
            self.text(left - 6, scale(tick) + 4, _percent(tick), "end")
        self.y += 190 + LINE
        return scale

    def __str__(self) -> str:
        size, box = f'width="{WIDTH}" height="{self.y + 10:.0f}"', f"0 0 {WIDTH} {self.y + 10:.0f}"
        head = f'<svg xmlns="http://www.w3.org/2000/svg" class="rb" role="img" {size} viewBox="{box}">'
        title = f"<title>{escape(printable(self.title))}</title><style>{_STYLE}</style><rect {size}/>"
        return "\n".join([head, MARK, title, *self.parts, "</svg>\n"])


def _percent(value: float) -> str:
    return f"{round(value * 100, 4) + 0.0:g}"


def _kind(gain: Estimate) -> str:
    return "up" if gain.low > 0 else "down" if gain.high < 0 else "even"


def forest(title: str, groups: Sequence[tuple[str, Sequence[tuple[str, Estimate]]]]) -> str:
    """Differences with their intervals. Those that exclude zero are in colour."""
    drawing = _Drawing(title)
    ends = [end for _, rows in groups for _, gain in rows for end in gain[1:]]
    scale = _Scale([0, *ends], 150, WIDTH - 130)
    for heading, rows in groups:
        drawing.y += 6
        drawing.paragraph(heading)
        for label, gain in rows:
            lines = textwrap.wrap(printable(label), 21) or [""]
            top, drawing.y = drawing.y + 4, drawing.y + 6 + 13 * len(lines)
            middle = (top + drawing.y + 4) / 2
            for tick in scale.ticks:
                drawing.line("zero" if not tick else "grid", scale(tick), top, scale(tick), drawing.y + 4)
            for number, line in enumerate(lines, 1):
                drawing.text(142, top + 13 * number, line, "end")
            drawing.line(_kind(gain), scale(gain.low), middle, scale(gain.high), middle)
            drawing.dot(_kind(gain), scale(gain.value), middle)
            drawing.text(WIDTH - 4, middle + 4, cell(gain, signed=True), "end")
    drawing.y += LINE + 2
    for tick in dict.fromkeys(
        [scale.ticks[0], scale.ticks[-1], *[0] * (min(scale(0) - 150, WIDTH - 130 - scale(0)) > 18)]
    ):
        drawing.text(scale(tick), drawing.y, _percent(tick), "middle")
    return str(drawing)


def scatter(title: str, across: str, points: Sequence[tuple[str, Estimate, Estimate]]) -> str:
    """Numbered points with an interval each way, and a key."""
    drawing = _Drawing(title)
    horizontal = _Scale([end for _, x, _ in points for end in x], 50, WIDTH - 2 * MARGIN)
    vertical = drawing.rates_upwards([end for _, _, y in points for end in y], 50)
    for tick in horizontal.ticks:
        drawing.text(horizontal(tick), drawing.y, _percent(tick), "middle")
    for _, x, y in points:
        drawing.line("bar", horizontal(x.low), vertical(y.value), horizontal(x.high), vertical(y.value))
        drawing.line("bar", horizontal(x.value), vertical(y.low), horizontal(x.value), vertical(y.high))
    places: dict[tuple[int, int], list[tuple[float, float, str]]] = {}
    for number, (_, x, y) in enumerate(points, 1):
        drawing.dot("up", horizontal(x.value), vertical(y.value))
        across_to, up_to = horizontal(x.value), vertical(y.value)
        places.setdefault((round(across_to / 8), round(up_to / 8)), []).append((across_to, up_to, str(number)))
    for near in places.values():  # points on top of each other share a label
        drawing.text(near[0][0] + 5, near[0][1] - 5, ", ".join(label for *_, label in near))
    drawing.y += LINE
    drawing.text((50 + WIDTH) / 2, drawing.y, across, "middle")
    drawing.y += 4
    for number, (name, _, _) in enumerate(points, 1):
        drawing.paragraph(f"{number}: {name}")
    return str(drawing)


def sweep(title: str, setting: str, points: Sequence[tuple[object, Estimate]]) -> str:
    """The setting's values stand at equal steps, since they are often powers."""
    drawing = _Drawing(title)
    vertical = drawing.rates_upwards([0, *(end for _, gain in points for end in gain)], 50)
    step = (WIDTH - MARGIN - 50) / len(points)
    for number, (value, gain) in enumerate(points):
        x = 50 + step * (number + 0.5)
        if number:
            drawing.line("grid", x - step, vertical(points[number - 1][1].value), x, vertical(gain.value))
        drawing.line(_kind(gain), x, vertical(gain.low), x, vertical(gain.high))
        drawing.dot(_kind(gain), x, vertical(gain.value))
        drawing.text(x, drawing.y, textwrap.wrap(str(value) or "?", max(int(step / 6), 8))[0], "middle")
    drawing.y += LINE
    drawing.text((50 + WIDTH) / 2, drawing.y, setting, "middle")
    return str(drawing)
