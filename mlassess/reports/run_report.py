"""A run's report, section by section."""

from collections.abc import Iterator

from mlassess.metrics import METRICS
from mlassess.record import (
    ClassReport,
    ClassScores,
    GateResult,
    Record,
    Unfinished,
    describe_fitted,
    headline_part,
    is_trained,
    metric_names,
)
from mlassess.reports import insights
from mlassess.reports.backtest import backtest
from mlassess.reports.blocks import (
    Block,
    Command,
    Heading,
    Item,
    Items,
    Paragraph,
    TextTable,
    Tone,
    notes,
)
from mlassess.reports.text import as_yaml, interval, number, override, plural, rounded, share

PART_NAMES = {
    "baseline": "baseline",
    "train": "train",
    "oob": "out-of-bag",
    "validation": "validation",
    "test": "test",
}
CLASS_HEADER = ["", "precision", "recall", "f1-score", "support"]
_CHANGES: dict[str, tuple[str, Tone]] = {
    "worse": ("Yes: its {} is worse than when it was validated, beyond chance.", "bad"),
    "better": ("No: its {} is better than when it was validated.", "good"),
    "equivalent": ("No: its {} is no worse than when it was validated.", "good"),
    "inconclusive": ("Not that these rows show: the change in {} may be chance.", "plain"),
}
_WIDTH = 80
_MOST_CLASSES, _MOST_CONFUSIONS, _MOST_LABEL = 40, 10, 12


def run_report(record: Record | Unfinished) -> Iterator[Block]:
    yield Heading(f"{record['name']}  ({record['id']})")
    if record["status"] != "finished":
        reason = f": {record['error']}" if "error" in record else "."
        yield Paragraph(f"No results. The run's status is {record['status']}{reason}", "bad")
        return
    sections = (facts, scores, if_new, change, decisions, folds, members, test_scores, classes)
    learnt = (insights.gains, insights.coefficients, insights.reliance, insights.weak_spots)
    for section in (*sections, backtest, *learnt, slices, warnings, findings, gates):
        yield from section(record)


def part_name(record: Record, part: str) -> str:
    return "new" if part == "validation" and "evaluates" in record else PART_NAMES[part]


def facts(record: Record) -> Iterator[Block]:
    rows, labels = record["rows"], record.get("classes", [])
    counts = [f"{rows[part]:,} {part}" for part in ("train", "validation") if rows.get(part)]
    if "evaluates" in record:
        counts = [f"{rows['validation']:,} new"]
    others = {
        "learnt": "left out as a model learnt from them",
        "test": f"sealed test ({plural(record['test_looks'], 'look')})",
        "without_target": "left out for having no target",
        "undated": "set aside for having no date",
    }
    counts += [f"{rows[part]:,} {what}" for part, what in others.items() if rows.get(part)]
    target = f"{record['data']['target']} ({record['task']}"
    if labels:
        target += (
            f', positive class "{labels[1]}"' if len(labels) == 2 else f", {len(labels)} classes"
        )
    source = record.get("evaluates")
    items = [
        Item("Target", target + ")"),
        Item("Model", record["model"] + (f", of run {source}" if source else "")),
        Item("Split", record["split"], detail=record.get("split_reason", "")),
        Item("Rows", ", ".join(counts)),
    ]
    if rows.get("fitted") and rows["validation"] and "evaluates" not in record:
        items.append(Item("Saved", f"the model that learnt from {describe_fitted(record)}"))
    if calibration := record.get("calibration"):
        items.append(Item("Outputs", calibration))
    if threshold := record.get("threshold"):
        text = f"{number(threshold['value'])}, {threshold['chosen']}"
        if "folds" in threshold:
            text += f"; each fold tuned its own: {', '.join(map(number, threshold['folds']))}"
        if "refitted" in threshold:
            text += f"; the refitted model tuned its own: {number(threshold['refitted'])}"
        items.append(Item("Threshold", text))
    if seconds := record.get("seconds"):
        fitting = f", {seconds['fit']:.1f} s of it fitting" if "fit" in seconds else ""
        items.append(Item("Time", f"{sum(seconds.values()):.1f} s{fitting}"))
    yield Items(items)


def scores(record: Record) -> Iterator[Block]:
    metrics = record["metrics"]
    parts = [part for part in PART_NAMES if part in metrics and part != "test"]
    header = ["metric", *(part_name(record, part) for part in parts)]
    rows = [
        [name, *(number(metrics[p][name]["value"]) for p in parts)] for name in metric_names(record)
    ]
    if "validation" not in metrics:
        yield TextTable(header, rows, stressed=len(parts))
        yield Paragraph(
            "No validation rows: a training score says little about new ones.", "warning"
        )
        return
    for row in rows:
        row.append(interval(metrics["validation"][row[0]]))
    yield TextTable([*header, "95% interval"], rows, stressed=len(parts))
    method = record.get("intervals", {}).get("validation", "")
    yield Paragraph(f"Intervals: {method}. {_seed_noise(record)}".strip(), "faint")


