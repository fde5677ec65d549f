"""What a suite can do to a set's texts as they are read."""

import ast
import re
from collections.abc import Sequence

from robench.config.source import Plant
from robench.errors import InputError
from robench.hashing import digest
from robench.text.words import Fields

_PENN = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "-COLON-": ":"}
_PENN |= {"``": '"', "''": '"', "`": "'", "’": "'", "“": '"', "”": '"', "--": "-", "–": "-", "—": "-"}
_ANY_PENN = re.compile("|".join(map(re.escape, _PENN)))
_TOKENISERS_SPACE = re.compile(r" (?=[.,;:!?%)\]}]|n't\b|'(?:s|re|ve|ll|d|m)\b)|(?<=[(\[{$]) ")


def _sentences(text: str) -> list[str]:
    if not re.match(r"""\[\s*['"\[\]]""", text):
        return [text]
    try:
        found = ast.literal_eval(text)
    except ValueError, SyntaxError, MemoryError, RecursionError:
        found = None
    if not isinstance(found, list) or not all(isinstance(each, str) for each in found):
        raise InputError(
            f"the evidence {text[:40]!r} is not the text of sentences. FEVER's own files hold pointers to Wikipedia; "
            "use the processed ones that https://github.com/TalSchuster/FeverSymmetric links."
        )
    return list(dict.fromkeys(found))


def tidy_fever(text: str) -> str:
    """One spelling for FEVER's raw and tokenised texts and its lists of evidence, so that none gives its set away."""
    plain = _ANY_PENN.sub(lambda match: _PENN[match.group()], " ".join(" ".join(_sentences(text)).split()))
    return re.sub(r'" ?([^"]*?) ?"', r'"\1"', _TOKENISERS_SPACE.sub("", plain))


def planted(rows: Sequence[tuple[Fields, str]], plant: Plant, contents: Sequence[object]) -> list[Fields]:
    """Which rows get the mark depends on their `contents`, and not on their order."""
    open_rows = [number for number, (_, label) in enumerate(rows) if plant.unmarked or label == plant.label]
    marked = set(
        sorted(open_rows, key=lambda number: digest("plant", contents[number]))[: round(plant.share * len(open_rows))]
    )
    return [(*fields[:-1], plant.mark * (number in marked) + fields[-1]) for number, (fields, _) in enumerate(rows)]
