import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tiny
from markdown_it import MarkdownIt

import robench
from robench.errors import InputError
from robench.evaluation.studies import change_in
from robench.judges import Judge
from robench.records.folder import read_records
from robench.registry import judges
from robench.reporting.ablation import effects, sweeps
from robench.reporting.frame import Frame
from robench.reporting.page import pieces
from robench.reporting.remarks import commands
from robench.reporting.tables import tables
from robench.text.words import Span

MARKUP = '<img src=x onerror="document.title=1"> </p><b>&amp; {{ 7*7 }}'
QUICK = {"agreement.rows": 0}


def robust(record):
    return record.totals["attack:guided"]["after-attack-accuracy"]


def test_an_ablation_gives_each_axis_its_effect_and_names_twins(suite, capsys):
    grid = {"sampler": ["random", "margin", "entropy"], "generator": ["typos", "guided"], "controls": False}
    results = robench.run(suite, **grid, settings=QUICK | {"training.learning_rate": 0.01})
    assert "entropy and margin put rows in the same order" in capsys.readouterr().err
    figures = {(each.method.sampler.name, each.method.generator.name): robust(each) for each in results.records}
    (table,) = tables(results.records)
    found = {each[1:3]: each for each in effects(table, table.headline[0])}
    assert set(found) == {("entropy", "margin"), ("entropy", "random"), ("margin", "random"), ("guided", "typos")}
    assert len(set(figures.values())) > 1 and found["guided", "typos"].pairs == 3
    assert found["margin", "random"].difference.value == pytest.approx(
        np.mean([figures["margin", each] - figures["random", each] for each in grid["generator"]])
    )
    page = results.leaderboard.read_text()
    assert "with the others held equal" in page and "came to the same weights" in page and "they are one choice" in page


def test_a_swept_setting_gets_a_plot_and_the_commands_make_the_same_records(suite, cli):
    settings = QUICK | {"sample": [10, 4], "edit.max_share": [0.2, 0.3], "generator.share": 0.3}
    results = robench.run(suite, generator="typos", settings=settings)
    by_id = {each.run_id: each for each in results.records}
    found = sweeps([Frame(table) for table in tables(results.records)])
    assert [(each.setting, [value for value, _ in each.points]) for each in found] == [
        ("edit.max_share", [0.2, 0.3])
    ] * 2 + [("sample", [4, 10])] * 2
    for plot in (plots := sorted(Path("results/plots").glob("*.svg"))):
        assert (
            ElementTree.parse(plot).getroot().tag.endswith("svg")
            and f"(plots/{plot.name})" in results.leaderboard.read_text()
        )

    fences = [token.content for token in MarkdownIt().parse(results.leaderboard.read_text()) if token.type == "fence"]
    for line in "".join(fences).splitlines():
        cli(*shlex.split(line)[1:], "--out", "again")
    assert {each.run_id for each in read_records(Path("again"))} == set(by_id)

    plots[0].write_text(plots[0].read_text().replace("<text", "<text opacity='0'", 1))
    assert plots[0].name in cli("leaderboard", "--check", status=1).stderr
    Path("results/plots/mine.svg").write_text("<svg/>")
    for path in results.paths[1:]:
        path.unlink()
    cli("leaderboard")
    assert [path.name for path in Path("results/plots").iterdir()] == ["mine.svg"]


def test_the_command_of_an_evaluation_makes_the_same_record(model, write_csv, cli):
    shutil.copytree(model, "my model")
    write_csv("it's.csv", [(text, label[0], "x") for text, label in tiny.reviews(20)], ("the text", "label", "shop"))
    names = {"n": "negative", "p": "positive"}
    record = robench.evaluate(
        "my model", "it's.csv", text="the text", label="label", label_map=names, slices="shop", limit=10
    ).record
    (line,) = commands(*tables([record]))
    cli(*shlex.split(line)[1:], "--out", "again")
    assert read_records(Path("again"))[0].outcomes == record.outcomes


@pytest.mark.parametrize("only", [["near"], ["near", "far"]])
def test_the_command_of_an_evaluation_on_named_sets_measures_no_more(suite, cli, only):
    record = robench.evaluate(suite=suite, only=only).record
    (line,) = commands(*tables([record]))
    cli(*shlex.split(line)[1:], "--out", "again")
    (again,) = read_records(Path("again"))
    assert again.run_id == record.run_id and again.totals == record.totals


def test_exports_hold_the_same_figures_and_names_stay_text(cli, write_suite):
    record = robench.run(write_suite(name="=1+1 50% a_b & \\x{"), settings=QUICK).records[-1]
    cli("leaderboard", "--export", "a.csv", "--export", "a.json", "--export", "a.tex")
    rows, objects = list(csv.DictReader(Path("a.csv").read_text().splitlines())), json.loads(Path("a.json").read_text())
    assert [float(row["value"]) for row in rows] == [each["value"] for each in objects]
    assert rows[0]["suite"] == "'" + objects[0]["suite"] == "'" + record.suite
    own = [
        each
        for each in objects
        if (each["method"], each["minus"], each["metric"]) == (record.name, None, "after-attack-accuracy")
    ]
    assert {each["value"] for each in own} == {robust(record)}
    assert r"=1+1 50\% a\_b \& \textbackslash{}x\{" in Path("a.tex").read_text()
    cli("leaderboard", "--export", "a.csv")
    assert "would be overwritten" in cli("leaderboard", "--export", "train.csv", status=2).stderr