def if_new(record: Record) -> Iterator[Block]:
    """The main score on rows that are new in a way that the validation rows are not."""
    name = metric_names(record)[0]
    for entry in record.get("if_new", []):
        columns = " and ".join(entry["columns"])
        rows = {
            "group": f"a new {columns}",
            "time": f"rows with a later {columns}",
            "order": "rows further on in the file",
            "neighbours": "rows with no near copy in the table" + f" by {columns}" * bool(columns),
        }[entry["kind"]]
        keys = " ".join(override(f"split.{key}", value) for key, value in entry["keys"].items())
        yield Paragraph(
            f"For {rows}, expect {name} to be about {rounded(entry['value'])} (estimated with a "
            "cheaper model)." + f" To make that the main score, set {keys}." * bool(keys),
            "warning",
        )


def change(record: Record) -> Iterator[Block]:
    """For a run made by `evaluate`: has the model got worse?"""
    if not (changes := record.get("change")):
        return
    name, now = metric_names(record)[0], record["metrics"]["validation"]
    answer, tone = _CHANGES[changes[name]["verdict"]]
    yield Heading("Has the model got worse?")
    answer = answer.format(name)
    worse = [metric for metric, one in changes.items() if one["verdict"] == "worse"]
    if worse and name not in worse:
        answer, tone = f"{answer} But by {' and '.join(worse)} it is worse, beyond chance.", "bad"
    yield Paragraph(answer, tone)
    rows = [
        [
            metric,
            number(one["validated"]["value"]),
            number(now[metric]["value"]),
            number(one["difference"]["value"], signed=True),
            interval(one["difference"], signed=True),
        ]
        for metric, one in changes.items()
    ]
    yield TextTable(["metric", "validated", "new", "change", "95% interval"], rows, stressed=3)
    for metric in changes:
        if METRICS[metric].best_at_zero:
            yield Paragraph(f"The change in {metric} is that of its distance from 0.", "faint")


def decisions(record: Record) -> Iterator[Block]:
    """What to expect of `predict`: the cost of its errors, or the reach of its intervals."""
    costs = record.get("costs", {})
    for part in (headline_part(record), "test"):
        if cost := costs.get(part):
            yield Paragraph(
                f"Expected cost: {number(cost['value'])} a row on the {part_name(record, part)} "
                f"rows, against {number(cost['baseline'])} for the cheaper constant answer."
            )
    for part in (headline_part(record), "test"):
        if shares := record.get("quantile_shares", {}).get(part):
            equal = f", and {share(shares['equal'])} on it" * bool(shares["equal"])
            yield Paragraph(
                f"Quantile {shares['quantile']:g}: {share(shares['below'])} of the "
                f"{part_name(record, part)} rows lie below their prediction{equal}."
            )
    if held := record.get("prediction_intervals"):
        by_time = record["config"]["split"]["type"] == "time"
        command = "forecast" if "backtest" in record else "predict"
        yield Paragraph(
            f"Prediction intervals ({command} --interval {held['level']:g}) held "
            f"{share(held['coverage'])} of {held['rows']:,} {'later ' * by_time}rows that did not "
            f"set them, and were {number(held['width'])} wide on average."
            + " Errors may change with time, so the future's share cannot be promised."
            * by_time
        )


def _seed_noise(record: Record) -> str:
    noise, name = record.get("seed_noise"), metric_names(record)[0]
    if noise is None or noise["method"] == "deterministic":
        return ""
    if noise["method"] == "unknown":
        return "Seed noise is not measured."
    source = (
        "jackknife" if noise["method"] == "jackknife" else plural(noise.get("count", 0), "seed")
    )
    return f"Seed noise of {name}: sd {number(noise.get('sd', {}).get(name))} ({source})."


def folds(record: Record) -> Iterator[Block]:
    if "folds" not in record:
        return
    lines = [(str(at), scores) for at, scores in enumerate(record["folds"], 1)]
    summary = record.get("fold_summary", {})
    lines += [
        (stat, {name: summary[name].get(stat) for name in summary}) for stat in ("mean", "sd")
    ]
    yield Heading("Folds")
    for names in _fitting_groups(metric_names(record)):
        rows = [[label, *(number(values.get(name)) for name in names)] for label, values in lines]
        yield TextTable(["fold", *names], rows)
    yield Paragraph("The validation column above pools every fold's predictions.", "faint")


def members(record: Record) -> Iterator[Block]:
    if not (blended := record.get("members")):
        return
    name = metric_names(record)[0]
    yield Heading("Members")
    rows = [[one["name"], f"{one['weight']:.2f}", number(one["value"])] for one in blended]
    yield TextTable(["member", "weight", f"inner {name}"], rows)
    scored = {at: one["value"] for at, one in enumerate(blended) if one["value"] is not None}
    if scored:
        best = blended[min(scored, key=lambda at: METRICS[name].badness(scored[at]))]
        if "config" in best:
            yield Paragraph(
                f"The best single member is {best['name']}. To train it alone:", "faint"
            )
            yield Command(as_yaml({"model": best["config"]}))


