import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import robench
from robench.errors import InputError
from robench.records.folder import read_records
from robench.records.record import Record
from robench.reporting import grids
from robench.reporting.formats import markdown_table
from robench.reporting.frame import Frame
from robench.reporting.remarks import remarks
from robench.reporting.tables import tables


def test_check_fails_on_a_changed_page_or_a_record_whose_totals_are_not_its_own(cli, suite):
    results = robench.run(suite)
    cli("leaderboard", "--check")
    page = results.leaderboard.read_text()
    results.leaderboard.write_text(page.replace("100.0", "99.9", 1))
    assert "differs from its records" in cli("leaderboard", "--check", status=1).stderr
    cli("leaderboard")
    assert results.leaderboard.read_text() == page
    record = json.loads(results.paths[0].read_text())
    record["totals"]["set:near"]["accuracy"] = 0.123
    results.paths[0].write_text(json.dumps(record))
    assert "its outcomes give" in cli("leaderboard", "--check", status=1).stderr


def test_someone_elses_readme_is_never_overwritten(suite):
    Path("README.md").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        robench.run(suite, out=".")
    assert Path("README.md").read_text() == "mine"


def test_methods_share_a_table_only_on_the_same_rows_and_settings(suite):
    robench.run(suite, baseline="untrained", settings={"attacked_rows": [10, 12]})
    robench.run(suite, baseline="clean-control", controls=False)
    assert sorted(len(each.methods) for each in tables(read_records(Path("results")))) == [1, 2]


def test_a_collapsed_model_is_unranked_and_one_seed_is_marked(suite):
    *others, method = robench.run(suite).records
    for outcomes in method.outcomes.values():
        if "predicted" in outcomes.columns:
            outcomes.columns["predicted"] = [0] * len(outcomes.ids)
    method.outcomes["attack:guided"].columns["outcome"] = [1] * 10
    assert method.outcomes["attack:guided"].totals()["after-attack-accuracy"] == 0.5
    (table,) = tables([*others, method])
    assert grids.headline(Frame(table))[-1][:3] == ["collapsed", method.name, "1 only"]


@pytest.mark.parametrize(
    ("domain", "only", "counted"),
    [
        ("in", ["far", "further"], ["far", "further"]),
        ("in", ["further", "near"], ["further"]),
        ("out", ["near", "far", "further"], ["far", "further"]),
        ("out", ["far", "near"], ["far"]),
    ],
)
def test_the_mean_out_of_domain_does_not_depend_on_which_set_is_named_first(suite, write_suite, domain, only, counted):
    near, far = json.loads(Path(suite).read_text())["tests"].values()
    suite = write_suite(tests={"near": near | {"domain": domain}, "far": far, "further": far | {"limit": 10}})
    (table,) = tables([robench.evaluate(suite=suite, only=only).record])
    mean = table.headline[0]
    assert (mean.title, mean.keys) == ("Mean out of domain", tuple(f"set:{name}" for name in counted))


def test_a_remark_on_some_seeds_is_not_said_of_all(suite):
    runs = robench.run(suite, seeds=[0, 1], controls=False).records
    runs[0].outcomes["set:far"].columns["predicted"] = [0] * 20
    for run, count in zip(runs, (3, 1), strict=True):
        attack = run.outcomes["attack:guided"]
        out_of_queries, flipped = map(attack.levels["outcome"].index, ("out-of-queries", "flipped"))
        attack.columns["outcome"] = [out_of_queries] * count + [flipped] * (10 - count)
    *_, constant, cut_short = remarks(*tables(runs))
    assert constant.endswith("answers 'negative' to nearly every row of far under 1 of 2 seeds.")
    assert "over all seeds" in cut_short and "guided did not really attack 4 of 20" in cut_short


@pytest.mark.parametrize(
    "name", ["a|b", "<img src=x>", "[x](http://e.org)", "*a* _b_ `c` ~~d~~", "a\\", "&amp;", "![x][y]"]
)
def test_users_names_stay_text(name):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown_table([["h"], [name]]))
    children = [token for token in tokens if token.type == "inline"][-1].children
    assert {child.type for child in children} == {"text"} and "".join(child.content for child in children) == name


def test_a_newer_or_broken_record_is_a_clear_error():
    for content, message in (
        ('{"format": 99}', "Upgrade robench"),
        ("{}", "not a robench record"),
        ("{", "Cannot read"),
    ):
        Path("r.json").write_text(content)
        with pytest.raises(InputError, match=message):
            Record.read(Path("r.json"))


@pytest.mark.parametrize(
    ("tamper", "status"),
    [
        (lambda record: record["totals"].update({"set:invented": {"accuracy": 1}}), 1),
        (lambda record: record["totals"]["set:near"].update({"after-attack-accuracy": 1}), 1),
        (lambda record: record["outcomes"]["set:near"]["columns"].update(predicted=[0] * 30), 1),
        (lambda record: record["outcomes"]["set:near"]["columns"].update(gold=[7] * 30), 2),
    ],
)
def test_check_refuses_other_ways_of_tampering(cli, suite, tamper, status):
    (path,) = robench.run(suite, baseline="untrained").paths
    tamper(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))
    assert path.name in cli("leaderboard", "--check", status=status).stderr
