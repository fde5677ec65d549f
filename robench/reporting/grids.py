"""The tables of one set of standings, as plain cells."""

from collections import Counter
from statistics import median

from robench.config.base import assignments
from robench.config.record import Record
from robench.metrics.definitions import constant_class, ended_in, is_withheld
from robench.metrics.intervals import Estimate
from robench.reporting.ablation import effects, twins
from robench.reporting.columns import Column, named
from robench.reporting.formats import ABSENT, Grid, cell, number
from robench.reporting.standings import Contender, Standings


def _seeds(contender: Contender) -> str:
    return "" if contender.is_untrained else "1 only" if len(contender.runs) == 1 else str(len(contender.runs))


def headline(standings: Standings, narrow: bool = False) -> Grid:
    """In the `narrow` form, only the first figure and its gain have their intervals."""
    first, *others = standings.headline
    grid = [["Rank", "Method", "Seeds", first.title, "Against control", *(column.title for column in others)]]
    for each in standings.contenders:
        control = standings.control(each)
        gain = cell(each.minus(control, first), signed=True) if control else "not run" * bool(each.first.control_id)
        rank = "collapsed" if each.collapsed else str(standings.rank(each) or "none")
        figures = [cell(each.estimate(column)) for column in standings.headline]
        figures[1:] = [figure.partition(" ")[0] if narrow else figure for figure in figures[1:]]
        grid.append([rank, each.name, _seeds(each), figures[0], gain, *figures[1:]])
    return grid


def details(standings: Standings, columns: list[Column]) -> Grid:
    """Each method's figures, then the paired differences, then what each column could detect."""
    values = [[each.estimate(column) for column in columns] for each in standings.contenders]
    pairs = standings.comparisons()
    differences = [[each.minus(other, column) for column in columns] for each, other in pairs]

    def cells(row: list[Estimate | None], signed: bool) -> list[str]:
        return [cell(each, column.unit, signed) for each, column in zip(row, columns, strict=True)]

    def detectable(index: int) -> str:
        paired = [found.detectable for row in differences if (found := row[index])]
        unpaired = [found.detectable * 2**0.5 for row in values if (found := row[index])]
        return number(median(paired or unpaired), columns[index].unit) if paired or unpaired else ABSENT

    return [
        ["Method", *(column.title for column in columns)],
        *([each.name, *cells(row, False)] for each, row in zip(standings.contenders, values, strict=True)),
        *([f"{a.name} − {b.name}", *cells(row, True)] for (a, b), row in zip(pairs, differences, strict=True)),
        ["Smallest detectable difference", *map(detectable, range(len(columns)))],
    ]


def ablation(standings: Standings) -> Grid:
    grid = [["Axis", "Choice", "Against", "Pairs of methods", "Seeds", *(each.title for each in standings.headline)]]
    for row in zip(*(effects(standings, column) for column in standings.headline), strict=True):
        grid.append([*map(str, row[0][:5]), *(cell(each.difference, signed=True) for each in row)])
    return grid


def training(standings: Standings) -> Grid:
    first = standings.headline[0]
    grid = [["Method", "Seed", first.title, "Sampled rows", "Class mix", "Edits trained on", "Steps"]]
    for each in standings.contenders:
        for run in each.runs * (not each.is_untrained):
            mix = sum((Counter(one.class_mix) for one in run.rounds), Counter[str]())
            figure = first.read(run)
            grid.append(
                [
                    each.name,
                    str(run.seed),
                    number(figure.value) if figure else ABSENT,
                    str(mix.total() or "none"),
                    ", ".join(f"{label} {count}" for label, count in sorted(mix.items())),
                    str(sum(one.edits_trained_on for one in run.rounds)),
                    str(sum(one.steps for one in run.rounds)),
                ]
            )
    return grid


def data(standings: Standings) -> Grid:
    record = standings.example
    sources = {**record.settings["tests"], "validation": record.settings["validation"]}
    grid = [["Set", "Rows", "Unlabelled", "Truncated", "Label rule", "Credit"]]
    for name, outcomes in named(record, "set:").items():
        counts = [
            f"{count:,}" for count in (len(outcomes.ids), outcomes.about["unlabelled"], outcomes.about["truncated"])
        ]
        credit = "; ".join(filter(None, (sources[name]["citation"], sources[name]["licence"])))
        grid.append([name, *counts, sources[name]["rule"], credit])
    return grid