def _fitting_groups(names: list[str]) -> list[list[str]]:
    """The metrics in one table if that fits the width, or else four to a table."""
    if sum(max(len(name), 9) + 2 for name in names) < _WIDTH - 4:
        return [names]
    return [names[start : start + 4] for start in range(0, len(names), 4)]


def test_scores(record: Record) -> Iterator[Block]:
    if scored := record["metrics"].get("test"):
        yield Heading("Sealed test rows")
        rows = [[name, number(one["value"]), interval(one)] for name, one in scored.items()]
        yield TextTable(["metric", "test", "95% interval"], rows, stressed=1)
        yield Paragraph(f"Intervals: {record.get('intervals', {}).get('test')}.", "faint")


def classes(record: Record) -> Iterator[Block]:
    reports = record.get("class_reports", {})
    for part in (headline_part(record), "test"):
        if part in reports:
            yield Heading(f"Classes ({part_name(record, part)} rows)")
            yield from class_table(reports[part])
            yield from _confusion(reports[part])


def class_table(report: ClassReport) -> Iterator[Block]:
    shown = every = report["per_class"]
    if len(every) > _MOST_CLASSES:
        shown = sorted(every, key=lambda one: one["f1"] or 0)[: _MOST_CLASSES // 2]
        yield Paragraph(
            f"The {len(shown)} weakest of {len(every):,} classes; --json has all.", "faint"
        )
    accuracy = ["accuracy", "", "", number(report["accuracy"]), f"{report['macro']['support']:,}"]
    averages = map(class_line, (report["macro"], report["weighted"]))
    yield TextTable(CLASS_HEADER, [*map(class_line, shown), accuracy, *averages])


def class_line(scores: ClassScores) -> list[str]:
    shares = (scores["precision"], scores["recall"], scores["f1"])
    return [scores["label"], *map(number, shares), f"{scores['support']:,}"]


def _confusion(report: ClassReport) -> Iterator[Block]:
    labels, matrix = [one["label"] for one in report["per_class"]], report["confusion_matrix"]
    widths = [
        max(len(label), len(f"{max(column):,}"))
        for label, *column in zip(labels, *matrix, strict=False)
    ]
    header = labels
    if sum(widths) + 2 * len(widths) + max(map(len, labels)) > _WIDTH:  # number the columns instead
        header = [f"#{at}" for at in range(1, len(labels) + 1)]
        labels = [
            f"{mark} {label[:_MOST_LABEL]}" for mark, label in zip(header, labels, strict=True)
        ]
        widths = [max(3, len(f"{max(column):,}")) for column in zip(*matrix, strict=False)]
    if sum(widths) + 2 * len(widths) + max(map(len, labels)) <= _WIDTH:
        yield Heading("Confusion matrix (rows are the truth, columns the prediction)")
        yield TextTable(
            ["", *header],
            [[label, *(f"{n:,}" for n in row)] for label, row in zip(labels, matrix, strict=False)],
        )
        return
    cells = [
        (count, true["label"], predicted["label"])
        for true, row in zip(report["per_class"], matrix, strict=False)
        for predicted, count in zip(report["per_class"], row, strict=False)
        if count and true is not predicted
    ]
    commonest = sorted(cells, key=lambda cell: -cell[0])[:_MOST_CONFUSIONS]
    yield Heading("Commonest confusions (the whole matrix is in --json and --html)")
    yield TextTable(["truth", "predicted", "rows"], [[t, p, f"{n:,}"] for n, t, p in commonest], 2)


def slices(record: Record) -> Iterator[Block]:
    if by := record.get("by"):
        yield Heading(f"{part_name(record, 'validation').capitalize()} rows by {by['column']}")
        for name in metric_names(record):
            rows = [
                [one["slice"], f"{one['rows']:,}", number(score["value"]), interval(score)]
                for one in by["slices"]
                for score in [one["metrics"][name]]
            ]
            yield TextTable([by["column"], "rows", name, "95% interval"], rows, stressed=2)
        yield from insights.rates(by)


def warnings(record: Record) -> Iterator[Block]:
    return notes(record["warnings"])


def findings(record: Record) -> Iterator[Block]:
    if raised := record["findings"]:
        yield Heading("Findings")
        yield Items([Item(one["code"], one["message"], "warning", one["advice"]) for one in raised])
        if is_trained(record):
            yield Paragraph(
                f"To silence one, add to the config: silence: [{raised[0]['code']}]", "faint"
            )


def gates(record: Record) -> Iterator[Block]:
    if results := record["gates"]:
        yield Heading("Gates")
        yield Items([gate_item(gate) for gate in results])


def gate_item(gate: GateResult) -> Item:
    if gate["passed"]:
        return Item("passed", gate["rule"], "good", gate["message"])
    return Item("FAILED", gate["rule"], "bad", gate["message"])
