"""The report of `compare`."""

from collections.abc import Iterator

from mlassess.metrics import METRICS
from mlassess.record import Comparison, Side, rounded_up
from mlassess.reports.blocks import Block, Heading, Item, Items, Paragraph, TextTable, Tone, notes
from mlassess.reports.text import interval, number, setting

_MEANINGS = {
    "better": "NEW gains more than the margin.",
    "worse": "NEW loses more than the margin.",
    "equivalent": "a loss beyond the margin is ruled out, and no gain beyond it is shown.",
    "inconclusive": "these rows neither show a loss beyond the margin nor rule it out.",
}
_TONES: dict[str, Tone] = {"better": "good", "equivalent": "good", "worse": "bad"}


def comparison_report(comparison: Comparison) -> Iterator[Block]:
    yield Heading(f"{comparison['new']['name']} (NEW) against {comparison['base']['name']} (BASE)")
    yield from config_changes(comparison)
    yield from answer(comparison)


def answer(comparison: Comparison) -> Iterator[Block]:
    name, verdict, change = comparison["metric"], comparison["verdict"], comparison["difference"]
    direction = "lower" if METRICS[name].best_at_zero else METRICS[name].direction
    subject = f"{name}'s distance from 0" if METRICS[name].best_at_zero else name
    margin = f"{comparison['margin']:g}"
    if (least := comparison["passing_margin"]) is not None:
        margin += f"; --require not-worse passes from {rounded_up(least)}"
    items = [
        Item("Verdict", f"{verdict}: {_MEANINGS[verdict]}", _TONES.get(verdict, "warning")),
        Item("Difference", f"{number(change['value'], True)} in {subject} ({direction} is better)"),
        Item("95% interval", interval(change, signed=True)),
        Item("Margin", margin),
    ]
    if required := comparison["require"]:
        met = comparison["passed"]
        items.append(
            Item("Required", f"{required}: {'met' if met else 'NOT met'}", "good" if met else "bad")
        )
    yield Items(items)
    sides = (("BASE", comparison["base"]), ("NEW", comparison["new"]))
    rows = [[label, side["id"], number(side["value"]), _noise(side)] for label, side in sides]
    yield TextTable(["", "run", name, "seed noise (sd)"], rows, text_columns=2, stressed=2)
    yield Paragraph(
        f"{comparison['rows']:,} paired rows. Interval: {comparison['method']}.", "faint"
    )
    yield from notes(comparison["notes"])


def _noise(side: Side) -> str:
    if side["seed_sd"] is None:
        return "none" if side["seed_noise"] == "deterministic" else "unknown"
    return f"{number(side['seed_sd'])} by {side['seed_noise']}"


def config_changes(comparison: Comparison) -> Iterator[Block]:
    if changes := comparison["config_changes"]:
        rows = [[one["key"], setting(one["base"]), setting(one["new"])] for one in changes]
        yield TextTable(["what changed", "BASE", "NEW"], rows, text_columns=3)
    else:
        yield Paragraph("No key of the config changed.")
