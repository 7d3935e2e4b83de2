"""The sections of a run's report that say where it is weak, and how to act on it."""

from collections.abc import Iterator

from mlassess.record import Estimate, Record, Slices, WeakSpot
from mlassess.reports.blocks import Block, Heading, Paragraph, TextTable
from mlassess.reports.text import joined, number, plural, rounded, share

_MOST_NAMED = 5


def weak_spots(record: Record) -> Iterator[Block]:
    if "weak_spots" not in record:
        return
    yield Heading("Weak spots")
    for spot in record["weak_spots"]:
        where = f"Where {spot['column']} is {spot['level']} ({plural(spot['rows'], 'row')})"
        yield Paragraph(f"{where}, {_weakness(spot, record.get('classes', []))}.", "warning")
    if not record["weak_spots"]:
        yield Paragraph("None: no segment of one column has clearly larger or one-sided errors.")


def _weakness(spot: WeakSpot, classes: list[str]) -> str:
    if spot["kind"] == "larger":
        error, elsewhere = spot["error"], spot["error_elsewhere"]
        if classes:
            return f"{share(error)} of the answers are wrong, against {share(elsewhere)} elsewhere"
        text = f"predictions are off by {rounded(error)} on average"
        if "relative" in spot:
            return f"{text}: in proportion, {spot['relative']:.1f} times as much as elsewhere"
        return f"{text}, against {rounded(elsewhere)} elsewhere"
    predicted, actual, side = spot["predicted"], spot["actual"], spot["kind"].replace("_", " ")
    if classes:
        return (
            f'the probability of "{classes[1]}" is {side}: {share(predicted)} on average, against '
            f"a true {share(actual)}"
        )
    miss = abs(predicted - actual)
    if "relative" in spot:
        typical = share(abs(spot["relative"] - 1))
        return f"predictions are typically {typical} {side}, and by {rounded(miss)} on average"
    relative = f" ({share(miss / actual)})" if min(predicted, actual) > 0 else ""
    return f"predictions are {rounded(miss)} {side} on average{relative}"


def reliance(record: Record) -> Iterator[Block]:
    clear = [one["column"] for one in record.get("importance", []) if (one["low"] or 0) > 0]
    if clear:
        yield Paragraph(f"The model relies most on {joined(clear[:_MOST_NAMED])}.")


def gains(record: Record) -> Iterator[Block]:
    if table := record.get("gains"):
        yield Heading(f'Picking the rows likeliest to be "{record["classes"][1]}"')
        shares = ([one["picked"], one["recall"], one["precision"]] for one in table)
        rows = [
            [number(one["threshold"]), *map(share, own), f"{one['lift']:.1f}"]
            for one, own in zip(table, shares, strict=True)
        ]
        yield TextTable(["threshold", "rows picked", "positives caught", "precision", "lift"], rows)


def coefficients(record: Record) -> Iterator[Block]:
    if not (found := record.get("coefficients")):
        return
    classes, target = record.get("classes", []), record["data"]["target"]
    yield Heading("Coefficients")
    header = ["column", "change", *(classes if len(classes) > 2 else ["coefficient"])]
    rows = [
        [one["column"], one["term"], *(number(value, signed=True) for value in one["values"])]
        for one in found
    ]
    yield TextTable(header, rows, text_columns=2)
    scale = f"the log of {target}" if found[0].get("in_logs") else target
    if classes:
        whose = f'"{classes[1]}"' if len(classes) == 2 else "each class"
        scale = f"the model's score for {whose} (in a logistic regression, the log-odds)"
    yield Paragraph(
        f"How far each change moves {scale}, all else unchanged; the strongest come first. Where "
        "a number has a curve, this is its slope from the 10th to the 90th percentile.",
        "faint",
    )


def rates(by: Slices) -> Iterator[Block]:
    """Of `report --by`, for two classes."""
    slices = [one for one in by["slices"] if "rates" in one]
    rows = [[one["slice"], *map(_rate, one["rates"].values())] for one in slices]
    if rows:
        yield TextTable([by["column"], "called positive", "false positive rate", "recall"], rows)
        yield Paragraph("In brackets are 95% intervals.", "faint")


def _rate(rate: Estimate) -> str:
    ends = rate["value"], rate["low"], rate["high"]
    value, low, high = ("n/a" if end is None else share(end) for end in ends)
    return value if rate["low"] is None else f"{value} ({low} to {high})"
