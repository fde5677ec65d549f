"""Plots as data. Each SVG carries its own, so it is checked, and drawn again only when that changes."""

import json
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

from robench.evaluation.outcomes import Section
from robench.hashing import digest
from robench.reporting.ablation import sweeps
from robench.reporting.frame import Frame
from robench.reporting.tables import HEADLINE
from robench.stats.intervals import Estimate

MARK = "<!-- Written by robench. -->"


class Point(NamedTuple):
    label: str
    estimate: Estimate
    across: Estimate | None = None
    """In a scatter plot."""
    group: str = ""
    """In a forest plot."""


class Plot(NamedTuple):
    kind: Literal["forest", "scatter", "sweep"]
    name: str
    title: str
    axis: str
    points: Sequence[Point]

    @property
    def data(self) -> str:
        """An XML comment. Figures are rounded, since their last bits differ between machines."""
        rounded = json.loads(json.dumps(self), parse_float=lambda text: round(float(text), 6) + 0.0)
        return (
            "<!-- "
            + json.dumps(rounded).replace("--", r"-\u002d").replace("<", r"\u003c").replace(">", r"\u003e")
            + " -->"
        )

    def is_drawn_in(self, svg: str) -> bool:
        picture, _, seal = svg.replace("\r\n", "\n").rpartition("<!-- ")
        return self.data in picture and seal == f"{digest(picture)} -->\n"

    def sealed(self, svg: str) -> str:
        head, _, body = svg.partition("\n")
        picture = "\n".join([head, MARK, self.data, body])
        return f"{picture}<!-- {digest(picture)} -->\n"


def differences(frame: Frame, title: str, section: Section) -> Plot | None:
    """Each method against its control or, without one, against the untrained model."""
    table, points = frame.table, []
    for method in table.methods:
        if method.first.control_id and (other := table.control(method) or table.untrained):
            for column in section.columns:
                if gain := frame.estimate(section.heading, column.title, method.name, other.name):
                    points.append(Point(column.title, gain, group=f"{method.name} − {other.name}"))
    return Plot("forest", "Differences", title, "", points) if points else None


def overview(frame: Frame) -> Plot | None:
    """The gains in the first two headline figures, a line for each method."""
    table, points = frame.table, []
    for column, method in product(table.headline[:2], table.featured):
        if (control := table.control(method)) and (
            gain := frame.estimate(HEADLINE, column.title, method.name, control.name)
        ):
            points.append(Point(method.name, gain, group=column.title))
    title = f"{table.example.suite}: points over the control, with 95% intervals"
    return Plot("forest", f"Gains on {table.example.suite}", title, "", points) if points else None


def _trade_off(frame: Frame) -> Plot | None:
    table = frame.table
    if not table.example.headline_attack or len(table.methods) < 2:
        return None
    robust, clean = table.headline[:2]
    figures = ((method.name, method.estimate(robust), method.estimate(clean)) for method in table.methods)
    points = [Point(name, up, across) for name, up, across in figures if up and across]
    name = f"{robust.title} against accuracy"
    return Plot("scatter", name, f"{name}, in percent", clean.title, points) if points else None


def of_table(frame: Frame) -> list[Plot]:
    forest = differences(frame, "Differences in points, with 95% intervals", frame.table.sections[0])
    return list(filter(None, [forest, _trade_off(frame)]))


def of_sweeps(frames: Sequence[Frame]) -> list[Plot]:
    return [
        Plot(
            "sweep",
            f"Gain against {setting}",
            f"{title}. {gain}, in points",
            setting,
            [Point(str(value), estimate) for value, estimate in points],
        )
        for title, setting, gain, points in sweeps(frames)
    ]
