"""The commands in the README and docs/. All must parse, and the quick ones run as written."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
import tiny

import robench
from robench.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """The robench commands of each shell block, without the program's name."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        lines = [shlex.split(line, comments=True) for line in block.splitlines()]
        yield [line[1:] for line in lines if line[:1] == ["robench"]]


@pytest.fixture
def follow(cli):
    def run(page, opening):
        (block,) = (each for each in blocks(ROOT / page) if each and shlex.join(each[0]).startswith(opening))
        for line in block:
            result = cli(*(path for word in line for path in (Path().glob(word) if "*" in word else [word])))
        return result.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for name, *arguments in (line for block in blocks(page) for line in block):
        command = main.commands[name]
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert not left_over or isinstance(command, click.Group), arguments
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_takes_a_checkpoint_to_a_scan_a_better_model_and_a_gate(follow, model, write_csv):
    shutil.copytree(model, "checkpoint")
    rows = tiny.reviews(440, seed=1)
    write_csv("train.csv", rows[:400])
    write_csv("test.csv", rows[400:])
    assert "look-alikes" in follow("README.md", "scan --model ./checkpoint")
    assert Path("scan.html").exists() and tiny.plain_logits("hardened", [("a good film",)]).shape == (1, 2)


def test_the_manual_takes_files_of_ones_own_to_an_export(follow, model, write_csv, nltk_data):
    shutil.copytree(model, "checkpoint")
    rows = tiny.reviews(40, seed=1)
    for name, part in {"train.csv": rows[:20], "test.csv": rows[20:30], "elsewhere.csv": rows[30:]}.items():
        write_csv(name, part)
    follow("docs/own-models.md", "init --model ./checkpoint --train")
    assert Path("hardened/record.json").exists() and list(Path("results/records/train/laptop").glob("luu-2023-seed0-*"))
    follow("docs/reports.md", "leaderboard")
    assert all(Path(name).stat().st_size for name in ("all.csv", "all.json", "table.tex"))
    follow("docs/store.md", "cache")


def test_two_checkpoints_are_compared(follow, model, folders, write_csv):
    shutil.copytree(folders["bert"], "old")
    shutil.copytree(model, "new")
    write_csv("test.csv", tiny.reviews(60, seed=1))
    assert "better" in follow("docs/reports.md", "evaluate --model ./old")


def test_the_published_records_are_compared(follow):
    shutil.copytree(ROOT / "leaderboard", "leaderboard")
    assert "tweeteval" in follow("docs/reports.md", "compare clean-control")


def test_the_tutorials_method_is_one(suite):
    (method,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    Path("mine.yaml").write_text(method)
    *_, control, mine = robench.run(suite, baseline="mine.yaml").records
    assert (mine.name, mine.control_id) == ("mine", control.method_id) and mine.rounds[0].edits_trained_on
