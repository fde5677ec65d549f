import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import robench
from robench.records.folder import read_records
from robench.reporting import grids
from robench.reporting.checkpoints import tables_of_models
from robench.reporting.remarks import cautions, setting
from robench.reporting.tables import MOST_FEATURED, leading, tables

PUBLISHED = Path(__file__).parents[2] / "leaderboard"


def links(page):
    inline = (token for block in MarkdownIt().parse(page.read_text()) for token in block.children or [])
    return [page.parent / target for token in inline if (target := token.attrs.get("href") or token.attrs.get("src"))]


def test_several_suites_get_an_overview_and_a_page_each(suite, cli):
    first = robench.run(suite, seeds=[0, 1])
    assert "<details>" in first.leaderboard.read_text() and not Path("results/pages").exists()
    other = robench.run(suite, settings={"name": "a]b [c"})
    overview, pages = first.leaderboard.read_text(), sorted(Path("results/pages").iterdir())
    assert [page.name for page in pages] == ["a-b-c.md", "tiny.md"] and set(pages) < set(links(first.leaderboard))
    assert all(target.exists() for page in (first.leaderboard, *pages) for target in links(page))
    assert "<details>" not in overview and "| clean-control" not in overview and "(1 seed)" in overview
    in_view = pages[1].read_text().split("<details>")[0]
    for title in ("After-attack accuracy", "Mean out of domain", "Flip rate, guided", "Kendall tau", "Top-5 agreement"):
        assert f"| {title} |" in in_view

    cli("leaderboard", "--check")
    pages[1].write_text(pages[1].read_text().replace("| 1 |", "| 2 |", 1))
    assert "tiny.md differs" in cli("leaderboard", "--check", status=1).stderr
    Path("results/pages/copy.md").write_text(pages[0].read_text())
    for path in other.paths:
        path.unlink()
    cli("leaderboard")
    assert [page.name for page in Path("results/pages").iterdir()] == ["copy.md"]
    assert not list(Path("results/plots").glob("*-overview.svg"))


def test_an_overview_of_many_methods_keeps_the_named_ones(suite):
    untrained, control, method = robench.run(suite).records
    names = [*(f"mine (sample={size})" for size in range(MOST_FEATURED)), "theirs"]
    (table,) = tables([untrained, control, *(method.model_copy(update={"name": n, "method_id": n}) for n in names)])
    featured = [method.name for method in table.featured]
    assert len(featured) == MOST_FEATURED and {"theirs", "untrained"} < set(featured) and control.name not in featured


def test_minutes_count_what_made_the_model_and_not_its_base_or_its_tests(write_suite, model):
    base = {"start": model, "training": {"steps": 30}}
    untrained, control, method = robench.run(write_suite(model=None, base=base)).records
    assert untrained.timings["method"] == 0 < untrained.timings["train_base"]
    seconds = {kind: value for kind, value in method.timings.items() if kind != "method"}
    others = seconds["train_base"] + seconds["explain"]
    assert seconds["train"] <= method.timings["method"] <= sum(seconds.values()) - others + 0.5
    method.timings["method"] = 150.6
    (table,) = tables([untrained, control, method])
    assert sorted(row[-1] for row in grids.beside_headline(table)) == ["", "3", "Minutes", "under 1"]


def test_minutes_from_other_hardware_are_marked(suite):
    records = robench.run(suite, seeds=[0, 1]).records
    assert "‡" not in Path("results/README.md").read_text()
    records[-1].environment.device = "NVIDIA H100"
    (table,) = tables(records)
    assert [row[0] for row in grids.beside_headline(table) if row[-1].endswith("‡")] == [records[-1].name]
    assert "NVIDIA H100" in cautions(table)[-1] and "Run on NVIDIA H100 and cpu" in setting(table)
    assert f"minutes of {records[-1].name} are" in cautions(table)[-1]


def test_a_table_with_seeds_leads_one_without_and_else_the_default_settings_do(suite):
    robench.run(suite)
    robench.run(suite, seeds=[0, 1], settings={"attacked_rows": 5})
    assert leading(tables(read_records(Path("results")))).example.changes == {"attacked_rows": 5}
    robench.run(suite, seeds=1)
    assert not leading(tables(read_records(Path("results")))).example.changes


@pytest.mark.parametrize(
    ("options", "joins"),
    [
        ({}, True),
        ({"model_labels": {0: "negative", 1: "positive"}}, True),
        ({"settings": {"agreement.rows": 0}}, True),
        ({"only": "near"}, True),
        ({"limit": 15}, False),
        ({"settings": {"attack.without": "typos"}}, False),
        ({"settings": {"max_length": 8}}, False),
    ],
)
def test_a_checkpoint_joins_the_table_of_models_on_the_same_tests(write_suite, folders, options, joins):
    suite = write_suite(attacks=["standard"], attack={"family_rows": 0}, check_labels=False)
    robench.run(suite, baseline="untrained")
    robench.evaluate(folders["bert"], suite=suite, **options)
    models = tables_of_models(tables(read_records(Path("results"))))
    assert [len(table.methods) for table in models] == ([2] if joins else [])


def test_models_are_ranked_by_what_more_than_one_of_them_has(write_suite, folders):
    suite = write_suite(attacks=["standard"], attack={"family_rows": 0}, check_labels=False)
    robench.run(suite, baseline="untrained")
    robench.evaluate(folders["bert"], suite=suite, settings={"attacks": [], "agreement.rows": 0})
    (table,) = tables_of_models(tables(read_records(Path("results"))))
    assert table.headline[0].title == "Mean out of domain" and len(table.ranks) == 2


def test_models_are_ranked_by_their_paired_intervals(write_suite, folders):
    suite = write_suite(attacks=["standard"], attacked_rows=30, attack={"family_rows": 0}, check_labels=False)
    record = robench.evaluate(suite=suite).record
    records = []
    for name, robust in {"strong": 29, "as strong": 28, "weak": 5}.items():
        records.append(copy := record.model_copy(deep=True))
        copy.base_model = copy.base_model.model_copy(update={"name": name, "digest": name})
        attack = copy.outcomes["attack:standard"]
        codes = [attack.levels["outcome"].index(outcome) for outcome in ("not-flipped", "flipped")]
        attack.columns["predicted"] = list(attack.columns["gold"])
        attack.columns["outcome"] = [codes[row >= robust] for row in range(30)]
    (table,) = tables_of_models(tables(records))
    assert {model.name: rank for model, rank in table.ranks.items()} == {"strong": 1, "as strong": 1, "weak": 3}


def test_the_published_overview_is_short_and_leads_somewhere():
    overview = PUBLISHED / "README.md"
    assert len(overview.read_text().splitlines()) <= 150
    assert all(Path(re.sub("#.*", "", str(target))).exists() for target in links(overview))
