"""A suite: labels, base model, data, what may be edited, and how robustness is measured."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from robench.config.base import Choice, OneOrMore, Settings, Tree, is_yaml, locate, merge, read_yaml
from robench.config.method import Method, Training
from robench.config.source import Source
from robench.errors import InputError, unknown
from robench.registry import Bound, signals
from robench.traits import SignalTraits

DEFAULT_PRESET = "laptop"
_FOLDER_OR_HUB_ID: tuple[str, ...] = (
    "model",
    "tokenizer",
    "start",
    "masked_lm",
    "encoder",
    "checker",
    "fluency_lm",
    "llm",
    "hub",
)
_FOLDER_OR_HUB_ID += ("relabeller",)
_OF_THE_MODEL = ("base", "model_labels", "model_options", "tokenizer")
OTHER_LANGUAGE_DEFAULTS = {
    "masked_lm": "google-bert/bert-base-multilingual-cased",
    "method": {"generator": "guided-multilingual"},
    "agreement": {"substitutions": {"name": "substitutions", "constrained": False}},
    "baseline_settings": {"robench-2": {"defences": ["normalise"]}},
}


class BaseRecipe(Settings):
    """A base model that robench trains once, on the whole train set or `rows` of it, and stores."""

    start: str
    """A pretrained model or, for an LSTM or a CNN, a file of word vectors."""
    rows: PositiveInt | Literal["pool"] | None = None
    training: Training
    network: Literal["transformer", "bilstm-head", "lstm", "cnn"] = "transformer"
    layers: PositiveInt | None = None
    """Keep only this many of an encoder's lowest layers."""

    @property
    def reads_vectors(self) -> bool:
        return self.network in ("lstm", "cnn")

    def title(self, start: str) -> str:
        if self.reads_vectors:
            return f"{self.network.upper()} on the word vectors of {start}, trained by the suite's recipe"
        parts = [f"its lowest {self.layers} layer(s)"] * bool(self.layers)
        parts += ["with a bidirectional LSTM head"] * (self.network == "bilstm-head")
        return ", ".join([start, *parts, "fine-tuned by the suite's recipe"])


class EditLimits(Settings):
    fields: OneOrMore[str] = Field(default_factory=list)
    """Editable fields by name or number. Empty means all."""
    max_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    max_queries: PositiveInt = 5000


class StandardTest(Settings):
    rows: PositiveInt | None = None
    """In place of `attacked_rows`."""
    family_rows: NonNegativeInt = 200
    """Of those, the ones on which every single edit is scored."""
    exhaustive: bool = False
    without: OneOrMore[str] = Field(default_factory=list)
    """Families that would change this suite's labels."""


class Agreement(Settings):
    rows: NonNegativeInt = 100
    explainer: Choice | Annotated[list[Choice], Field(min_length=1)] = Choice(name="integrated-gradients")
    substitutions: Choice = Choice(name="substitutions")
    top_k: PositiveInt | Annotated[list[PositiveInt], Field(min_length=1)] = 5
    on_attack: bool = False
    """Also explain the first attack's edits of the rows that were right, as Chen and Ji do."""

    @property
    def explainers(self) -> list[Choice]:
        return self.explainer if isinstance(self.explainer, list) else [self.explainer]

    @property
    def sizes(self) -> list[int]:
        return self.top_k if isinstance(self.top_k, list) else [self.top_k]


