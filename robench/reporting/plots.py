"""The plots of a table, as SVG by title."""

from collections.abc import Sequence

from robench.reporting import svg
from robench.reporting.ablation import sweeps
from robench.reporting.columns import Column, headline_attack, main_outcomes
from robench.reporting.standings import Standings


def differences(standings: Standings, title: str, columns: Sequence[Column]) -> str | None:
    """Each method against its control or, without one, against the untrained model."""
    groups = []
    for each in standings.contenders:
        if each.first.control_id and (other := standings.control(each) or standings.untrained):
            rows = [(column.title, gain) for column in columns if (gain := each.minus(other, column))]
            groups += [(f"{each.name} − {other.name}", rows)] * bool(rows)
    return svg.forest(title, groups) if groups else None


def accuracy_and_flips(standings: Standings) -> str | None:
    attack, main = headline_attack(standings.example), main_outcomes(standings.example)
    if not attack or len(standings.contenders) < 2:
        return None
    columns = [Column("", metric, (name,)) for metric, name in (("flip-rate", attack), ("accuracy", main))]
    points = []
    for each in standings.contenders:
        flips, accuracy = map(each.estimate, columns)
        share, valid = (each.estimate(Column("", name, (attack,))) for name in ("valid-share", "valid-flip-rate"))
        if flips and accuracy:
            judged = (
                f"{share.value:.0%} judged valid, valid flip rate {valid.value:.1%}"
                if share and valid
                else "not judged"
            )
            points.append((f"{each.name} ({judged})", flips, accuracy))
    title = f"Accuracy on {main.removeprefix('set:')} against flip rate, in percent"
    return svg.scatter(title, "Flip rate under a fresh attack (lower is better)", points) if points else None


def of_table(standings: Standings) -> dict[str, str]:
    found = {
        "Differences": differences(standings, "Differences in points, with 95% intervals", standings.headline),
        "Accuracy against flip rate": accuracy_and_flips(standings),
    }
    return {title: plot for title, plot in found.items() if plot}


def of_sweeps(tables: Sequence[Standings]) -> list[tuple[str, str]]:
    return [
        (f"Gain against {each.setting}", svg.sweep(f"{each.title}. {each.gain}, in points", each.setting, each.points))
        for each in sweeps(tables)
    ]
