"""The sentences round a table: how it was made, and what a reader must know before trusting it."""

from collections import defaultdict

from robench.config.base import assignments
from robench.records.record import Record
from robench.reporting.formats import cell, printable
from robench.reporting.tables import ResultTable
from robench.samplers import same_samplers

DEFENDED, ELSEWHERE = "†", "‡"


def setting(table: ResultTable, in_full: bool = True) -> str:
    """In brief, it names the attack of the headline alone."""
    record = table.example
    weights = f", with weights {record.base_model.digest[:8]}" if in_full and record.settings.base else ""
    parts, attacks = [f"Base model: {record.base_model.name}{weights}."], list(record.attacks.values())
    if not in_full:
        attacks = [attack for attack in attacks if attack.keeps_label] or attacks
    for keeps_label in dict.fromkeys(attack.keeps_label for attack in attacks):
        first, *others = (attack for attack in attacks if attack.keeps_label == keeps_label)
        names = ", ".join(attack.name for attack in (first, *others))
        parts.append(f"Attack: {names}, on {len(first.ids):,} rows of {record.sets[record.main_key].name}.")
        if not keeps_label:
            parts.append(f"Flips are model-judged by {first.judge.title}." if first.judge else "Flips are not judged.")
    if changes := assignments(record.changes_besides_model):
        parts.append(f"Changed: {', '.join(changes)}.")
    if in_full or record.environment.precision != "fp32":
        devices = " and ".join(sorted({run.environment.device for run in table.runs}))
        parts.append(f"Run on {devices} in {record.environment.precision}.")
    return " ".join(parts)


def table_title(table: ResultTable) -> str:
    record = table.example
    if table.methods == [table.untrained]:
        return f"{record.base_model.name} on {record.suite}, {record.preset}"
    return f"{record.suite}, {record.preset}"


def in_short(table: ResultTable) -> str:
    """The first method's headline figures, and how it stands against its control."""
    best = next((method for method in table.methods if method.first.control_id), table.methods[0])
    figures = "; ".join(f"{column.title} {cell(best.estimate(column))}" for column in table.headline)
    if not (control := table.control(best)) or not (gain := best.minus(control, table.headline[0])):
        return f"{figures}." if best.is_untrained else f"{best.name}: {figures}."
    verdict = "is ahead of" if gain.low > 0 else "is behind" if gain.high < 0 else "cannot be told from"
    seeds = "" if best.runs[1:] else ", with one seed"
    return f"{best.name} {verdict} its control: {cell(gain, signed=True)} points{seeds}. {figures}."


def commands(table: ResultTable) -> list[str]:
    return sorted({printable(run.command) for run in table.runs if run.command})


def _twins(table: ResultTable) -> list[str | None]:
    by_weights = defaultdict(list)
    for method in (method for method in table.methods if not method.is_untrained):
        by_weights[tuple(run.rounds[-1].weights_digest for run in method.runs)].append(method.name)
    samplers = [run.method.sampler.name for run in table.runs if run.method.sampler]
    same = ("; ".join(names) for names in by_weights.values() if len(names) > 1)
    return [
        same_samplers(samplers, table.example.settings.labels),
        *(f"These came to the same weights, so they are one method here: {names}." for names in same),
    ]


def _unseen_attacks(run: Record) -> str | None:
    trained, names = run.trained_on_candidates_from, [attack.name for attack in run.attacks.values()]
    names = [name for name in names if name != "standard"]  # whose unseen families have a column
    if not trained or len(names) < 2:
        return None
    unseen = [name for name in names if set(trained).isdisjoint(run.generators[name].candidates_from)]
    return (
        f"{run.name} was trained on candidates from {' and '.join(trained)}. "
        f"Attacks with another source, which alone count as unseen: {', '.join(unseen) or 'none'}."
    )


def _additions(table: ResultTable) -> list[str]:
    lines = []
    for method in table.methods:
        name, record, rounds = method.name, method.first, [one for run in method.runs for one in run.rounds]
        if rejected := sum(one.edits_rejected for one in rounds):
            trained = sum(one.edits_trained_on for one in rounds)
            lines.append(f"{name} left out {rejected:,} edits whose label was in doubt, and trained on {trained:,}.")
        if defences := " and ".join(record.method.defences):
            lines.append(f"{DEFENDED} {name} has {defences} in front of the model, so no family is unseen for it.")
        if record.aimed_at:
            lines.append(
                f"{name} also trains on the rows of {record.method.extra}, which are aimed at {record.aimed_at}."
            )
    return lines


def _substitutes(table: ResultTable) -> list[str]:
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for title, generator in (pair for run in table.runs for pair in run.generators.items()):
        for substitute in generator.substitutes:
            users[substitute][title] = None
    return [f"Substitute in {', '.join(titles)}: {substitute}." for substitute, titles in users.items()]


def _other_hardware(table: ResultTable) -> str | None:
    kinds = sorted({run.environment.hardware for method in table.timed_elsewhere for run in method.runs})
    names = ", ".join(method.name for method in table.timed_elsewhere)
    return f"{ELSEWHERE} The minutes of {names} are from other hardware: {'; '.join(kinds)}." if kinds else None


def cautions(table: ResultTable) -> list[str]:
    """What even an overview must say."""
    record = table.example
    lines = [record.settings.notice, "Measured on validation rows only." if record.validation_only else None]
    return list(filter(None, [*lines, str(table.backdoor or ""), _other_hardware(table)]))


def remarks(table: ResultTable) -> list[str]:
    lines: list[str | None] = [*cautions(table)]
    lines += [f"Missing: {name}. {where}" for run in table.runs for name, where in run.missing.items()]
    lines += [*_additions(table), *_twins(table), *map(_unseen_attacks, table.runs), *_substitutes(table)]
    for method in table.methods:
        for key, outcomes in method.first.outcomes.items():
            lines += outcomes.remarks(method.name, [run.outcomes[key] for run in method.runs if key in run.outcomes])
    if len({run.components.get("code") for run in table.runs}) > 1:
        lines.append("These records come from different versions of robench's code.")
    return list(dict.fromkeys(filter(None, lines)))
