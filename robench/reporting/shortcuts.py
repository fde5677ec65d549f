"""What `robench shortcuts` prints."""

from collections.abc import Mapping
from typing import Any

from robench.metrics.intervals import Estimate
from robench.reporting.formats import cell, number, terminal_table


def _figure(found: Mapping[str, Any]) -> str:
    return cell(Estimate(found["value"], found["low"], found["high"]))


def _words(summary: Mapping[str, Any]) -> list[str]:
    if not summary["words"]:
        return [f"No word is tied to a label beyond chance in these {summary['n']:,} rows."]
    grid = [["Label", "Word", "In", "Rows", "With the label", "All rows", "Top attribution"]]
    grid += [
        [
            *(each["label"], each["word"], each["field"], f"{each['rows']:,}"),
            *(number(each["label_share"]), number(each["label_share_overall"])),
            f"{each['on_top']} of {each['explained']}",
        ]
        for each in summary["words"]
    ]
    blocks = [
        f"{summary['tied_words']:,} word(s) are tied to a label beyond chance in {summary['n']:,} rows. These carry "
        "the most information. Only you can say which are a reason for the label, and which a shortcut.",
        terminal_table(grid),
    ]
    if top := summary["top_attribution"]:
        blocks.append(
            f"The top attribution is one of these, for the row's own label, in {_figure(top)}% of {top['n']} rows. "
            f"A word at random would be in {number(top['chance'])}%."
        )
    return blocks


def _fields(fields: Mapping[str, Any]) -> list[str]:
    leaning = [["Field", "Label", "Holds the top attribution", "At random"]]
    alone = [["Field", "Accuracy from it alone", "Commonest label", "Gives the label away"]]
    for name, each in fields.items():
        own = each["alone"]
        alone.append([name, _figure(own), number(own["majority"]), "yes" if own["above_majority"] else "no sign"])
        leaning += [
            [name, label, _figure(top), number(top["chance"])] for label, top in each["top_attribution"].items() if top
        ]
    return [terminal_table(leaning), terminal_table(alone)] if fields else []


def for_terminal(summary: Mapping[str, Any]) -> str:
    return "\n\n".join([*_words(summary), *_fields(summary["fields"]), "Rates are in percent, with 95% intervals."])
