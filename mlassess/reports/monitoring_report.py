"""What `monitor` found, as blocks."""

from collections.abc import Iterator

from mlassess.errors import listing
from mlassess.record import ColumnShift, Monitoring
from mlassess.reports.blocks import Block, Heading, Item, Items, Paragraph, TextTable, notes
from mlassess.reports.text import interval, number, plural, rounded

_LEADING, _MOST_SHOWN = 8, 20


def monitoring_report(result: Monitoring) -> Iterator[Block]:
    yield Heading(title(result))
    yield Paragraph(subtitle(result), "faint")
    yield Paragraph(summary(result))
    yield from verdict(result)
    for heading, blocks in (
        ("Columns", columns(result)),
        ("Predictions", predictions(result)),
        ("The score to expect", expected(result)),
    ):
        yield Heading(heading)
        yield from blocks


def title(result: Monitoring) -> str:
    return f"{result['name']} on {result['source']}: {'no alarm' if result['passed'] else 'ALARM'}"


def subtitle(result: Monitoring) -> str:
    sampled = f", judged by a sample of {result['sampled']:,}" * (
        result["sampled"] < result["rows"]
    )
    return f"Run {result['run']}; {plural(result['rows'], 'new row')}{sampled}"


def summary(result: Monitoring) -> str:
    drifted = [one["column"] for one in result["columns"] if one["drifted"]]
    rows = f"differ in {listing(drifted)} from" if drifted else "are like"
    predicted = "have moved" if result["predictions"]["drifted"] else "are spread as usual"
    return f"The new rows {rows} those that the model learnt from. Its predictions {predicted}."


def verdict(result: Monitoring) -> Iterator[Block]:
    items = [
        Item("passed", gate["rule"], "good", gate["message"])
        if gate["passed"]
        else Item("FAILED", gate["rule"], "bad", gate["message"])
        for gate in result["gates"]
    ]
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
    if changes := [
        Item(one["column"], one["change"], "warning") for one in shown if one["drifted"]
    ]:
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
