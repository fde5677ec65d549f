"""The card that goes with an exported model."""

from robench.records.record import Record
from robench.registry import defences
from robench.reporting import grids
from robench.reporting.formats import cell, escape, markdown_table
from robench.reporting.frame import Frame
from robench.reporting.remarks import remarks, setting
from robench.reporting.tables import ResultTable


def verdict(table: ResultTable, record: Record) -> str:
    method = next(method for method in table.methods if method.first.method_id == record.method_id)
    control, column = table.control(method), table.headline[0]
    if method.collapsed:
        return "This model has collapsed: it gives nearly every row the same class. Do not use it."
    if not control:
        return "This model is a control: it was trained on the rows as they are."
    gain = method.minus(control, column)
    detail = f"{column.title}: {cell(gain, signed=True)} points against its control, with one seed."
    if not gain or gain.low <= 0:
        return f"This model did not beat its control. {detail}"
    net = method.minus(table.untrained, column) if table.untrained else None
    if net and net.low <= 0:
        return f"This model beat its control, but not the model before it ({cell(net, signed=True)} points). {detail}"
    return f"This model beat its control. {detail}"


def render(record: Record, table: ResultTable, verdict: str, is_own_network: bool, has_pairs: bool) -> str:
    ours = [name for name in record.method.defences if not defences[name].traits.in_transformers]
    labels = ", ".join(f"{index} = {label}" for index, label in enumerate(record.model_labels))
    library = "" if is_own_network else "library_name: transformers\n"
    blocks = [
        f"---\n{library}pipeline_tag: text-classification\ntags:\n- robench\n---",
        "`transformers` has no class for this network. Give its folder to `--model`, or to `robench.load`."
        if is_own_network
        else "",
        f"# {escape(record.base_model.name)}, trained with {escape(record.name)}",
        f"**{escape(verdict)}**",
        f"The figures hold with `robench.load`, which applies {' and '.join(ours)}. Plain `transformers` does not."
        if ours
        else "",
        escape(f"Suite {record.suite}, preset {record.preset}, seed {record.seed}. {setting(table)}"),
        *(f"> {escape(remark)}" for remark in remarks(table)),
        escape(f"Labels: {labels}."),
        "## Before and after",
        "`untrained` is the model before. Rates are in percent, with 95% intervals. Differences are paired.",
        *(markdown_table(grids.details(Frame(table), section)) for section in table.sections[:2]),
        "## Training",
        markdown_table(grids.training(table)),
        "`pairs.jsonl` holds the sampled rows and their edits, so the training data's licence applies to it. "
        "Unless it was reviewed or relabelled, each edit inherits its original's label, which may no longer fit."
        if has_pairs
        else "",
        "`record.json` holds the settings and the per-example outcomes.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
