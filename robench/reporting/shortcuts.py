"""What `robench shortcuts` prints."""

from robench.reporting.formats import cell, number, terminal_table
from robench.reporting.summary import Summary
from robench.stats.intervals import Estimate


def _figure(figure: Summary) -> str:
    return cell(Estimate(figure["value"], figure["low"], figure["high"]))


def _words(summary: Summary) -> list[str]:
    if not summary["words"]:
        return [f"No word is tied to a label beyond chance in these {summary['n']:,} rows."]
    grid = [["Label", "Word", "In", "Rows", "With the label", "All rows", "Top attribution"]]
    grid += [
        [
            *(row["label"], row["word"], row["field"], f"{row['rows']:,}"),
            *(number(row["label_share"]), number(row["label_share_overall"])),
            f"{row['on_top']} of {row['explained']}",
        ]
        for row in summary["words"]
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


def _fields(fields: Summary) -> list[str]:
    leaning = [["Field", "Label", "Holds the top attribution", "At random"]]
    alone = [["Field", "Accuracy from it alone", "Commonest label", "Gives the label away"]]
    for name, row in fields.items():
        score = row["alone"]
        alone.append([name, _figure(score), number(score["majority"]), "yes" if score["above_majority"] else "no sign"])
        leaning += [
            [name, label, _figure(top), number(top["chance"])] for label, top in row["top_attribution"].items() if top
        ]
    return [terminal_table(leaning), terminal_table(alone)] if fields else []


def for_terminal(summary: Summary) -> str:
    return "\n\n".join([*_words(summary), *_fields(summary["fields"]), "Rates are in percent, with 95% intervals."])
