"""The card that goes with an exported model."""

from robench.config.record import Record
from robench.reporting import grids
from robench.reporting.columns import sections
from robench.reporting.formats import cell, escape, markdown_table
from robench.reporting.standings import Standings


def verdict(standings: Standings, record: Record) -> str:
    contender = next(each for each in standings.contenders if each.first.method_id == record.method_id)
    control, column = standings.control(contender), standings.headline[0]
    if contender.collapsed:
        return "This model has collapsed: it gives nearly every row the same class. Do not use it."
    if not control:
        return "This model is a control: it was trained on the sampled rows without edits."
    gain = contender.minus(control, column)
    detail = f"{column.title}: {cell(gain, signed=True)} points against the same training without edits, with one seed."
    return f"This model {'beat' if gain and gain.low > 0 else 'did not beat'} its control. {detail}"


def render(record: Record, standings: Standings) -> str:
    labels = ", ".join(f"{index} = {label}" for index, label in enumerate(record.inputs["model_labels"]))
    blocks = [
        "---\nlibrary_name: transformers\npipeline_tag: text-classification\ntags:\n- robench\n---",
        f"# {escape(record.base_model['name'])}, trained with {escape(record.name)}",
        f"**{escape(verdict(standings, record))}**",
        escape(f"Suite {record.suite}, preset {record.preset}, seed {record.seed}. {grids.setting(standings)}"),
        *(f"> {escape(remark)}" for remark in grids.remarks(standings)),
        escape(f"Labels: {labels}."),
        "## Before and after",
        "`untrained` is the model before. Rates are in percent, with 95% intervals. Differences are paired.",
        markdown_table(grids.details(standings, standings.headline)),
        markdown_table(grids.details(standings, sections(record)["Accuracy"])),
        "## Training",
        markdown_table(grids.training(standings)),
        "`pairs.jsonl` holds the sampled rows and their edits, so the training data's licence applies to it. "
        "Each edit inherits its original's label, and nobody has checked that the label still fits. "
        "`record.json` holds the settings and the per-example outcomes.",
    ]
    return "\n\n".join(blocks) + "\n"
