"""Seeded draws, splits and groups of rows. None depends on the order in which the rows came."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from robench.config.source import Source
from robench.data.rows import Example, Rows
from robench.errors import InputError
from robench.hashing import digest
from robench.text.words import Fields, normalised


def draw(rows: Rows, size: int | None, source: Source, purpose: str = "limit") -> Rows:
    """At most `size` rows, with each label (and each value of the `stratify` columns) in proportion."""
    if size is None or size >= len(rows):
        return rows
    units = _pairs(rows, source) if source.paired else [[example] for example in rows.examples]
    strata = defaultdict(list)
    for unit in units:
        strata[(unit[0].label, *(unit[0].tags[name] for name in source.stratify))].append(unit)
    wanted = max(1, size // len(units[0]))
    quotas = {key: wanted * len(members) // len(units) for key, members in strata.items()}
    by_remainder = sorted(strata, key=lambda key: (-(wanted * len(strata[key]) % len(units)), digest(key)))
    for key in by_remainder[: wanted - sum(quotas.values())]:
        quotas[key] += 1
    return rows.keeping(
        example
        for key, members in strata.items()
        for unit in sorted(members, key=lambda unit: digest(purpose, unit[0].id))[: quotas[key]]
        for example in unit
    )


def _pairs(rows: Rows, source: Source) -> list[list[Example]]:
    assert source.group
    pairs = defaultdict(list)
    for example in rows.examples:
        pairs[example.tags[source.group]].append(example)
    return list(pairs.values())


def check_pairs(rows: Rows, source: Source) -> None:
    for pair in _pairs(rows, source):
        if len(pair) != 2:
            raise InputError(f"it is paired, but the group of row {pair[0].row} has {len(pair)} labelled row(s).")


def groups(examples: Sequence[Example], source: Source) -> list[int]:
    """A number for each row, shared by related rows: those with one `group` value, or else a text in common."""
    if source.group:
        links = [[example.tags[source.group]] if example.tags[source.group] else [] for example in examples]
    else:
        texts = [tuple(map(normalised, example.fields)) for example in examples]
        uses = Counter(text for fields in texts for text in set(fields))
        # A text in very many rows is a fixed prompt, not a sign that they are related.
        most = max(10, len(examples) // 50)
        links = [["\0".join(fields), *(text for text in fields if text and uses[text] <= most)] for fields in texts]
    first_with: dict[str, int] = {}
    edges = [(row, first_with.setdefault(link, row)) for row, own in enumerate(links) for link in own]
    ends = np.array(edges, dtype=int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(edges)), (ends[0], ends[1])), shape=(len(examples), len(examples)))
    return connected_components(graph, directed=False)[1].tolist()


def take_share(rows: Rows, source: Source) -> Rows:
    """The part of a file that `share` names. Duplicates and related rows always fall in the same part."""
    assert source.share
    if source.phrases:
        return _take_share_of_phrases(rows, source)
    members = defaultdict(list)
    for example, number in zip(rows.examples, groups(rows.examples, source), strict=True):
        members[number].append(example)
    sizes = Counter(example.label for example in rows.examples)
    passed: Counter[str] = Counter()
    kept: list[Example] = []
    for group in sorted(members.values(), key=lambda group: digest("share", group[0].id)):
        label = group[0].label
        if source.share[0] <= passed[label] / sizes[label] < source.share[1]:
            kept += group
        passed.update(example.label for example in group)
    if not kept:
        raise InputError(f"its {len(rows)} rows are too few to split.")
    return rows.keeping(kept)


def _take_share_of_phrases(rows: Rows, source: Source) -> Rows:
    """The rows that lie inside no other are split. A phrase goes with those that hold it, if all are in one part."""
    words = {example.id: tuple(re.findall(r"\w+", " ".join(example.fields).casefold())) for example in rows.examples}
    holders: dict[tuple[str, ...], list[tuple[str, ...]]] = {phrase: [] for phrase in words.values()}
    lengths = sorted(set(map(len, holders)))
    for sentence in sorted(holders, key=len, reverse=True):
        if not holders[sentence]:
            parts = (sentence[at : at + size] for size in lengths for at in range(len(sentence) - size + 1))
            for phrase in holders.keys() & parts:
                holders[phrase].append(sentence)
    whole = {words[each.id]: each for each in rows.examples if holders[words[each.id]] == [words[each.id]]}
    share = take_share(rows.keeping(whole.values()), source.model_copy(update={"phrases": False}))
    taken = {words[example.id] for example in share.examples}
    return rows.keeping(example for example in rows.examples if taken.issuperset(holders[words[example.id]]))


def fingerprints(sets: Iterable[Rows]) -> set[Fields]:
    return {tuple(map(normalised, example.fields)) for rows in sets for example in rows.examples}


def without(rows: Rows, held_out: set[Fields]) -> Rows:
    """Leave out, and count, the rows that also stand in a held-out set."""
    kept = [example for example in rows.examples if tuple(map(normalised, example.fields)) not in held_out]
    if not kept:
        raise InputError("all of its rows also stand in a test or validation set.")
    return rows.keeping(kept, also_held_out=len(rows) - len(kept))
