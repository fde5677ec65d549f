"""What `harden` did to a model, in no stronger words than the paired intervals allow."""

from typing import NamedTuple

from robench.reporting.formats import Grid, cell, number
from robench.reporting.summary import Summary
from robench.reporting.tables import MethodResults, ResultTable
from robench.stats.intervals import Estimate

BEFORE, CONTROL, AFTER, PLAIN = "before", "control", "after", "after, in plain transformers"
UNTUNED = "defences alone"


class Change(NamedTuple):
    robust_accuracy: Estimate | None
    accuracy: Estimate | None

    @property
    def gains(self) -> bool:
        return bool(self.robust_accuracy and self.robust_accuracy.low > 0)

    def __str__(self) -> str:
        robust, accuracy = (cell(estimate, signed=True) for estimate in self)
        return f"robust accuracy changes by {robust} points, and accuracy by {accuracy}"


class Outcome:
    def __init__(self, table: ResultTable, method_ids: dict[str, str], max_loss: float) -> None:
        by_id = {method.first.method_id: method for method in table.methods}
        self.table, self.max_loss = table, max_loss
        self.models: dict[str, MethodResults] = {name: by_id[method_id] for name, method_id in method_ids.items()}

    def change(self, name: str, against: str = BEFORE) -> Change:
        return Change(*(self.models[name].minus(self.models[against], column) for column in self.table.headline[:2]))

    def _is_better(self, name: str) -> bool:
        """More robust or more accurate beyond its interval, no less robust, and within the bound on accuracy."""
        robust, accuracy = change = self.change(name)
        if not robust or not accuracy or self.models[name].collapsed:
            return False
        return (change.gains or accuracy.low > 0) and robust.value >= 0 and accuracy.value >= -self.max_loss - 1e-9

    @property
    def best(self) -> str | None:
        return next((name for name in (AFTER, UNTUNED, CONTROL) if name in self.models and self._is_better(name)), None)

    @property
    def verdict(self) -> str:
        if not self.best:
            is_costly = self.change(AFTER).gains
            reason = (
                f"Its loss of accuracy is over the bound of {number(self.max_loss)}" if is_costly else "Nothing helped"
            )
            advice = "A higher --max-loss would accept that." if is_costly else "More rows or --minutes may tell."
            return f"{reason}: {self.change(AFTER)}. {advice}"
        said = f"The model is better: {self.change(self.best)}."
        if self.best == UNTUNED:
            return f"{said} It is your weights behind the defences, since with training {self.change(AFTER)}."
        if self.best == CONTROL:
            return f"{said} It is the control, since plain fine-tuning is what helped."
        if self.change(AFTER, CONTROL).gains:
            return (
                f"{said} Plain fine-tuning does not explain that: against the control, {self.change(AFTER, CONTROL)}."
            )
        if self._is_better(CONTROL):
            return f"{said} Plain fine-tuning is what helped: against the control, {self.change(AFTER, CONTROL)}."
        return f"{said} It cannot be told from plain fine-tuning: against the control, {self.change(AFTER, CONTROL)}."

    @property
    def grid(self) -> Grid:
        columns = self.table.headline[:2] + [
            column for column in self.table.headline[2:] if column.metric == "accuracy"
        ]
        rows = [[name, *(cell(model.estimate(column)) for column in columns)] for name, model in self.models.items()]
        return [["Model", *(column.title for column in columns)], *rows]

    @property
    def summary(self) -> Summary:
        def figures(change: Change) -> Summary:
            known = {name: value for name, value in change._asdict().items() if value}
            return {name: value.value for name, value in known.items()} | {
                "intervals": {name: [value.low, value.high] for name, value in known.items()}
            }

        keys = {PLAIN: "after_in_transformers", UNTUNED: "defences_alone"}
        models = {
            keys.get(name, name): figures(Change(*map(model.estimate, self.table.headline[:2])))
            for name, model in self.models.items()
        }
        gains = {"gain": figures(self.change(AFTER)), "gain_over_control": figures(self.change(AFTER, CONTROL))}
        return {"verdict": self.verdict, "delivered": self.best and keys.get(self.best, self.best), **models, **gains}
