"""Tables of models as they came, without training, wherever several were measured on the same rows."""

import json
from collections import defaultdict
from collections.abc import Sequence

from robench.config.record import Record
from robench.reporting.columns import Column, named
from robench.reporting.formats import Grid, cell
from robench.reporting.standings import Contender, Standings


def _test_sets(record: Record) -> dict[str, str]:
    return {name: each.rows_digest for name, each in named(record, "set:").items() if name != "validation"}


def model_tables(tables: Sequence[Standings]) -> list[tuple[Record, Grid]]:
    """Each with one of its records. The best model on the first set stands first."""
    groups: dict[str, dict[str, Contender]] = defaultdict(dict)
    for model in filter(None, (each.untrained for each in tables)):
        record = model.first
        changes = record.changes_besides_model
        place = [record.suite, record.preset, record.environment["precision"], changes, _test_sets(record)]
        groups[json.dumps(place, sort_keys=True)].setdefault(record.base_model["digest"], model)
    found = []
    for models in (list(group.values()) for group in groups.values()):
        columns = [Column(name, "accuracy", (f"set:{name}",)) for name in _test_sets(models[0].first)]
        if models[1:] and columns:
            models.sort(key=lambda each: -(each.first.totals[columns[0].outcomes[0]]["accuracy"] or 0))
            rows = [[each.first.base_model["name"], *(cell(each.estimate(c)) for c in columns)] for each in models]
            found.append((models[0].first, [["Model", *(column.title for column in columns)], *rows]))
    return found
