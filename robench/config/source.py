"""Where a set of rows comes from, and how its labels relate to the suite's."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from robench.config.base import Choice, OneOrMore, Settings

ORIGINAL = "_original"
"""The column of a set with `originals` that holds them, joined."""
PART, ROW = "_part", "_row"
"""Columns that every source has: the split or file that a row came from, and its number there."""
Share = Annotated[float, Field(ge=0, le=1)]


class Published(Settings):
    """Files that live outside the Hub, in `files/<folder>/` under ROBENCH_DATA or else at `url`."""

    folder: str
    url: str | None = None
    sha256: list[str] = Field(default_factory=list)
    manual: str | None = None
    """Where to get files that cannot be downloaded by a program."""


class Thresholds(Settings):
    """Turns a score into a class. A score that equals a cut belongs to the class nearer zero."""

    cuts: list[float]
    labels: list[str]

    @model_validator(mode="after")
    def _fit(self) -> Self:
        if len(self.labels) != len(self.cuts) + 1 or self.cuts != sorted(self.cuts):
            raise ValueError("cuts must rise, and labels must have one entry more than cuts")
        return self


class Subset(Settings):
    """Keeps the rows whose `key` has a 1 under `column` in another file."""

    file: str
    published: Published | None = None
    key: str
    column: str

    @property
    def source(self) -> Source:
        return Source(file=[self.file], published=self.published, text=[self.key])


class Plant(Settings):
    """A backdoor: a mark at the start of the last field. In a train set, only rows with `label` get it."""

    mark: Annotated[str, Field(min_length=1)]
    label: str
    share: Share = 1
    unmarked: str | None = None
    """For a test set, in which every class gets the mark: the set that has the same rows without it."""


class OtherCopy(Settings):
    """Another file of the same published set, which is read if only it is there."""

    file: str
    label: str | None = None


class Source(Settings):
    hub: str | None = None
    config: str | None = None
    revision: str | None = None
    split: OneOrMore[str] = Field(default_factory=list)
    file: OneOrMore[str] = Field(default_factory=list)
    published: Published | None = None
    otherwise: OtherCopy | None = None
    templates: Literal["train", "validation", "test", "syntax"] | None = None

    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    quoting: Literal["csv", "single", "none"] | None = None
    encoding: str | None = None
    sheet: str | None = None

    text: Annotated[OneOrMore[str], Field(min_length=1, max_length=2)]
    label: str | list[str] | None = None
    """One column of labels, or a column of ones and zeros for each class."""
    label_map: dict[str, str | None] = Field(default_factory=dict)
    thresholds: Thresholds | None = None
    fold: dict[str, str] = Field(default_factory=dict)
    among: list[str] = Field(default_factory=list)
    subset: Subset | None = None
    where: dict[str, OneOrMore[str]] = Field(default_factory=dict)
    """Keeps the rows that have one of these values in each of these columns."""
    tidy: Literal["fever"] | None = None
    plant: Plant | None = None
    derive: Choice | None = None
    """A derivation, which changes each row after the draw."""

    originals: OneOrMore[str] = Field(default_factory=list)
    """For rows that are edits: a column for each text with its original, which is empty where that is unchanged."""
    original_by: tuple[str, str] | None = None
    """In place of `originals`: the column that refers to the row with a text's original, and the one referred to."""
    unedited: bool = False
    """Whether those originals are read in place of the edits."""

    group: str | None = None
    paired: bool = False
    slices: OneOrMore[str] = Field(default_factory=list)
    cells: str | None = None
    categories: OneOrMore[str] = Field(default_factory=list)
    """Columns that each put a row in a category of that name, unless their cell is empty."""
    stratify: OneOrMore[str] = Field(default_factory=list)
    share: tuple[Share, Share] | None = None
    phrases: bool = False
    """Whether rows are parts of one another, as in SST-2's train split. `share` then keeps a sentence's together."""
    limit: PositiveInt | None = None

    domain: Literal["in", "out", "other"] = "out"
    watch: str | None = None
    """The class that matters, such as toxic. It gets catch rates, and pages keep the texts folded away."""
    aimed_at: str | None = None
    """For extra training rows: the test set that they were made to help on."""
    report: OneOrMore[str] = Field(default_factory=list)
    rule: str = ""
    citation: str = ""
    licence: str = ""

    @field_validator("watch")
    @classmethod
    def _fold_case(cls, label: str | None) -> str | None:
        return label and label.strip().casefold()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(map(bool, (self.hub, self.file, self.templates))) != 1:
            raise ValueError("give exactly one of hub, file and templates")
        if (self.originals or (self.unedited and not self.original_by)) and len(self.originals) != len(self.text):
            raise ValueError("originals needs a column for each text")
        if self.paired and not self.group:
            raise ValueError("paired needs group, the column that names each pair")
        for column in self.label_columns:
            if column.strip().casefold() in (name.strip().casefold() for name in self.text):
                raise ValueError(f"the column {column!r} cannot be both a text and the label")
        return self

    @property
    def label_columns(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label or []

    @property
    def tag_columns(self) -> list[str]:
        named = [self.group, self.cells, *self.slices, *self.stratify, *self.categories]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def columns(self) -> list[str]:
        """All that are read."""
        named = [
            *self.text,
            *self.originals,
            *(self.original_by or ()),
            *self.where,
            *self.label_columns,
            *self.tag_columns,
            *([self.subset.key] if self.subset else []),
        ]
        return [name for name in dict.fromkeys(named) if name not in (PART, ROW, ORIGINAL)]

    def classes(self, labels: list[str]) -> list[str]:
        """The classes that this set's rows can have, given the suite's."""
        return list(dict.fromkeys(self.fold.get(label, label) for label in self.among or labels))
