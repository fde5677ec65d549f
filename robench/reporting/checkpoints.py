"""Tables of models: checkpoints as they came, side by side wherever they were measured on the same rows."""

from collections import Counter
from collections.abc import Collection, Sequence

from robench.records.record import Record
from robench.reporting.tables import ResultTable, richness


def _tests(record: Record) -> dict[str, object]:
    tests: dict[str, object] = {key: attack.rows_digest for key, attack in record.attacks.items()}
    for key, rows in record.sets.items():
        source = record.settings.sources[rows.name]
        tests[key] = rows.rows_digest, source.fold, source.among
    return tests


def _are_comparable(first: Record, second: Record) -> bool:
    """One may lack a set or an attack, but what both have is the same."""
    places = {
        (record.suite, record.preset, record.environment.precision, record.settings.max_length, record.main_key)
        for record in (first, second)
    }
    ours, theirs = _tests(first), _tests(second)
    return len(places) == 1 and all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


def _side_by_side(records: Collection[Record]) -> ResultTable:
    """A measurement that one model alone has compares nothing, and must not be the one that ranks them."""
    counts = Counter(key for record in records for key in record.outcomes)
    return ResultTable(
        record.model_copy(update={"outcomes": {key: one for key, one in record.outcomes.items() if counts[key] > 1}})
        for record in records
    )


def tables_of_models(tables: Sequence[ResultTable]) -> list[ResultTable]:
    """Each model stands in the place of a method. The table with most models is first."""
    records = [table.untrained.first for table in tables if table.untrained and not table.example.validation_only]
    groups: list[dict[str, Record]] = []
    for record in sorted(records, key=richness, reverse=True):
        group = next((group for group in groups if all(_are_comparable(record, one) for one in group.values())), None)
        if group is None:
            groups.append(group := {})
        model = record.base_model
        group.setdefault(model.digest, record.model_copy(update={"name": model.name, "method_id": model.digest}))
    return [_side_by_side(group.values()) for group in sorted(groups, key=len, reverse=True) if len(group) > 1]
