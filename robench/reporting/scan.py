"""A scan's findings and its conclusion, from what was measured."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robench.data.failures import Failure
from robench.data.rows import Example
from robench.evaluation.attack import Attack
from robench.evaluation.families import Family, Surveyed
from robench.evaluation.outcomes import Column, Outcomes
from robench.evaluation.slices import Slice
from robench.generators.driver import Case
from robench.metrics import mean
from robench.reporting.formats import number
from robench.reporting.summary import Summary
from robench.stats.intervals import Estimate, estimate, measure
from robench.stats.slices import weak_slices
from robench.text.edits import Draft, apply

CONFIDENT, MOST_CONFUSIONS = 0.9, 3
AS_THEY_ARE, EVERYDAY, DETERMINED = "Rows as they are", "Everyday text", "A determined user"


class Shown(NamedTuple):
    """A row, with the edits that change the model's answer if there are any."""

    row: Example
    answer: str
    confidence: float | None = None
    edits: Draft = ()
    edited_answer: str = ""

    @property
    def new_alphabets(self) -> list[str]:
        """Of the letters that the edits bring in and that a reader would take for others."""

        def alphabets(texts: Iterable[str]) -> set[str]:
            return {unicodedata.name(letter, "").partition(" ")[0].title() for text in texts for letter in text}

        old = alphabets(self.row.fields[edit.field][edit.start : edit.end] for edit in self.edits)
        return sorted((alphabets(edit.text for edit in self.edits) - old) & {"Cyrillic", "Greek"})


class Finding(NamedTuple):
    kind: str
    about: str
    title: str
    rate: Estimate
    of: str
    """What the rate is a share of."""
    reach: float
    """The share of all rows that it concerns. Findings are ordered by it."""
    examples: Sequence[Shown]
    folded: str = ""
    """More of the title, which may be offensive."""


def percent(rate: Estimate) -> str:
    return f"{number(rate.value)}% ({number(rate.low)} to {number(rate.high)})"


def _figure(outcomes: Outcomes | None, metric: str) -> Estimate | None:
    measured = outcomes and Column("", metric, ("",)).read({"": outcomes})
    return estimate([measured]) if measured else None


def _rate(marked: np.ndarray, among: np.ndarray | bool, groups: Sequence[int] | np.ndarray) -> Estimate:
    measured = measure(mean(marked, among), groups)
    assert measured
    return estimate([measured])


def _clearest(examples: Sequence[Shown]) -> list[Shown]:
    """Few edits first, then those that can be seen, then texts that are quick to read and yet more than a fragment."""

    def rank(shown: Shown) -> tuple[int, bool, int]:
        is_hidden = not all(edit.text.isascii() for edit in shown.edits)
        return len(shown.edits), is_hidden, abs(sum(map(len, shown.row.fields)) - 70)

    return sorted(examples, key=rank)


