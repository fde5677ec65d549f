"""The Markdown leaderboard: a function of the records in a folder."""

import re
from collections.abc import Iterable
from difflib import unified_diff
from itertools import islice
from pathlib import Path

from robench.config.record import Record
from robench.errors import CheckFailed, InputError
from robench.files import write_text
from robench.metrics.definitions import totals
from robench.reporting import grids
from robench.reporting.columns import sections
from robench.reporting.formats import escape, markdown_table, printable, terminal_table
from robench.reporting.standings import Standings, tables

MARK = "<!-- Written by `robench leaderboard` from the records. Edits here are overwritten. -->"
PREAMBLE = """# Leaderboard

- **Robust accuracy** is the share of attacked rows that a model gets right and keeps right under a fresh attack.
  An attack's edits can change the meaning, so it understates robustness. Read it beside accuracy.
- **Judged valid** is the share of flips whose edit keeps the label in an independent model's view, which can be wrong.
  The **perplexity ratio** is 1 for an edit as fluent as its original, and higher for a worse one.
- A method's **control** is trained on the same rows, without edits or a loss of its own, for the same steps.
- Rates are in percent, with 95% intervals. Differences are paired. An interval from one seed covers the choice of
  test rows alone, and not the luck of training.
- Methods share a **rank** unless a paired interval, corrected for the number of pairs, tells them apart. A model
  that has collapsed to one class has none.
- The **smallest detectable difference** is the true difference that a column would show four times in five."""
EXPLANATIONS = {
    "Pairs made against the base model": "The base model flips on all of these by construction, and any retraining "
    "looks like a gain. Read a method against its control only. Their fluency and words changed are those of the "
    "attack on the untrained model.",
    "Agreement of attributions": "Between each original and a copy with words substituted without asking any "
    "classifier. The pairs are the same for every model.",
    "Agreement of attributions on the attack's pairs": "Between each row that the model got right and the first "
    "attack's edit of it, whether or not that flipped it. Each model has pairs of its own.",
}


def record_path(folder: Path, suite: str, preset: str, name: str, seed: int | None, run_id: str) -> Path:
    def slug(text: str) -> str:
        return re.sub(r"\W+", "-", text).strip("-")[:60] or "x"

    stem = slug(name) + f"-seed{seed}" * (seed is not None)
    return folder / "records" / slug(suite) / slug(preset) / f"{stem}-{run_id[:8]}.json"


def read_records(folder: Path) -> list[Record]:
    paths = sorted((folder / "records" if (folder / "records").is_dir() else folder).rglob("*.json"))
    if not paths:
        raise InputError(f"There are no records in {folder}. Make some with `robench run --out {folder}`.")
    return [_verified(Record.read(path), path) for path in paths]


def _verified(record: Record, path: Path) -> Record:
    for name, outcomes in record.outcomes.items():
        for metric, value in totals(outcomes).items():
            stated = record.totals.get(name, {}).get(metric, value)
            if (stated is None) != (value is None) or abs((stated or 0) - (value or 0)) > 2e-6:
                raise CheckFailed(f"{path} states {metric} = {stated} for {name}, but its outcomes give {value}.")
    return record


def _table(standings: Standings) -> list[str]:
    record = standings.example
    blocks = [f"## {escape(record.suite)}, {escape(record.preset)}", escape(grids.setting(standings))]
    blocks += [f"> {escape(remark)}" for remark in grids.remarks(standings)]
    blocks += [markdown_table(grids.headline(standings))]
    for heading, columns in {"Headline figures and their differences": standings.headline, **sections(record)}.items():
        blocks += [f"### {escape(heading)}", *filter(None, [EXPLANATIONS.get(heading.partition(":")[0])])]
        blocks += [markdown_table(grids.details(standings, columns))]
    if len(training := grids.training(standings)) > 1:
        blocks += ["### Training", markdown_table(training)]
    return [*blocks, "### Data", markdown_table(grids.data(standings))]


def render(records: Iterable[Record]) -> str:
    return "\n\n".join([MARK, PREAMBLE, *(block for each in tables(records) for block in _table(each))]) + "\n"


def for_terminal(standings: Standings) -> str:
    record = standings.example
    lines = [f"{record.suite}, {record.preset}. {grids.setting(standings)}", *grids.remarks(standings)]
    return "\n".join([*map(printable, lines), "", terminal_table(grids.headline(standings))])


def page_in(folder: Path) -> Path:
    """Where the leaderboard goes. Someone else's README is never overwritten."""
    page = folder / "README.md"
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder with --out.")
    if page.exists() and MARK.encode() not in page.read_bytes():
        raise InputError(f"{page} is not a robench leaderboard, and would be overwritten. Give another --out.")
    return page


def write(records: Iterable[Record], folder: Path) -> Path:
    write_text(page := page_in(folder), render(records))
    return page


def check(records: Iterable[Record], folder: Path) -> Path:
    page = folder / "README.md"
    written = page.read_text(encoding="utf-8") if page.exists() else ""
    lines = unified_diff(written.splitlines(), render(records).splitlines(), str(page), "the records", n=0, lineterm="")
    if differences := list(islice(lines, 12)):
        raise CheckFailed(f"{page} differs from its records. Run `robench leaderboard`.\n" + "\n".join(differences))
    return page
