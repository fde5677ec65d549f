"""A table's figures as plain cells."""

from collections import Counter
from statistics import median

from robench.evaluation.outcomes import Section
from robench.reporting.ablation import effects
from robench.reporting.formats import ABSENT, Grid, cell, number
from robench.reporting.frame import Frame
from robench.reporting.remarks import DEFENDED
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


def headline(frame: Frame, narrow: bool = False) -> Grid:
    """In the `narrow` form, only the first figure and its gain have their intervals."""
    table, (first, *others) = frame.table, (column.title for column in frame.table.headline)
    grid = [["Rank", "Method", "Seeds", first, "Against control", *others]]
    for method in table.methods:
        if control := table.control(method):
            gain = cell(frame.estimate(HEADLINE, first, method.name, control.name), signed=True)
        else:
            gain = "not run" if method.first.control_id else ""
        rank = "collapsed" if method.collapsed else str(table.ranks.get(method, "none"))
        seeds = "" if method.is_untrained else "1 only" if len(method.runs) == 1 else str(len(method.runs))
        score, *figures = (cell(frame.estimate(HEADLINE, title, method.name)) for title in (first, *others))
        name = shown_name(table, method)
        grid.append([rank, name, seeds, score, gain, *(figure.split()[0] if narrow else figure for figure in figures)])
    return grid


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


def models(frames: list[Frame]) -> list[tuple[Frame, Grid]]:
    """Models as they came, wherever several were measured on the same rows. The best in the first column is first."""
    groups: dict[str, dict[str, Frame]] = {}
    for frame in frames:
        if frame.table.untrained:
            record = frame.table.untrained.first
            rows = {key: rows.rows_digest for key, rows in record.sets.items() if rows.name != "validation"}
            place = [
                record.suite,
                record.preset,
                record.environment.precision,
                sorted(record.changes_besides_model.items()),
                rows,
            ]
            groups.setdefault(repr(place) if rows else "", {}).setdefault(record.base_model.digest, frame)
    grids: list[tuple[Frame, Grid]] = []
    for group in (list(group.values()) for place, group in groups.items() if place and len(group) > 1):
        names = [rows.name for rows in group[0].table.example.sets.values() if rows.name != "validation"]
        columns = [("Accuracy", name) for name in names]
        records = [frame.table.example for frame in group]
        tests = {attack.rows_digest for record in records for attack in record.attacks.values() if attack.keeps_label}
        if len(tests) == 1:
            columns.insert(0, (HEADLINE, "Robust accuracy"))
        figures = [(frame, [frame.estimate(*column, "untrained") for column in columns]) for frame in group]
        figures.sort(key=lambda pair: -pair[1][0].value if pair[1][0] else 0)
        lines = [[frame.table.example.base_model.name, *map(cell, estimates)] for frame, estimates in figures]
        grids.append((group[0], [["Model", *(title for _, title in columns)], *lines]))
    return grids