def test_fixed_broken_and_unchanged():
    assert change_in("a", ["a", "b"], ["a", "a"]) == "fixed" and change_in("a", ["a", "b"], ["a", "c"]) == "unchanged"
    assert change_in("a", ["a", "b"], ["b", "b"]) == change_in("a", ["a", "b"], ["b", "a"]) == "broken"


def test_pieces_keep_every_character_and_scale_the_heat():
    (found,) = pieces(
        ["A good, film"], [Span(0, 2, 6)], [(Span(0, 0, 1), 0.5), (Span(0, 2, 6), -2), (Span(0, 8, 12), 1)]
    )
    assert found == [("A", 0.25, False), (" ", 0, False), ("good", -1, True), (", ", 0, False), ("film", 0.5, False)]


def test_the_report_in_a_browser(write_suite, write_csv, cli, browser_page):
    judges.register("most")(lambda: Judge(lambda _, pairs: [number % 4 > 0 for number in range(len(pairs))]))
    suite, page, requests = write_suite(name=MARKUP, attacked_rows=30, judge="most"), browser_page, []
    rows = [
        (f"{text} {MARKUP[: 9 * (number % 3)]}" if number else f"{text} {MARKUP}", label, "ab"[number % 2])
        for number, (text, label) in enumerate(tiny.reviews(150, seed=2)[100:130])
    ]
    write_csv("near.csv", rows, ("text", "label", "shop"))
    settings = QUICK | {"tests.near.slices": "shop", "training.steps": 12, "training.learning_rate": 0.003}
    record = robench.run(suite, settings=settings).records[-1]
    cli("report", "--cases", 100)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())

    assert len(requests) == 1 and page.title() == "robench report" and not page.locator("img, script").count()
    assert (
        page.locator("li a").first.inner_text() == page.locator("#table-1").inner_text() == f"{MARKUP}, laptop"
        and page.locator("svg").count() == 4
    )
    transfer, cases = record.outcomes["transfer"], page.locator(".case")
    originals = page.locator(".case .pair:nth-of-type(1) > div:first-child .text").all_text_contents()
    assert (
        len(originals) == len(transfer.ids)
        and set(originals) <= {row[0] for row in rows}
        and any("<img" in each for each in originals)
    )
    assert page.locator(".case .edit").count() >= 4 * cases.count()
    both_right = int((transfer.right & (transfer["predicted_on_edit"] == transfer["gold"]) & transfer.valid).sum())
    assert page.get_by_text("(label unknown)").count() == 2 * (~transfer.valid).sum() > 0
    shown = {}
    for change in ("fixed", "broken", "unchanged"):
        page.get_by_label(change.capitalize()).check()
        shown[change] = page.locator(".case:visible").count()
        assert shown[change] == page.locator(f".case.{change}").count()
    assert shown["fixed"] == both_right and sum(shown.values()) == cases.count() > max(shown.values())

    page.get_by_label("All").check()
    page.set_viewport_size({"width": 360, "height": 700})
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        background, plot = (
            page.evaluate(f"getComputedStyle(document.querySelector('{each}')).{key}")
            for each, key in (("body", "backgroundColor"), ("svg #patch_1 path", "fill"))
        )
        assert background == plot
        backgrounds.add(background)
    assert len(backgrounds) == 2


def test_a_report_without_the_data_says_so_and_overwrites_no_other_page(suite, cli):
    robench.run(suite, settings=QUICK)
    Path("near.csv").unlink()
    assert re.search("No case studies for .* on tiny, laptop: ", cli("report").stderr)
    assert "None could be made" in Path("report.html").read_text()
    assert "Case studies" not in robench.report(cases=0).read_text()
    Path("index.html").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        robench.report(out="index.html")


def test_a_report_of_one_model_calls_it_by_its_name(model, reviews):
    name = robench.evaluate(model, reviews, text="text", label="label").record.base_model.name
    page = robench.report().read_text()
    assert f"{name} on reviews" in page and "untrained" not in page


def test_latex_has_each_set_and_a_swept_parameter_and_compiles(cli, write_suite):
    settings = QUICK | {"trainer.edit_weight": [0.5, 2], "defences": [["normalise"]], "generator.candidates": 5}
    results = robench.run(write_suite(name="Zoë's 评测 50%_#"), baseline="luu-2023", settings=settings)
    assert all(record.name.startswith("luu-2023 (") for record in results.records if record.control_id)
    cli("leaderboard", "--export", "table.tex")
    latex = Path("table.tex").read_text()
    assert re.search(r"Method +& +near +& +far", latex) and latex.count(r"\label{tab:") == 3
    assert re.search(r"trainer +& augment \(edit\\_weight=0.5\) +& augment \(edit\\_weight=2.0\)", latex)
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], check=True)
