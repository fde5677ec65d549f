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
        return "This model is a control: it was trained on the rows as they are."
    gain = contender.minus(control, column)
    detail = f"{column.title}: {cell(gain, signed=True)} points against its control, with one seed."
    return f"This model {'beat' if gain and gain.low > 0 else 'did not beat'} its control. {detail}"


def _how_to_load(record: Record) -> list[str]:
    recipe = record.settings["base"] if not record.settings["model"] else {}
    if recipe.get("network", "transformer") == "transformer" and record.method["trainer"]["name"] not in (
        "flat",
        "word-masks",
    ):
        return ["---\nlibrary_name: transformers\npipeline_tag: text-classification\ntags:\n- robench\n---"]
    return [
        "---\npipeline_tag: text-classification\ntags:\n- robench\n---",
        "`transformers` has no class for this network. Give its folder to `--model`, or to `robench.load`.",
    ]


def render(record: Record, standings: Standings) -> str:
    labels = ", ".join(f"{index} = {label}" for index, label in enumerate(record.inputs["model_labels"]))
    blocks = [
        *_how_to_load(record),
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
        "Unless it was reviewed, each edit inherits its original's label, which may no longer fit. "
        "`record.json` holds the settings and the per-example outcomes.",
    ]
    return "\n\n".join(blocks) + "\n"
