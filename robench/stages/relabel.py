"""The stage that gives each edit the label of a stronger model."""

from collections.abc import Sequence

from robench.data.rows import Example
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results
from robench.stages.generate import Generate
from robench.stages.predict import RowStage
from robench.text.edits import apply


class Relabel(RowStage[str | None]):
    """None for a row without an edit, or whose original that model gets wrong, where its word counts for little."""

    edits: Generate
    model: Model
    passes_a_row = 10
    code = (*MODEL_CODE, "generators/driver.py")

    @property
    def size(self) -> int:
        return self.edits.size

    def examples(self, results: Results) -> Sequence[Example]:
        return self.edits.examples(results)

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[str | None]:
        cases = self.edits.cases(given)[shard]
        edited = [(example, case) for example, case in zip(examples, cases, strict=True) if case.edits]
        texts = [text for example, case in edited for text in (example.fields, apply(example.fields, case.edits))]
        answers = given.classifier(self.model).logits(texts).argmax(axis=1).reshape(-1, 2) if texts else []
        labels = {
            example.id: self.model.labels[after]
            for (example, _), (before, after) in zip(edited, answers, strict=True)
            if self.model.labels[before] == example.label
        }
        return [labels.get(example.id) for example in examples]
