"""NLI rows made from templates, with labels that are true by construction. No two splits share a template."""

from robench.data.table import Table
from robench.hashing import digest

E, N, C = "entailment", "neutral", "contradiction"
ROWS_PER_TEMPLATE = 12

PEOPLE = ["baker", "pilot", "nurse", "farmer", "painter", "teacher", "singer", "driver", "tailor", "dentist"]
THINGS = ["basket", "ladder", "lamp", "bicycle", "blanket", "mirror", "kettle", "suitcase", "guitar", "camera"]
PLACES = ["market", "station", "library", "harbour", "museum", "bakery", "theatre", "garden"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
ACTIONS = [("buy", "bought"), ("repair", "repaired"), ("carry", "carried"), ("clean", "cleaned"), ("sell", "sold")]
MEETINGS = ["thanked", "followed", "called", "greeted", "helped", "praised"]
OPPOSITES = [("heavy", "light"), ("cheap", "expensive"), ("clean", "dirty"), ("large", "small"), ("wet", "dry")]

TEMPLATES = {
    "train": [
        ("The {a} {did} a {thing} at the {place} on {day}.", "The {a} {did} a {thing}.", E),
        ("The {a} and the {b} walked to the {place}.", "The {b} walked to the {place}.", E),
        ("The {a} {did} a {such} {thing} yesterday.", "Someone {did} a {thing}.", E),
        ("The {a} managed to {do} the {thing}.", "The {a} {did} the {thing}.", E),
        ("The {a} {met} the {b} near the {place}.", "The {b} was {met} by the {a}.", E),
        ("The {a} {did} a {thing}.", "The {a} {did} a {thing} on {day}.", N),
        ("The {a} walked to the {place}.", "The {a} walked to the {place} with the {b}.", N),
        ("The {a} hopes to {do} a {thing}.", "The {a} will {do} a {thing} on {day}.", N),
        ("Someone {met} the {b} at the {place}.", "The {a} {met} the {b}.", N),
        ("The {a} owns a {thing}.", "The {a} owns a {such} {thing}.", N),
        ("The {a} {did} the {thing} on {day}.", "The {a} did not {do} the {thing} on {day}.", C),
        ("The {thing} at the {place} is {such}.", "The {thing} at the {place} is {opposite}.", C),
        ("The {a} stayed at home all day on {day}.", "The {a} went to the {place} on {day}.", C),
        ("The {a} {met} the {b} at the {place}.", "Nobody {met} the {b}.", C),
        ("The {a} failed to {do} the {thing}.", "The {a} {did} the {thing}.", C),
    ],
    "validation": [
        ("After lunch, the {a} {did} the {thing}.", "The {a} {did} the {thing}.", E),
        ("The {a} lives next to the {place}.", "The {a} lives near the {place}.", E),
        ("The {a} is waiting at the {place}.", "The {a} is waiting for the {b}.", N),
        ("The {a} found a {thing}.", "The {a} found a {thing} behind the {place}.", N),
        ("The {a} has never seen the {place}.", "The {a} saw the {place} on {day}.", C),
        ("The {place} was closed all day on {day}.", "The {place} was open on {day}.", C),
    ],
    "test": [
        ("On {day} the {a} quickly {did} the {such} {thing}.", "The {a} {did} the {thing} on {day}.", E),
        ("The {a} brought a {thing} and a {other} to the {place}.", "The {a} brought a {other}.", E),
        ("The {a}, who works at the {place}, {met} the {b}.", "The {a} works at the {place}.", E),
        ("Both the {a} and the {b} own a {such} {thing}.", "The {a} owns a {thing}.", E),
        ("The {a} gave the {b} a {thing} at the {place}.", "The {b} received a {thing}.", E),
        ("The {a} ran all the way to the {place} on {day}.", "The {a} went to the {place}.", E),
        ("The {a} left a {thing} at the {place}.", "The {a} left the {thing} there for a friend.", N),
        ("The {a} is talking to the {b}.", "The {a} and the {b} are discussing a {thing}.", N),
        ("The {a} visited the {place} last week.", "The {a} visited the {place} on {day}.", N),
        ("The {a} borrowed a {thing}.", "The {a} borrowed a {thing} from the {b}.", N),
        ("The {a} is looking for a {thing}.", "The {a} needs the {thing} for a party.", N),
        ("The {a} often goes to the {place}.", "The {place} is the favourite place of the {a}.", N),
        ("The {a} is asleep at home right now.", "The {a} is running to the {place} right now.", C),
        ("The only {thing} that the {a} owns is {such}.", "The {a} owns a very {opposite} {thing}.", C),
        ("The {a} arrived at the {place} before the {b}.", "The {a} arrived at the {place} after the {b}.", C),
        ("The {a} was alone in the {place} all of {day}.", "The {b} was in the {place} on {day} too.", C),
        ("The {a} has exactly two brothers and a {thing}.", "The {a} has five brothers.", C),
        ("The {a} always locks the {place} at night.", "The {a} never locks the {place}.", C),
    ],
    "syntax": [
        ("The {a} who {met} the {b} {did} a {thing}.", "The {a} {did} a {thing}.", E),
        ("The {a} was {met} by the {b}.", "The {b} {met} the {a}.", E),
        ("The {a} knows that the {b} {did} the {thing}.", "The {b} {did} the {thing}.", E),
        ("Because the {a} {did} the {thing}, the {b} smiled.", "The {a} {did} the {thing}.", E),
        ("The {a} next to the {b} {did} a {thing}.", "The {b} {did} a {thing}.", N),
        ("If the {a} {did} the {thing}, the {b} will smile.", "The {a} {did} the {thing}.", N),
        ("The {a} thinks that the {b} {did} the {thing}.", "The {b} {did} the {thing}.", N),
        ("The {a} or the {b} {did} the {thing}.", "The {a} {did} the {thing}.", N),
        ("It is false that the {a} {did} the {thing}.", "The {a} {did} the {thing}.", C),
        ("The {a} is taller than the {b}.", "The {b} is taller than the {a}.", C),
        ("The {a}, not the {b}, {did} the {thing}.", "The {b} {did} the {thing}.", C),
        ("Everyone except the {a} went to the {place}.", "The {a} went to the {place}.", C),
    ],
}


def _fill(template: str, number: int) -> dict[str, str]:
    def shuffled(options: list) -> list:
        return sorted(options, key=lambda option: digest(template, number, option))

    (a, b), (thing, other) = shuffled(PEOPLE)[:2], shuffled(THINGS)[:2]
    (do, did), (such, opposite) = shuffled(ACTIONS)[0], shuffled(OPPOSITES)[0]
    place, day, met = shuffled(PLACES)[0], shuffled(DAYS)[0], shuffled(MEETINGS)[0]
    slots = ("a", "b", "thing", "other", "do", "did", "such", "opposite", "place", "day", "met")
    return dict(zip(slots, (a, b, thing, other, do, did, such, opposite, place, day, met), strict=True))


def demo_table(split: str) -> Table:
    rows = dict.fromkeys(
        (premise.format(**slots), hypothesis.format(**slots), label, f"{split} {index}")
        for index, (premise, hypothesis, label) in enumerate(TEMPLATES[split])
        for slots in (_fill(premise, number) for number in range(ROWS_PER_TEMPLATE))
    )
    names = ("premise", "hypothesis", "label", "template")
    return Table({name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)})