class Suite(Settings):
    model_config = ConfigDict(extra="allow")  # the parameters of signals are keys of a suite too
    name: str
    summary: str = ""
    notice: str = ""
    language: str = "en"
    labels: Annotated[list[str], Field(min_length=2)]

    model: str | None = None
    tokenizer: str | None = None
    """In place of the one in the model's folder."""
    base: BaseRecipe | None = None
    model_labels: dict[str, str] = Field(default_factory=dict)
    model_options: dict[str, str | float | list[str]] = Field(default_factory=dict)
    """The parameters of its back end."""
    check_labels: bool = True
    check_language: bool = True
    max_length: Annotated[int, Field(ge=8)] | None = None

    masked_lm: str = "distilbert/distilroberta-base"
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    checker: str = "cross-encoder/nli-deberta-v3-xsmall"
    relabeller: str | None = None
    """A stronger classifier for this task, for methods whose `edit_labels` are `relabelled`."""
    lexicon: Literal["nltk", "packaged"] = "nltk"

    train: Source | None = None
    validation: Source | None = None
    tests: Annotated[dict[str, Source], Field(min_length=1)]
    extra: dict[str, Source] = Field(default_factory=dict)
    """Further training rows, for the methods that name them."""
    pins: str | None = None
    """The shipped suite, or the JSON file, that lists each set's rows by content."""
    test_rows: PositiveInt | None = None
    pool_by_seed: bool = True
    """Whether each seed draws its own pool from the train set."""

    edit: EditLimits = EditLimits()
    attacks: OneOrMore[Choice] = Field(default_factory=lambda: [Choice(name="standard")])
    attacked_rows: PositiveInt | None = None
    """By default 1,000 for the standard test, and 200 for other attacks."""
    attack: StandardTest = StandardTest()
    agreement: Agreement = Agreement()
    judge: Choice | None = Choice(name="auto")
    fluency_lm: str | None = "distilbert/distilgpt2"

    method: Method = Method()
    baselines: OneOrMore[str] = Field(default_factory=list)
    baseline_settings: dict[str, Tree | None] = Field(default_factory=dict)
    """This suite's changes to a baseline, by its name: a size or a learning rate fits one model and pool."""

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*cls.model_fields, *(key for signal in signals.all().values() for key in signal.defaults)]

    def signal(self, name: str) -> Bound[SignalTraits]:
        given = self.model_extra or {}
        return signals[name].bind({key: given[key] for key in signals[name].defaults if key in given})

    @model_validator(mode="before")
    @classmethod
    def _language_defaults(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and not is_english(str(given.get("language", "en"))):
            return merge(OTHER_LANGUAGE_DEFAULTS, given)
        return given

    @field_validator("labels")
    @classmethod
    def _fold_case(cls, labels: list[str]) -> list[str]:
        folded = [label.strip().casefold() for label in labels]
        if len(set(folded)) < len(folded):
            raise ValueError("a label stands twice")
        return folded

    @field_validator("judge", mode="before")
    @classmethod
    def _name_judge(cls, judge: Any) -> Any:
        return {"name": "auto", **judge} if isinstance(judge, dict) else None if judge == "none" else judge

    @field_validator("tests", mode="before")
    @classmethod
    def _complete_tests(cls, tests: object) -> object:
        """`null` removes a set, and `of` starts one from the settings of another."""
        if not isinstance(tests, dict):
            return tests
        complete = {name: test for name, test in tests.items() if test is not None}
        for name, test in complete.items():
            if isinstance(test, dict) and "of" in test:
                if not isinstance(original := complete.get(test["of"]), dict) or "of" in original:
                    raise ValueError(f"{name} is made of {test['of']!r}, which is no test set before it")
                complete[name] = original | {"domain": "other"} | {key: test[key] for key in test if key != "of"}
        return complete

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not (self.model or self.base):
            raise ValueError("model is missing")
        if not self.model and not self.train:
            raise ValueError("base needs a train set")
        if "validation" in self.tests or "train" in self.tests:
            raise ValueError("a test set cannot be called train or validation")
        for name, source in self.sources.items():
            if len(source.text) != len(self.fields):
                raise ValueError(f"{name} has {len(source.text)} text columns, but {self.main_set} has another number")
            for label in (
                *source.fold,
                *source.among,
                *filter(None, [source.watch]),
                *([source.plant.label] if source.plant else []),
            ):
                if label not in self.labels:
                    raise ValueError(f"{name}: {unknown('label', label, self.labels)}")
            attacked = name in ("train", "validation") or (name == self.main_set and self.attacks)
            if attacked and (source.fold or source.among):
                raise ValueError(f"{name} is edited or attacked, so it cannot use fold or among")
        for name, source in self.extra.items():
            if len(source.text) != len(self.fields) or not source.label:
                raise ValueError(f"extra.{name} needs a label, and as many text columns as {self.main_set}")
        if self.agreement.on_attack and self.agreement.rows and not self.attacks:
            raise ValueError("agreement.on_attack needs an attack")
        if len({attack.title for attack in self.attacks}) < len(self.attacks):
            raise ValueError("attacks names a generator twice")
        return self

    @property
    def sources(self) -> dict[str, Source]:
        named = {"train": self.train, "validation": self.validation, **self.tests}
        return {name: source for name, source in named.items() if source}

    @property
    def main_set(self) -> str:
        """The test set whose rows are attacked and explained: the first in domain, or else the first."""
        return next((name for name, test in self.tests.items() if test.domain == "in"), next(iter(self.tests)))

    @property
    def fields(self) -> list[str]:
        return self.tests[self.main_set].text

    @property
    def editable_fields(self) -> list[int]:
        numbers = {str(number): number for number in range(len(self.fields))}
        numbers |= {name.casefold(): number for number, name in enumerate(self.fields)}
        for name in self.edit.fields:
            if name.casefold() not in numbers:
                raise unknown("field in edit.fields:", name, self.fields)
        return sorted({numbers[name.casefold()] for name in self.edit.fields} or range(len(self.fields)))


def is_english(language: str) -> bool:
    return language.casefold().replace("_", "-").split("-")[0] in ("en", "eng", "english")


def read_suite(path: Path, extended_by: tuple[Path, ...] = ()) -> Tree:
    """A suite file's settings with those of the file it extends, and its paths made absolute."""
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself.")
    settings = _anchor(read_yaml(path), path.parent.absolute())
    settings.setdefault("name", path.stem)
    if parent := settings.pop("extends", None):
        inherited = read_suite(locate("suite", str(parent), path.parent), (*extended_by, path.resolve()))
        # What this file says holds at every size, so it also overrides the presets that it inherits.
        presets = {name: _without(preset, settings) for name, preset in inherited.get("presets", {}).items()}
        settings = _override({**inherited, "presets": presets}, settings)
    return settings


def _without(preset: Any, settings: Any) -> Tree:
    kept = {}
    for key, value in (preset or {}).items():
        replaced = "model" in settings and key in _OF_THE_MODEL
        if replaced or ("base" in settings and key in ("model", "model_labels")):
            continue
        if key not in settings:
            kept[key] = value
        elif isinstance(value, dict) and isinstance(settings[key], dict):
            kept[key] = _without(value, settings[key])
    return kept


def _override(settings: Tree, changes: Tree) -> Tree:
    if changes.get("model"):  # these described the model that is being replaced
        settings = {key: value for key, value in settings.items() if key not in _OF_THE_MODEL}
    return merge(settings, changes)


def _anchor(node: Any, folder: Path, key: str = "") -> Any:
    if isinstance(node, dict):
        return node if "published" in node else {name: _anchor(value, folder, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_anchor(item, folder, key) for item in node]
    if isinstance(node, str):
        path = folder / Path(node).expanduser()
        is_folder = key in _FOLDER_OR_HUB_ID and path.is_dir()
        is_file = key in ("file", "vectors", "reviewed") or (key in ("start", "pins") and path.is_file())
        if is_file or is_folder or (key in ("generator", "attacks", "baselines") and is_yaml(node)):
            return str(path)
    return node


def load_suite(name: str, preset: str | None, changes: Tree) -> tuple[Suite, str]:
    """The suite at one preset, with the user's changes on top, and the name of that preset."""
    path = locate("suite", name)
    settings = read_suite(path)
    presets = settings.pop("presets", None) or {}
    if not isinstance(presets, dict) or not all(isinstance(each, dict | None) for each in presets.values()):
        raise InputError(f"{path.name}: presets must map each name to settings.")
    presets = {DEFAULT_PRESET: {}, **presets}
    preset = preset or DEFAULT_PRESET
    if preset not in presets:
        raise unknown(f"preset of {settings['name']}:", preset, presets)
    return Suite.parse(_override(_override(settings, presets[preset] or {}), changes), path.name), preset
