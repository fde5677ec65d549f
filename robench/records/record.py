"""The record of one run: what ran, and per-row outcomes by id. It holds no dataset text."""

import json
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, JsonValue, SerializeAsAny, ValidationError, field_serializer

from robench.config.base import Choice
from robench.config.method import Method
from robench.config.suite import Suite
from robench.errors import InputError, first_line
from robench.evaluation.accuracy import Predictions
from robench.evaluation.attack import Attack
from robench.evaluation.outcomes import Outcomes, Section
from robench.evaluation.packing import Ids
from robench.files import write_output
from robench.records.format_1 import migrate
from robench.registry import measurements

FORMAT = 2
METHOD_SECONDS = "method"
"""Among the timings: those of all stages that turned the base model into the run's."""
_OFTEN_EQUAL = ("ids", "groups", "levels", "judge")
"""Where one repeats an earlier measurement's, the file has that measurement's key in its place."""


class Named(BaseModel):
    name: str
    digest: str


class GeneratorInfo(BaseModel):
    choice: Choice
    models: dict[str, Named]
    resources: dict[str, str]
    candidates_from: list[str]
    substitutes: list[str]


class PoolInfo(BaseModel):
    rows: int
    digest: str
    counts: dict[str, int]


class Environment(BaseModel):
    device: str
    precision: str
    kernels: str
    threads: int
    batch_tokens: int
    python: str
    libraries: dict[str, str]

    @property
    def hardware(self) -> str:
        """As far as it decides a run's speed."""
        return (
            f"{self.device}, {self.kernels} kernels, {self.threads} thread(s)" if self.device == "cpu" else self.device
        )


class Round(BaseModel):
    sampled: Ids
    class_mix: dict[str, int]
    outcomes: dict[str, int]
    edits_trained_on: int
    edits_rejected: int = 0
    """By the judge, or because the relabeller got their original wrong."""
    steps: int
    weights_digest: str


def _typed(given: object) -> object:
    """Outcomes of a plugin that is not loaded keep their fields, without its methods."""
    known = measurements.all().get(str(given.get("kind"))) if isinstance(given, dict) else None
    return known.traits.outcomes(**given) if known and known.traits.outcomes and isinstance(given, dict) else given


class Record(BaseModel):
    format: int = FORMAT
    run_id: str
    """Equal for runs of the same method and seed on the same model, rows and settings."""
    table_id: str
    """Equal for runs that may be compared."""
    command: str | None
    """The one that made it, with files by their last name. None for a function, and for a record of format 1."""
    suite: str
    preset: str
    changes: dict[str, JsonValue]
    name: str
    method_id: str
    method: Method
    seed: int | None
    control_id: str | None
    validation_only: bool
    base_model: Named
    model_labels: list[str]
    settings: Suite
    components: dict[str, str]
    """Digests of robench's code, and of each plugin."""
    generators: dict[str, GeneratorInfo]
    pool: PoolInfo | None
    trained_on_candidates_from: list[str] | None
    environment: Environment
    missing: dict[str, str]
    rounds: list[Round]
    timings: dict[str, float]
    totals: dict[str, dict[str, float | None]]
    outcomes: dict[str, Annotated[SerializeAsAny[Outcomes], BeforeValidator(_typed)]]

    @field_serializer("settings", when_used="json")
    def _brief_sets(self, suite: Suite) -> dict[str, object]:
        """Most of a set's keys are unused. The suite's own are all written, since their defaults may change."""
        return suite.model_dump(mode="json") | suite.model_dump(
            mode="json", include={"train", "validation", "tests", "extra"}, exclude_defaults=True
        )

    @property
    def table(self) -> str:
        """Equal for records that may be compared. `table_id` knows a base model's recipe, and not what it came to."""
        return f"{self.table_id}-{self.base_model.digest[:8]}" if self.settings.base else self.table_id

    @property
    def is_untrained(self) -> bool:
        return self.seed is None

    @property
    def aimed_at(self) -> str | None:
        """The test set that its extra training rows were made to help on."""
        return self.settings.extra[self.method.extra].aimed_at if self.method.extra else None

    @property
    def changes_besides_model(self) -> dict[str, JsonValue]:
        return {key: value for key, value in self.changes.items() if key not in ("model", "tokenizer")}

    def of_type[Kind: Outcomes](self, kind: type[Kind]) -> dict[str, Kind]:
        return {key: outcomes for key, outcomes in self.outcomes.items() if isinstance(outcomes, kind)}

    @property
    def sets(self) -> dict[str, Predictions]:
        """By their keys. The first is the one that was attacked."""
        return self.of_type(Predictions)

    @property
    def main_key(self) -> str:
        return next(iter(self.sets))

    @property
    def attacks(self) -> dict[str, Attack]:
        return {key: attack for key, attack in self.of_type(Attack).items() if not attack.is_worst_case}

    @property
    def headline_attack(self) -> str | None:
        """The key of the standard test or, without that, of the worst case or the one attack."""
        return next((key for key, attack in self.attacks.items() if attack.keeps_label), self.other_attack)

    @property
    def other_attack(self) -> str | None:
        """Among those that can change the label: the key of the worst case, or of the one attack."""
        return next((key for key, attack in reversed(self.of_type(Attack).items()) if not attack.keeps_label), None)

    def sections(self) -> list[Section]:
        by_type: dict[type[Outcomes], dict[str, Outcomes]] = {}
        for key, outcomes in self.outcomes.items():
            by_type.setdefault(type(outcomes), {})[key] = outcomes
        return [section for kind, measured in by_type.items() for section in kind.sections(measured) if section.columns]

    def write(self, path: Path) -> None:
        """A line for each key, and for each measurement."""
        content = self.model_dump(mode="json")
        outcomes, first_with = content.pop("outcomes"), dict[str, str]()
        for key, name in product(outcomes, _OFTEN_EQUAL):
            if (
                outcomes[key].get(name)
                and (first := first_with.setdefault(_line(name, outcomes[key][name]), key)) != key
            ):
                outcomes[key][name] = first
        measured = ",\n".join(f"  {_line(*pair)}" for pair in outcomes.items())
        head = "".join(f" {_line(*pair)},\n" for pair in content.items())
        write_output(path, f'{{\n{head} "outcomes": {{\n{measured}\n }}\n}}\n', lambda old: "run_id" in json.loads(old))

    @classmethod
    def read(cls, path: Path) -> Record:
        try:
            content = json.loads(path.read_bytes())
            if (version := content["format"]) not in range(1, FORMAT + 1):
                raise InputError(f"{path} has record format {version}. Upgrade robench to read it.")
            for outcomes, name in product(content["outcomes"].values(), _OFTEN_EQUAL):
                if isinstance(outcomes.get(name), str):
                    outcomes[name] = content["outcomes"][outcomes[name]][name]
            record = cls.model_validate(migrate(content) if version == 1 else content, context={"stored": True})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"{path} is not a robench record ({'.'.join(map(str, fault['loc']))}: {fault['msg']})."
            ) from None
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a robench record (it lacks {error}).") from None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the record {path}: {first_line(error)}") from None
        if not record.sets or record.is_untrained == bool(record.rounds):
            raise InputError(f"{path} is not a robench record (it lacks its predictions or its training).")
        return record


def _line(key: str, value: object) -> str:
    return f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'), allow_nan=False)}"