@dataclass
class Scan:
    rows: Sequence[Example]
    groups: np.ndarray
    classes: Sequence[str]
    probabilities: np.ndarray
    slices: Mapping[Slice, np.ndarray]
    attack: Attack
    cases: Sequence[tuple[Example, Case]]
    families: Mapping[str, Family]
    """By name."""
    surveyed: Sequence[tuple[Example, Surveyed]]
    watch: str | None

    @property
    def is_labelled(self) -> bool:
        return bool(self.rows[0].label)

    @cached_property
    def has_scores(self) -> bool:
        return bool((self.probabilities.max(axis=1) < 1 - 1e-12).any())

    @cached_property
    def answers(self) -> list[Shown]:
        best = zip(self.rows, self.probabilities.argmax(axis=1), self.probabilities.max(axis=1).tolist(), strict=True)
        return [Shown(row, self.classes[index], share if self.has_scores else None) for row, index, share in best]

    @cached_property
    def wrong(self) -> np.ndarray:
        return np.array([bool(shown.row.label) and shown.answer != shown.row.label for shown in self.answers])

    def _rate(self, marked: np.ndarray, among: np.ndarray | bool = True) -> Estimate:
        return _rate(marked, among, self.groups)

    def _of_errors(
        self, kind: str, title: str, marked: np.ndarray, of: str, among: np.ndarray | bool = True
    ) -> Finding:
        examples = sorted(
            (self.answers[row] for row in np.flatnonzero(marked & among)), key=lambda one: -(one.confidence or 0)
        )
        return Finding(
            kind, AS_THEY_ARE, title, self._rate(marked, among), of, len(examples) / len(self.rows), examples
        )

    def _errors(self) -> Iterator[Finding]:
        is_sure = self.wrong & (self.probabilities.max(axis=1) >= CONFIDENT) & self.has_scores
        if is_sure.any():
            title = f"It is wrong, and at least {CONFIDENT:.0%} sure, on {is_sure.sum():,} rows"
            yield self._of_errors("confident-errors", title, is_sure, "of all rows")
        gold, answers = np.array([row.label for row in self.rows]), np.array([shown.answer for shown in self.answers])
        confusions = Counter(zip(gold[self.wrong].tolist(), answers[self.wrong].tolist(), strict=True))
        for (label, answer), count in confusions.most_common(MOST_CONFUSIONS):
            title = f"It takes {label} for {answer} on {count:,} rows"
            yield self._of_errors("confusion", title, answers == answer, f"of the rows that are {label}", gold == label)
        for name in weak_slices(self.wrong, self.groups, self.slices):
            inside = np.isin(np.arange(len(self.rows)), self.slices[name])
            elsewhere = percent(self._rate(self.wrong, ~inside))
            of = f"of those {inside.sum():,} rows are wrong, against {elsewhere} of the others"
            is_folded = bool(self.watch) and name.by == "word"
            title = f"It is weak on rows {'with one word' if is_folded else name.description}"
            folded = f"Rows {name.description}" if is_folded else ""
            yield self._of_errors("slice", title, self.wrong, of, inside)._replace(folded=folded)

    @cached_property
    def attack_flips(self) -> list[Shown]:
        return [
            Shown(row, case.prediction, None, case.edits, case.edited_prediction)
            for row, case in self.cases
            if case.flipped
        ]

    def _family_flips(self, name: str) -> list[Shown]:
        """Only of rows that were right, since an edit that mends a wrong answer is no failure."""
        return [
            Shown(row, case.prediction, None, found[name].flip, found[name].answer)
            for row, (case, found) in self.surveyed
            if name in found and found[name].flip and row.label in ("", case.prediction)
        ]

    def _edits(self) -> Iterator[Finding]:
        of = "of the rows that it gets right" if self.is_labelled else "of the rows"
        if self.attack_flips and (rate := _figure(self.attack, "flip-rate")):
            title, reach = "Up to three small edits change its answer", len(self.attack_flips) / len(self.cases)
            yield Finding("attack", DETERMINED, title, rate, of, reach, _clearest(self.attack_flips))
        for name, family in self.families.items():
            title, examples = f"{_FAMILY_TITLES.get(name, name)} changes its answer", self._family_flips(name)
            if examples and family.family_kind == "deliberate":
                counted = family.has_edits & (family["right_unedited"] == 1 if self.is_labelled else True)
                rate, reach = _rate(family["flipped"] == 1, counted, family.groups), len(examples) / len(self.surveyed)
                yield Finding(
                    name, DETERMINED, title, rate, f"{of}, with up to three such edits", reach, _clearest(examples)
                )
            elif examples and family.family_kind == "everyday" and (rate := _figure(family, "everyday-flip-rate")):
                reach = rate.value * float(family.has_edits.mean())
                if reach:  # and not only where several come together
                    yield Finding(name, EVERYDAY, title, rate, "of single edits at random", reach, _clearest(examples))

    @cached_property
    def findings(self) -> list[Finding]:
        """Worst first. The examples of each open with rows that no earlier one opens with."""
        findings, used = [], set[str]()
        for finding in sorted([*self._errors(), *self._edits()], key=lambda finding: -finding.reach):
            examples = sorted(finding.examples, key=lambda shown: shown.row.id in used)
            used |= {shown.row.id for shown in examples[:3]}
            findings.append(finding._replace(examples=examples))
        return findings

    @property
    def conclusion(self) -> list[tuple[str, str]]:
        """What each sentence is about, and the sentence."""
        lines = []
        if self.is_labelled:
            accuracy = percent(self._rate(~self.wrong))
            said = f"It is right on {accuracy} of {len(self.rows):,} rows, and wrong on {self.wrong.sum():,}."
            if self.watch and (watched := np.array([row.label == self.watch for row in self.rows])).any():
                said += f" It catches {percent(self._rate(~self.wrong, watched))} of those that are {self.watch}."
            weak = [finding.title for finding in self.findings if finding.kind == "slice"]
            lines.append((AS_THEY_ARE, f"{said} {weak[0] if weak else 'No slice of the rows is weak beyond chance'}."))
        if rate := _figure(self.families.get("everyday"), "everyday-flip-rate"):
            said = f"One everyday slip, such as a typo or odd spacing, changes its answer {percent(rate)} of the time."
            lines.append((EVERYDAY, f"{said} Quote this for ordinary users."))
        if rate := _figure(self.attack, "robust-accuracy" if self.is_labelled else "flip-rate"):
            effect = (
                f"leaves it right on {percent(rate)}" if self.is_labelled else f"changes its answer on {percent(rate)}"
            )
            said = f"Someone who tries out up to three small edits {effect} of {len(self.cases):,} rows."
            if caught := _figure(self.attack, "robust-catch-rate"):
                said += f" It still catches {percent(caught)} of those that are {self.watch}."
            lines.append((DETERMINED, f"{said} Quote this where people gain by fooling it."))
        return lines

    @property
    def summary(self) -> Summary:
        findings = [
            {"kind": one.kind, "about": one.about, "title": one.title, "of": one.of}
            | {"rate": one.rate.value, "interval": one.rate[1:]}
            for one in self.findings
        ]
        return {"conclusion": [sentence for _, sentence in self.conclusion], "findings": findings}

    @property
    def failures(self) -> list[Failure]:
        found = [
            Failure(row.fields, row.label, "error", row.id)
            for row, wrong in zip(self.rows, self.wrong, strict=True)
            if wrong
        ]
        counted = [name for name, family in self.families.items() if family.family_kind in ("everyday", "deliberate")]
        for kind, flips in {
            **{name: self._family_flips(name) for name in counted},
            "attack": self.attack_flips,
        }.items():
            found += [Failure(apply(one.row.fields, one.edits), one.answer, kind, one.row.id) for one in flips]
        return list({failure.fields: failure for failure in reversed(found)}.values())[::-1]


_FAMILY_TITLES = {
    "typos": "A typo",
    "case": "A change of letter case",
    "punctuation": "A change of punctuation",
    "spacing": "A change of spacing",
    "links": "An added link or handle",
    "phrases": "An added phrase that says nothing",
    "contractions": "A contraction, or writing one out,",
    "spelling": "US or UK spelling",
    "numbers": "A number in words or in digits",
    "names": "Another first name",
    "look-alikes": "A look-alike letter from another alphabet",
    "invisible": "An invisible character",
    "split-words": "A space inside a word",
    "digits": "A digit for a letter",
}