def _unseen_attacks(run: Record) -> str | None:
    trained, attacks = run.inputs.get("trained_on_candidates_from"), named(run, "attack:")
    if not trained or len(attacks) < 2:
        return None
    unseen = [title for title in attacks if set(trained).isdisjoint(run.inputs["generators"][title]["candidates_from"])]
    return (
        f"{run.name} was trained on candidates from {' and '.join(trained)}. "
        f"Attacks with another source, which alone count as unseen: {', '.join(unseen) or 'none'}."
    )


def _constant_answers(contender: Contender) -> list[str]:
    seeds = Counter(
        (constant, name)
        for run in contender.runs
        for name, outcomes in named(run, "set:").items()
        if (constant := constant_class(outcomes))
    )
    runs = len(contender.runs)
    return [
        f"{contender.name} answers {constant!r} to nearly every row of {name}"
        + (f" under {count} of {runs} seeds." if runs > 1 else ".")
        for (constant, name), count in seeds.items()
    ]


def _not_attacked(contender: Contender) -> list[str]:
    remarks, seeds = [], ", over all seeds" * (len(contender.runs) > 1)
    for title in named(contender.first, "attack:"):
        attacks = [run.outcomes[f"attack:{title}"] for run in contender.runs]
        rows = sum(len(outcomes.ids) for outcomes in attacks)
        counts = {
            end: sum(int(ended_in(each, end).sum()) for each in attacks) for end in ("no-candidates", "out-of-queries")
        }
        if any(counts.values()):
            causes = ", ".join(f"{end} {count}" for end, count in counts.items() if count)
            is_many = any(is_withheld("robust-accuracy", outcomes) for outcomes in attacks)
            remarks.append(
                f"{title} did not really attack {sum(counts.values())} of {rows} rows of {contender.name}{seeds} "
                f"({causes}). {'That is too many for a figure.' if is_many else 'They count as not flipped.'}"
            )
        if count := sum(outcomes.about.get("label_only", 0) for outcomes in attacks):
            remarks.append(
                f"The model gives labels only, so {title}'s candidates were tried at random on {count} rows."
            )
    return remarks


def remarks(standings: Standings) -> list[str]:
    """What a reader must know before trusting the table."""
    record = standings.example
    runs = [run for each in standings.contenders for run in each.runs]
    found = [record.settings["notice"]] * bool(record.settings["notice"])
    found += ["Measured on validation rows only."] * record.validation_only
    found += [f"Missing: {name}. {where}" for name, where in record.missing.items()]
    found += [str(standings.backdoor)] if standings.backdoor else []
    found += twins(standings)
    found += filter(None, map(_unseen_attacks, runs))
    users: dict[str, dict[str, None]] = {}
    for run in runs:
        for title, substitutes in run.substitutes.items():
            for substitute in substitutes:
                users.setdefault(substitute, {})[title] = None
    found += [f"Substitute in {', '.join(titles)}: {substitute}." for substitute, titles in users.items()]
    found += [remark for each in standings.contenders for remark in _constant_answers(each)]
    found += [remark for each in standings.contenders for remark in _not_attacked(each)]
    if len({run.components["code"] for run in runs}) > 1:
        found.append("These records come from different versions of robench's code.")
    return list(dict.fromkeys(found))


def judge_title(judge: dict[str, str]) -> str:
    return judge["name"] + f" ({judge['model']})" * bool(judge["model"])


def setting(standings: Standings) -> str:
    record = standings.example
    parts = [f"Base model: {record.base_model['name']}."]
    if attacks := named(record, "attack:"):
        size = len(next(iter(attacks.values())).ids)
        parts.append(f"Attack: {', '.join(attacks)}, on {size} rows of {next(iter(named(record, 'set:')))}.")
        judge = next(iter(attacks.values())).about.get("judge")
        parts.append(f"Flips are model-judged by {judge_title(judge)}." if judge else "Flips are not judged.")
    if changes := assignments(record.changes_besides_model):
        parts.append(f"Changed: {', '.join(changes)}.")
    parts.append(f"Run on {record.environment['device']} in {record.environment['precision']}.")
    return " ".join(parts)
