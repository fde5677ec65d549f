"""A table's figures as plain cells."""

from collections import Counter
from statistics import median

from robench.evaluation.agreement import Agreement
from robench.evaluation.outcomes import Column, Section
from robench.reporting.ablation import effects
from robench.reporting.formats import ABSENT, Grid, cell, number
from robench.reporting.frame import Frame
from robench.reporting.remarks import DEFENDED, ELSEWHERE
from robench.reporting.tables import HEADLINE, MethodResults, ResultTable


def shown_name(table: ResultTable, method: MethodResults) -> str:
    """A model that was only evaluated goes by its own name."""
    if table.methods == [table.untrained]:
        return method.first.base_model.name
    return f"{method.name} {DEFENDED}" if method.first.method.defences else method.name


def by_set(frame: Frame) -> Grid:
    """Accuracy, with a column for each test set."""
    table = frame.table
    names = [rows.name for rows in table.example.sets.values() if rows.name != "validation"] or ["validation"]
    rows = [
        [shown_name(table, method), *(cell(frame.estimate("Accuracy", name, method.name)) for name in names)]
        for method in table.methods
    ]
    return [["Method", *names], *rows]


def _rank(table: ResultTable, method: MethodResults) -> str:
    return "collapsed" if method.collapsed else str(table.ranks.get(method, "none"))


def _gain(frame: Frame, method: MethodResults) -> str:
    if control := frame.table.control(method):
        return cell(frame.estimate(HEADLINE, frame.table.headline[0].title, method.name, control.name), signed=True)
    return "not run" if method.first.control_id else ""


def minutes(table: ResultTable, method: MethodResults) -> str:
    if method.minutes is None:
        return "" if method.is_untrained else ABSENT
    figure = f"{method.minutes:,.0f}" if method.minutes >= 1 else "under 1"
    return f"{figure} {ELSEWHERE}" if method in table.timed_elsewhere else figure


def headline(frame: Frame, narrow: bool = False) -> Grid:
    """In the `narrow` form, only the first figure and its gain have their intervals."""
    table, (first, *others) = frame.table, (column.title for column in frame.table.headline)
    grid = [["Rank", "Method", "Seeds", first, "Against control", *others]]
    for method in table.methods:
        seeds = "" if method.is_untrained else "1 only" if len(method.runs) == 1 else str(len(method.runs))
        score, *figures = (cell(frame.estimate(HEADLINE, title, method.name)) for title in (first, *others))
        figures = [figure.split()[0] for figure in figures] if narrow else figures
        grid.append([_rank(table, method), shown_name(table, method), seeds, score, _gain(frame, method), *figures])
    return grid


def overview(frame: Frame) -> Grid:
    """Without the controls, and with an interval for the gain alone."""
    table, titles = frame.table, [column.title for column in frame.table.headline[:3]]
    if table.methods == [table.untrained]:
        return [titles, [cell(frame.estimate(HEADLINE, title, table.methods[0].name)) for title in titles]]
    grid = [["Rank", "Method", titles[0], "Against control", *titles[1:], "Minutes"]]
    for method in table.featured:
        name = shown_name(table, method) + (" (1 seed)" if len(method.runs) == 1 and not method.is_untrained else "")
        score, *figures = (cell(frame.estimate(HEADLINE, title, method.name)).split()[0] for title in titles)
        grid.append([_rank(table, method), name, score, _gain(frame, method), *figures, minutes(table, method)])
    return grid


def beside_headline(table: ResultTable) -> Grid:
    """Luu's own measures, and what each method took."""
    record, columns = table.example, []
    if attack := record.other_attack or record.headline_attack:
        outcomes = record.outcomes[attack]
        columns.append(Column(f"Flip rate, {outcomes.name or 'worst case'}", "flip-rate", (attack,)))
        # Alone, a flip rate would pass for a rate of failures.
        columns += [one for one in outcomes.metric_columns(attack) if one.metric in ("valid-share", "valid-flip-rate")]
    for key, agreement in list(record.of_type(Agreement).items())[:1]:
        columns.append(Column("Kendall tau", "kendall-tau", (key,)))
        columns.append(Column(f"Top-{agreement.k} agreement", "top-k-agreement", (key,)))
    grid = [["Method", *(column.title for column in columns), "Minutes"]]
    for method in table.methods:
        figures = (cell(method.estimate(column), column.unit) for column in columns)
        grid.append([shown_name(table, method), *figures, minutes(table, method)])
    return grid if any(method.minutes is not None for method in table.methods) else [row[:-1] for row in grid]


