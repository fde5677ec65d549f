import re
from pathlib import Path

import pytest
import tiny

import robench
from robench.records.folder import read_records
from robench.reporting.findings import findings
from robench.reporting.formats import cell
from robench.reporting.frame import Frame
from robench.reporting.grids import ablation, headline
from robench.reporting.model_card import verdict
from robench.reporting.tables import tables
from robench.stats.intervals import Estimate

ROWS = 40


@pytest.fixture
def records(write_suite, write_csv):
    near = {"file": write_csv("many.csv", tiny.reviews(400, seed=5)[-ROWS:]), "text": "text", "label": "label"}
    far = near | {"file": write_csv("other.csv", tiny.reviews(400, seed=6)[-ROWS:])}
    suite = write_suite(tests={"near": near | {"domain": "in"}, "far": far}, attacked_rows=ROWS)
    return robench.run(suite, sampler=["entropy", "random"], seeds=[0, 1], settings={"judge": "none"}).records


def survive(record, rows):
    """Make the model right on every attacked row, and robust on the first `rows`."""
    attack = record.outcomes["attack:guided"]
    flipped = attack.levels["outcome"].index("flipped")
    attack.columns["predicted"] = list(attack.columns["gold"])
    attack.columns["outcome"] = [int(not flipped) if row < rows else flipped for row in range(ROWS)]


def said(records, measure):
    """The answers on this measure: against the controls, then against a random draw."""
    return re.findall(rf"^  - {measure}: (.*)", "\n".join(findings(tables(records))).replace("*", ""), re.MULTILINE)


def test_a_sampler_can_gain_out_of_domain_alone(records):
    for record in records:
        survive(record, 15)
        far = record.outcomes["set:far"]
        is_behind = record.seed is not None and record.method.sampler.name == "random"
        far.columns["predicted"] = [gold ^ (is_behind and row % 2) for row, gold in enumerate(far.columns["gold"])]
    assert said(records, "In after-attack accuracy")[-1].startswith("cannot tell")
    over_controls, _, over_random = said(records, "Out of domain")
    assert over_controls.startswith("cannot tell") and over_random.startswith("better, by +50.0")
    header, row = ablation(*tables(records))
    cells = dict(zip(header, row, strict=True))
    assert cells["After-attack accuracy"].startswith("+0.0") and cells["Mean out of domain"].startswith("+50.0")


def test_a_verdict_needs_an_interval_that_is_corrected_for_the_comparisons(records):
    def answers(gained):
        for record in records:
            is_ahead = record.control_id and record.method.sampler.name == "entropy"
            survive(record, 15 + gained * bool(is_ahead))
        return said(records, "In after-attack accuracy") + said(records, "In flips under a fresh attack")

    # The least gain that passes as the one comparison of samplers does not pass as one of the two with controls.
    least = next(gained for gained in range(12) if "better" in answers(gained)[2])
    training, _, sampler, _ = answers(least)
    assert 3 < least < 8 and training.startswith("cannot tell in 2 of 2")
    assert sampler.startswith(f"better, by +{100 * least / ROWS:.1f} [+")
    for gained, word, size in ((12, "better", "+30.0"), (-12, "worse", "-30.0")):
        for answer in answers(gained):
            assert re.match(rf"{word}.*, by \{size} \[.*\] points, for entropy.* on tiny ", answer)


def test_a_bound_that_rounds_to_zero_still_shows_on_which_side_it_lies():
    assert cell(Estimate(0.008, -0.0002, 0.016), signed=True) == "+0.8 [-0.0, +1.6]"
    assert cell(Estimate(0.008, 0.0002, 0.016), signed=True) == "+0.8 [+0.0, +1.6]"
    assert cell(Estimate(0.3 - 0.1 - 0.2, -0.01, 0.01), signed=True) == "+0.0 [-1.0, +1.0]"


def test_one_seed_earns_no_rank_and_no_verdict(records):
    for record in records:
        survive(record, 35 if record.control_id else 5)
    assert said(records, "In after-attack accuracy")[0].startswith("better")
    assert [row[0] for row in headline(Frame(*tables(records)))[1:]] == ["1", "1", "3", "3", "3"]
    alone = [record for record in records if not record.seed]
    assert not findings(tables(alone)) and {row[0] for row in headline(Frame(*tables(alone)))[1:]} == {"none"}


def test_the_advice_names_a_method_only_if_it_beats_its_control(records):
    for gained, advice in ((2, "no method can be shown to beat its control."), (20, "entropy + guided + augment")):
        for record in records:
            survive(record, 15 + gained * bool(record.control_id and record.method.sampler.name == "entropy"))
        (answer,) = said(records, "On tiny.*?")
        assert answer.startswith(advice) and ("+50.0 [+" in answer) == (gained == 20)


def test_a_method_that_only_wins_back_what_training_lost_is_not_advised(records):
    for record in records:
        survive(record, 30 if record.is_untrained or record.control_id else 5)
        if not record.is_untrained:
            near = record.outcomes["set:near"]
            near.columns["predicted"] = [gold ^ (row % 2) for row, gold in enumerate(near.columns["gold"])]
    assert said(records, "In after-attack accuracy")[0].startswith("better in 2 of 2")
    assert said(records, "On tiny.*?")[0].startswith("no method can be shown to beat the untrained model")
    assert said(records, "In accuracy, against the untrained model")[0].startswith("worse in 2 of 2")
    method = next(record for record in records if record.control_id)
    card = verdict(*tables(each for each in records if each.seed in (None, method.seed)), method)
    assert card.startswith("This model beat its control, but not the model before it (+0.0 [")


def test_the_same_models_in_two_tables_count_once(records):
    again = [record.model_copy(update={"preset": "ablations", "table_id": "other"}, deep=True) for record in records]
    for record in records:
        survive(record, 35 if record.control_id else 5)
    for record in again:
        survive(record, 34 if record.control_id else 5)
    assert said(records + again, "In after-attack accuracy")[0].startswith("better in 2 of 2 comparisons, by +75.0")


def test_smoke_and_validation_runs_support_no_finding(records):
    assert findings(tables(records))
    for change in ({"preset": "smoke"}, {"validation_only": True}):
        assert not findings(tables(each.model_copy(update=change) for each in records))


def test_models_share_a_table_on_the_same_rows_alone_and_the_foreword_is_kept(cli, model, folders, reviews):
    options = {"text": "text", "label": "label"}
    robench.evaluate(folders["bert"], reviews, **options)
    robench.evaluate(folders["roberta"], reviews, limit=20, **options)
    cli("leaderboard")
    assert "without training" not in Path("results/README.md").read_text()
    robench.evaluate(model, reviews, **options)
    Path("results/foreword.md").write_text("Première *ligne*\r\n", encoding="utf-8-sig")
    cli("leaderboard", "--check", status=1)
    cli("leaderboard")
    page = Path("results/README.md").read_text(encoding="utf-8")
    assert "\n\nPremière *ligne*\n\n" in page
    rows = [line.split(" | ") for line in page.split("without training")[1].split("\n\n")[1].splitlines()[2:]]
    accuracy = {each.base_model.name: each.totals for each in read_records(Path("results"))}
    assert [(name, figure.split()[0]) for _, name, figure in rows] == [
        (name, f"{100 * next(iter(accuracy[name].values()))['accuracy']:.1f}")
        for name in (Path(model).name, Path(folders["bert"]).name)
    ]
