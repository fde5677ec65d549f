"""The leaderboard's pages: one for each suite and, where there are several, an overview."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from textwrap import shorten

from robench.config.base import assignments
from robench.hashing import digest
from robench.records.folder import slug
from robench.reporting import grids, plots
from robench.reporting.checkpoints import tables_of_models
from robench.reporting.findings import findings
from robench.reporting.formats import code_block, escape, markdown_table
from robench.reporting.frame import Frame
from robench.reporting.plots import Plot
from robench.reporting.remarks import DEFENDED, cautions, commands, remarks, setting
from robench.reporting.tables import ResultTable, leading

MARK = "<!-- Written by `robench leaderboard` from the records. Edits here are overwritten. -->"
PAGES = "pages"
_ROBUST_ACCURACY = """\
**Robust accuracy** is the share of rows that a model gets right, and keeps right under the worst combination found
of up to three edits that keep the label, such as typos."""
_CONTROL = "A method's **control** is trained on the same rows, without edits or a loss of its own, for the same steps."
_MINUTES = "**Minutes** are those that it took to make the model, on its own machine and threads."
KEY = f"""{_ROBUST_ACCURACY} {_CONTROL}
A **rank** is one more than the number of methods that are shown to be better. It counts the controls, which are on each
suite's page. {DEFENDED} marks a defence in front of the model. {_MINUTES}"""
PREAMBLE = f"""## How to read the tables

- {_ROBUST_ACCURACY} No method trains on the **unseen families** of edits.
- **After-attack accuracy** is the same under an attack whose edits can change the label, so it understates robustness.
- **Judged valid** is the share of flips whose edit keeps the label in an independent model's view, which can be wrong.
  The **perplexity ratio** is 1 for an edit as fluent as its original, and higher for a worse one.
- {_CONTROL}
- Rates are in percent, with 95% intervals. Differences are paired. An interval from one seed covers the choice of
  test rows alone, and not the luck of training.
- A **rank** is one more than the number of methods that are better beyond their paired interval, corrected for the
  number of pairs. So a method whose seeds vary widely can rank above one with a higher figure. A model that has
  collapsed to one class has none, and neither has a method with one seed.
- {_MINUTES}
- The **smallest detectable difference** is the true difference that a column would show four times in five."""


class Pages:
    def __init__(self, tables: Sequence[ResultTable], foreword: str) -> None:
        self.files: dict[str, str | Plot] = {}
        """By their paths."""
        by_suite = defaultdict(list)
        for table in tables:
            by_suite[slug(table.example.suite).casefold()].append(Frame(table))
        if len(by_suite) == 1:
            (frames,) = by_suite.values()
            self._add("README.md", ["# Leaderboard", foreword, *self._suite(frames, root="")])
            return
        leads, sections = [], []
        for name, frames in by_suite.items():
            heading = f"# {escape(frames[0].table.example.suite)}"
            self._add(f"{PAGES}/{name}.md", [heading, "[All suites](../README.md)", *self._suite(frames, root="../")])
            lead = leading([frame.table for frame in frames])
            leads.append(lead)
            sections.append(self._overview(name, next(one for one in frames if one.table is lead), frames))
        by_interest = sorted(zip(leads, sections, strict=True), key=lambda pair: _interest(pair[0]))
        blocks = [block for _, section in by_interest for block in section]
        answers = findings(tables, [lead for lead, _ in by_interest])
        self._add("README.md", ["# Leaderboard", foreword, *answers, KEY, *blocks])

    def _add(self, path: str, blocks: Iterable[str]) -> None:
        self.files[path] = "\n\n".join(filter(None, [MARK, *blocks])) + "\n"

    def _picture(self, stem: str, plot: Plot, root: str) -> str:
        self.files[path := f"plots/{stem}.svg"] = plot
        return f"![{re.sub(r'[^A-Za-z0-9 ]', ' ', plot.name)}]({root}{path})"

    def _pictures(self, stem: str, drawn: Iterable[Plot], root: str) -> str:
        return "\n".join(self._picture(f"{stem}-{number}", plot, root) for number, plot in enumerate(drawn, 1))

    def _overview(self, name: str, frame: Frame, frames: Sequence[Frame]) -> list[str]:
        table, models = frame.table, tables_of_models([one.table for one in frames])
        blocks = [f"## [{_title(table)}]({PAGES}/{name}.md)"]
        if not models or table.methods != [table.untrained]:
            blocks.append(escape(" ".join([setting(table, in_full=False), *cautions(table)])))
            blocks.append(markdown_table(grids.overview(frame)))
        if plot := plots.overview(frame):
            blocks.append(self._picture(f"{name}-overview", plot, ""))
        if models:
            blocks += ["Models as they came, on the same rows:", markdown_table(grids.models(Frame(models[0])))]
        return blocks

    def _suite(self, frames: Sequence[Frame], root: str) -> list[str]:
        tables = [frame.table for frame in frames]
        blocks, lead = [*findings(tables), PREAMBLE], leading(tables)
        first, *others = sorted(frames, key=lambda frame: frame.table is not lead)
        blocks += self._table(first, root)
        for models in map(Frame, tables_of_models(tables)):
            record = models.table.example
            blocks += [f"## Models without training: {escape(record.suite)}, {escape(record.preset)}"]
            blocks += [markdown_table(grids.models(models)), markdown_table(grids.by_set(models))]
            blocks += ["Each model has a table of its own on this page, with its command."]
        blocks += [block for frame in others for block in self._table(frame, root)]
        if swept := self._pictures(digest("sweep", lead.example.suite)[:8], plots.of_sweeps(frames), root):
            blocks += ["## Swept settings", swept]
        return blocks

    def _table(self, frame: Frame, root: str) -> list[str]:
        table, record = frame.table, frame.table.example
        stem = digest(record.suite, record.preset, record.table_id, record.base_model)[:8]
        blocks = [f"## {_title(table)}", escape(setting(table)), *(f"> {escape(line)}" for line in remarks(table))]
        blocks += [markdown_table(grids.headline(frame, narrow=True))]
        if len((beside := grids.beside_headline(table))[0]) > 1:
            blocks += [markdown_table(beside)]
        blocks += [code_block("\n".join(commands(table))) if commands(table) else ""]
        blocks += [self._pictures(stem, plots.of_table(frame), root)]
        if len(ablation := grids.ablation(table)) > 1:
            blocks += ["### Each axis, with the others held equal", markdown_table(ablation)]
        blocks += ["<details><summary>All figures, with their intervals</summary>"]
        for section, grid in grids.all_details(frame):
            blocks += [f"### {escape(section.heading)}", section.explanation, markdown_table(grid)]
        return [*blocks, "</details>"]


def _title(table: ResultTable) -> str:
    record = table.example
    title = shorten(", ".join([record.suite, record.preset, *assignments(record.changes)]), 70, placeholder=" …")
    return re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", escape(title))  # it may stand in a link


def _interest(table: ResultTable) -> tuple[bool, bool, int]:
    """Tables that compare methods by robust accuracy come first."""
    return not table.methods[1:], table.headline[0].metric != "robust-accuracy", -len(table.methods)