def details(frame: Frame, section: Section) -> Grid:
    """Each method's figures, then the paired differences, then what each column could detect."""
    alone = frame.table.methods == [frame.table.untrained] and shown_name(frame.table, frame.table.methods[0])
    lines = [(method.name, None) for method in frame.table.methods] + [
        (a.name, b.name) for a, b in frame.table.comparisons()
    ]
    columns = [
        [
            "Method",
            *(f"{name} − {other}" if other else alone or name for name, other in lines),
            "Smallest detectable difference",
        ]
    ]
    for column in section.columns:
        estimates = [(other, frame.estimate(section.heading, column.title, name, other)) for name, other in lines]
        paired = [estimate.detectable for other, estimate in estimates if other and estimate]
        sizes = paired or [estimate.detectable * 2**0.5 for _, estimate in estimates if estimate]
        cells = [cell(estimate, column.unit, signed=bool(other)) for other, estimate in estimates]
        columns.append([column.title, *cells, number(median(sizes), column.unit) if sizes else ABSENT])
    return list(zip(*columns, strict=True))


def ablation(table: ResultTable) -> Grid:
    grid = [["Axis", "Choice", "Against", "Pairs of methods", "Seeds", *(column.title for column in table.headline)]]
    by_column = [{effect[:5]: effect.difference for effect in effects(table, column)} for column in table.headline]
    for pair in dict.fromkeys(pair for differences in by_column for pair in differences):
        grid.append([*map(str, pair), *(cell(differences.get(pair), signed=True) for differences in by_column)])
    return grid


def training(table: ResultTable) -> Grid:
    first = table.headline[0]
    grid = [["Method", "Seed", first.title, "Sampled rows", "Class mix", "Edits trained on", "Steps"]]
    for name, run in [(method.name, run) for method in table.methods for run in method.runs if run.rounds]:
        mix = sum((Counter(round_.class_mix) for round_ in run.rounds), Counter[str]())
        figure = first.read(run.outcomes)
        grid.append(
            [
                *(name, str(run.seed), number(figure.value) if figure else ABSENT, str(mix.total() or "none")),
                ", ".join(f"{label} {count}" for label, count in sorted(mix.items())),
                str(sum(round_.edits_trained_on for round_ in run.rounds)),
                str(sum(round_.steps for round_ in run.rounds)),
            ]
        )
    return grid


def data(table: ResultTable) -> Grid:
    grid = [["Set", "Rows", "Unlabelled", "Truncated", "Label rule", "Credit"]]
    for rows in table.example.sets.values():
        source = table.example.settings.sources[rows.name]
        counts = (len(rows.ids), rows.counts["unlabelled"], rows.truncated)
        credit = "; ".join(filter(None, (source.citation, source.licence)))
        grid.append([rows.name, *(f"{count:,}" for count in counts), source.rule, credit])
    return grid


def all_details(frame: Frame) -> list[tuple[Section, Grid]]:
    grids = [(section, details(frame, section)) for section in frame.table.sections]
    grids[0] = (Section("Headline figures and their differences", []), grids[0][1])
    grids += [(Section("Training", []), training(frame.table)), (Section("Data", []), data(frame.table))]
    return [(section, grid) for section, grid in grids if len(grid) > 1]


def models(frame: Frame) -> Grid:
    """Of a table of models."""
    table, titles = frame.table, [column.title for column in frame.table.headline[:3]]
    rows = [
        [_rank(table, model), model.name, *(cell(frame.estimate(HEADLINE, title, model.name)) for title in titles)]
        for model in table.methods
    ]
    return [["Rank", "Model", *titles], *rows]
