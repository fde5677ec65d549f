"""The Markdown leaderboard: a function of the records in a folder."""

import re
from collections.abc import Iterable
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from textwrap import shorten

from robench.config.base import assignments
from robench.config.record import Record
from robench.errors import CheckFailed, InputError
from robench.files import check_output, read_text, remove, write_text
from robench.hashing import digest
from robench.reporting import grids, plots, svg
from robench.reporting.columns import sections
from robench.reporting.commands import commands
from robench.reporting.findings import findings
from robench.reporting.formats import Grid, code_block, escape, markdown_table, printable, terminal_table
from robench.reporting.models import model_tables
from robench.reporting.standings import Standings, tables

MARK = "<!-- Written by `robench leaderboard` from the records. Edits here are overwritten. -->"
FOREWORD = "foreword.md"
PREAMBLE = """## How to read the tables

- **Robust accuracy** is the share of attacked rows that a model gets right and keeps right under a fresh attack.
  An attack's edits can change the meaning, so it understates robustness. Read it beside accuracy.
- **Judged valid** is the share of flips whose edit keeps the label in an independent model's view, which can be wrong.
  The **perplexity ratio** is 1 for an edit as fluent as its original, and higher for a worse one.
- A method's **control** is trained on the same rows, without edits or a loss of its own, for the same steps.
- Rates are in percent, with 95% intervals. Differences are paired. An interval from one seed covers the choice of
  test rows alone, and not the luck of training.
- Methods share a **rank** unless a paired interval, corrected for the number of pairs, tells them apart. A model
  that has collapsed to one class has none, and neither has a method with one seed.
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


def detailed_tables(standings: Standings) -> dict[str, Grid]:
    columns = {"Headline figures and their differences": standings.headline, **sections(standings.example)}
    found = {heading: grids.details(standings, own) for heading, own in columns.items()}
    found |= {"Training": grids.training(standings), "Data": grids.data(standings)}
    return {heading: grid for heading, grid in found.items() if len(grid) > 1}


def _table(standings: Standings, pictures: str) -> list[str]:
    record = standings.example
    title = ", ".join([record.suite, record.preset, *assignments(record.changes)])
    blocks = [f"## {escape(shorten(title, 70, placeholder=' …'))}", escape(grids.setting(standings))]
    blocks += [f"> {escape(remark)}" for remark in grids.remarks(standings)]
    blocks += [markdown_table(grids.headline(standings, narrow=True))]
    blocks += [code_block("\n".join(commands(standings))), pictures]
    if len(ablation := grids.ablation(standings)) > 1:
        blocks += ["### Each axis, with the others held equal", markdown_table(ablation)]
    blocks += ["<details><summary>All figures, with their intervals</summary>"]
    for heading, grid in detailed_tables(standings).items():
        blocks += [f"### {escape(heading)}", EXPLANATIONS.get(heading.partition(":")[0], ""), markdown_table(grid)]
    return [*blocks, "</details>"]


def render(records: Iterable[Record], folder: Path) -> dict[str, str]:
    """The page and its plots, by their paths."""
    files, every = {}, tables(records)

    def pictures(stem: str, found: Iterable[tuple[str, str]]) -> str:
        named = {f"plots/{stem}-{number}.svg": each for number, each in enumerate(found, 1)}
        files.update({path: plot for path, (_, plot) in named.items()})
        return "\n".join(f"![{re.sub(r'[^A-Za-z0-9 ]', ' ', title)}]({path})" for path, (title, _) in named.items())

    foreword = read_text(path) if (path := folder / FOREWORD).is_file() else ""
    blocks = [MARK, "# Leaderboard", "\n".join(foreword.strip().splitlines()), *findings(every), PREAMBLE]
    for record, grid in model_tables(every):
        blocks += [f"## Accuracy of models without training: {escape(record.suite)}, {escape(record.preset)}"]
        blocks += [markdown_table(grid), "Each model has a table of its own below, with its command."]
    for each in every:
        blocks += _table(
            each, pictures(digest(each.example.table_id, each.example.base_model)[:8], plots.of_table(each).items())
        )
    if swept := pictures("sweep", plots.of_sweeps(every)):
        blocks += ["## Swept settings", swept]
    return {"README.md": "\n\n".join(filter(None, blocks)) + "\n", **files}


def for_terminal(standings: Standings) -> str:
    record = standings.example
    ablation = grids.ablation(standings)
    lines = [f"{record.suite}, {record.preset}. {grids.setting(standings)}", *grids.remarks(standings)]
    return "\n".join(
        [
            *map(printable, lines),
            "",
            terminal_table(grids.headline(standings)),
            *(["", terminal_table(ablation)] if ablation[1:] else []),
        ]
    )


def _is_ours(content: bytes) -> bool:
    return content.startswith(MARK.encode()) or content.splitlines()[1] == svg.MARK.encode()


def page_in(folder: Path) -> Path:
    """Where the leaderboard goes. Someone else's README is never overwritten."""
    page = folder / "README.md"
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder with --out.")
    check_output(page, _is_ours)
    return page


def _own_plots(folder: Path) -> set[str]:
    ours = (path for path in folder.glob("plots/*.svg") if re.fullmatch(r"([0-9a-f]{8}|sweep)-\d+", path.stem))
    return {f"plots/{path.name}" for path in ours if svg.MARK.encode() in path.read_bytes()}


def write(records: Iterable[Record], folder: Path) -> Path:
    page, files, own = page_in(folder), render(records, folder), _own_plots(folder)
    for name in files:
        check_output(folder / name, _is_ours)
    for name, text in files.items():
        write_text(folder / name, text)
    for name in own - set(files):
        remove(folder / name)
    return page


def check(records: Iterable[Record], folder: Path) -> Path:
    for name, text in render(records, folder).items():
        path = folder / name
        written = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        lines = unified_diff(written.splitlines(), text.splitlines(), str(path), "the records", n=0, lineterm="")
        if differences := list(islice(lines, 12)):
            raise CheckFailed(f"{path} differs from its records. Run `robench leaderboard`.\n" + "\n".join(differences))
    return folder / "README.md"
