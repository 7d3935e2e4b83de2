"""What `monitor` found, as blocks."""

from collections.abc import Iterator

from mlassess.errors import listing
from mlassess.record import ColumnShift, Monitoring
from mlassess.reports.blocks import Block, Heading, Item, Items, Paragraph, TextTable, notes
from mlassess.reports.run_report import gate_item
from mlassess.reports.text import interval, number, plural, rounded

_LEADING, _MOST_SHOWN = 8, 20


def monitoring_report(result: Monitoring) -> Iterator[Block]:
    yield Heading(title(result))
    yield Paragraph(subtitle(result), "faint")
    yield Paragraph(summary(result))
    yield from verdict(result)
    yield Heading("Columns")
    yield from columns(result)
    yield Heading("Predictions")
    yield from predictions(result)
    yield Heading("The score to expect")
    yield from expected(result)


def title(result: Monitoring) -> str:
    return f"{result['name']} on {result['source']}: {'no alarm' if result['passed'] else 'ALARM'}"


def subtitle(result: Monitoring) -> str:
    text = f"Run {result['run']}; {plural(result['rows'], 'new row')}"
    if result["sampled"] < result["rows"]:
        text += f", judged by a sample of {result['sampled']:,}"
    return text


def summary(result: Monitoring) -> str:
    drifted = [one["column"] for one in result["columns"] if one["drifted"]]
    rows = f"differ in {listing(drifted)} from" if drifted else "are like"
    predicted = "have moved" if result["predictions"]["drifted"] else "are spread as usual"
    return f"The new rows {rows} those that the model learnt from. Its predictions {predicted}."


def verdict(result: Monitoring) -> Iterator[Block]:
    items = [gate_item(gate) for gate in result["gates"]]
    items += [Item("Advice", found["advice"], "warning") for found in result["findings"]]
    if items:
        yield Items(items)
    yield from notes(result["warnings"])


def shown_columns(result: Monitoring) -> list[ColumnShift]:
    """The most important ones, and those that drifted."""
    ranked = enumerate(result["columns"])
    return [one for rank, one in ranked if rank < _LEADING or one["drifted"]][:_MOST_SHOWN]


def columns(result: Monitoring) -> Iterator[Block]:
    shown = shown_columns(result)
    rows = [
        [
            one["column"],
            "yes" if one["drifted"] else "no",
            f"{one['importance']:.0%}",
            f"{one['distance']:.2f}",
        ]
        for one in shown
    ]
    yield TextTable(["column", "drifted", "importance", "distance"], rows, text_columns=2)
    changes = [Item(one["column"], one["change"], "warning") for one in shown if one["drifted"]]
    if changes:
        yield Items(changes)
    yield Paragraph(
        f"{len(shown):,} of {plural(len(result['columns']), 'column')}. Importance is the column's "
        "share of what moves the predictions. Distance goes from 0 (like training) to 1 (apart); "
        "it is drift only beyond what chance, new groups or the season explain.",
        "faint",
    )


def predictions(result: Monitoring) -> Iterator[Block]:
    shift = result["predictions"]
    usual, now = (rounded(deciles[4]) for deciles in (shift["usual_deciles"], shift["deciles"]))
    yield Paragraph(
        f"The median {shift['of']} is {now}, where {usual} is usual. The distance is "
        f"{shift['distance']:.2f}: {'drift' if shift['drifted'] else 'no drift'}."
    )


def expected(result: Monitoring) -> Iterator[Block]:
    if not result["expected"]:
        yield Paragraph("It can be estimated only for classes, by a run with held-out rows.")
        return
    rows = [
        [name, number(result["validated"][name]["value"]), number(one["value"]), interval(one)]
        for name, one in result["expected"].items()
    ]
    yield TextTable(["metric", "validated", "expected", "95% interval"], rows, stressed=2)
    yield Paragraph(
        "This holds if the calibrated probabilities still come true. It cannot see a change in how "
        "the columns relate to the target, or the harm of a wrongly recorded column: the model "
        "stays confident. Only mlassess evaluate, with labels, can.",
        "warning" if result["findings"] else "faint",
    )
