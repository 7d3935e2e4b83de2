"""A run's page: the answer first, then each section that applies."""

from collections.abc import Iterable, Iterator

import pandas as pd
import yaml

from mlassess.assessment.curves import gains
from mlassess.assessment.predictions import Predictions
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS, skill_metric
from mlassess.record import ClassReport, Record, headline_part, is_trained, metric_names
from mlassess.reports import insights, run_report
from mlassess.reports.blocks import Block, Command, Heading, Item, Items, Paragraph, TextTable
from mlassess.reports.explanation import MOST_COLUMNS, importance_table, tree_method
from mlassess.reports.html import curves, errors, probabilities
from mlassess.reports.html.backtest import backtest_pieces
from mlassess.reports.html.confusion import confusion_charts
from mlassess.reports.html.drawing import Chart, style, unweighted
from mlassess.reports.html.ensemble import ensemble_charts, holds_at_threshold, member_noun
from mlassess.reports.html.images import image_charts
from mlassess.reports.html.importance import explanation_charts, importance_chart
from mlassess.reports.html.page import Folded, Panel, Piece, Sections, Tile, Verbatim, render
from mlassess.reports.html.paths import without_folders
from mlassess.reports.html.split import split_pieces
from mlassess.reports.html.summary import findings, ranked_columns, summary
from mlassess.reports.html.tree import TreeBox, branches, tree_chart
from mlassess.reports.run_report import part_name
from mlassess.reports.text import interval, number, plural
from mlassess.store import files
from mlassess.store.diagnostics import Diagnostics, DrawnTree, read_diagnostics
from mlassess.store.explanation import Explanation, read_explanation
from mlassess.store.run import SavedRun, has_file, read_table

_MAIN_COLUMNS, _OF_A_FORECAST = 3, ["series", "time", "step"]
_NOT_HELD_OUT = {
    "oob": "This run has no validation rows, so the figures show its out-of-bag predictions.",
    "train": "This run has no validation rows, so the figures show its training rows, on "
    "which the model looks better than it is.",
}


def run_page(run: SavedRun) -> str:
    """One HTML file, which needs neither the data nor the model."""
    record = without_folders(run.record)
    subtitle = f"{record['model']} · run {run.id}"
    with style():
        return render(record["name"], subtitle, _sections(run))


def run_figures(run: SavedRun) -> list[tuple[str, bytes]]:
    """Each figure's file name and content."""
    with style():
        pieces = (piece for section in _sections(run).values() for piece in section)
        drawn = (tree_chart(piece) if isinstance(piece, TreeBox) else piece for piece in pieces)
        return [(f"{one.name}.png", one.png()) for one in drawn if isinstance(one, Chart)]


def _sections(run: SavedRun) -> Sections:
    record = without_folders(run.record)
    found, explained = read_diagnostics(run), read_explanation(run)
    predictions = load_predictions(run, headline_part(record))
    remark = unweighted(predictions)
    sections: Sections = {
        "The answer": [summary(record, predictions, explained), *_answer(record)],
        "The backtest": backtest_pieces(record, predictions),
        "What matters": _explanation(record, explained, remark),
        "Coefficients": _without_heading(insights.coefficients(record)),
        "Acting on it": _gains(record, predictions),
        "By group": run_report.slices(record),
        "The split": _split(record, found),
        "Classes": _classes(record, remark),
        "Curves": _curves(record, predictions),
        "Errors": _errors(run, predictions, found, explained),
        "The blend": _without_heading(run_report.members(record)),
    }
    if "ensemble" in found:
        title = "The forest" if member_noun(record) == "tree" else "The bag"
        sections[title] = ensemble_charts(record, found["ensemble"], remark)
    if "tree" in found:
        sections["A tree"] = _tree(found["tree"], record["data"]["target"], remark)
    sections["To reproduce"] = _provenance(record)
    return sections


def _answer(record: Record) -> Iterator[Piece]:
    yield from _tiles(record)
    yield from run_report.if_new(record)
    if (part := headline_part(record)) != "validation":
        yield Paragraph(_NOT_HELD_OUT[part], "warning")
    yield from run_report.change(record)
    yield from run_report.gates(record)
    yield from insights.weak_spots(record)
    yield from findings(record)
    yield from run_report.warnings(record)
    # The warning about missing validation rows stands above already.
    scores = [b for b in run_report.scores(record) if getattr(b, "tone", "") != "warning"]
    yield Panel("Scores", [*scores, *run_report.decisions(record), *run_report.test_scores(record)])
    yield Panel("The run", list(run_report.facts(record)))


def _tiles(record: Record) -> Iterator[Tile]:
    name, metrics = metric_names(record)[0], record["metrics"]
    for part in (headline_part(record), "test"):
        if score := metrics.get(part, {}).get(name):
            bounds = "no interval" if score.get("low") is None else f"95%: {interval(score)}"
            yield Tile(f"{part_name(record, part)} {name}", number(score["value"]), bounds)
    if change := record.get("change", {}).get(name):
        yield Tile(f"validated {name}", number(change["validated"]["value"]), "when it was trained")
    direction = METRICS[name].direction
    baseline = number(metrics["baseline"][name]["value"])
    guess = record["backtest"]["baseline"] if "backtest" in record else "a constant guess"
    yield Tile(f"baseline {name}", baseline, f"{guess}; {direction} is better")
    if gates := record["gates"]:
        met = sum(gate["passed"] for gate in gates)
        verdict = "passed" if met == len(gates) else "failed"
        detail = f"{met} of {len(gates)} met"
        yield Tile("gates", verdict, detail, "good" if met == len(gates) else "bad")
    codes = ", ".join(dict.fromkeys(found["code"] for found in record["findings"]))
    yield Tile(
        "findings", str(len(record["findings"]) or "none"), codes, "warning" if codes else "plain"
    )


def _split(record: Record, found: Diagnostics) -> Iterator[Piece]:
    yield from split_pieces(record, found.get("timeline"))
    if "folds" in record:
        yield Panel("Folds", _without_heading(run_report.folds(record)))


def _without_heading(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Heading)]


def _classes(record: Record, remark: str) -> Iterator[Piece]:
    reports = record.get("class_reports", {})
    for part in (headline_part(record), "test"):
        if report := reports.get(part):
            yield from confusion_charts(report, part_name(record, part), remark)
            yield _class_table(report, part_name(record, part))


def _class_table(report: ClassReport, part: str) -> Panel:
    *shortened, table = run_report.class_table(report)
    if not shortened:
        return Panel(f"Each class among the {part} rows", [table])
    rows = [run_report.class_line(one) for one in report["per_class"]]
    every = Folded(f"All {len(rows):,} classes", TextTable(run_report.CLASS_HEADER, rows))
    return Panel(f"The weakest classes among the {part} rows", [table, every])


def _gains(record: Record, predictions: Predictions) -> Iterator[Piece]:
    if picks := gains(predictions):
        yield probabilities.gains_chart(curves.class_rankings(predictions)[0])
        heading, table = insights.gains({**record, "gains": picks})
        assert isinstance(heading, Heading)
        yield Panel(heading.text, [table])


def _curves(record: Record, predictions: Predictions) -> Iterator[Piece]:
    if predictions.probabilities is None:
        return
    rows = f"{part_name(record, headline_part(record))} rows"
    rankings = curves.class_rankings(predictions)
    if len(predictions.classes) == 2:
        yield from curves.ranking_charts(rankings, f"On the {rows}.")
        if rankings[0].is_defined:
            yield probabilities.threshold_chart(record, predictions, rankings[0])
    else:
        about = f"Each class against the rest, on the {rows}; those weakest by F1 are in colour."
        yield from curves.ranking_charts(rankings, about)
    if predictions.are_scores:
        yield Paragraph(
            "This model gives scores, not probabilities, so it has no calibration or log loss.",
            "faint",
        )
    else:
        yield probabilities.calibration_chart({rows: predictions})
        yield probabilities.loss_chart(predictions)


def _errors(
    run: SavedRun, predictions: Predictions, found: Diagnostics, explained: Explanation | None
) -> Iterator[Piece]:
    record = run.record
    metric = metric_names(record)[0]
    if not predictions.classes:
        yield from errors.regression_charts(predictions, record["data"]["target"], metric)
    yield from errors.over_time({"": predictions}, metric, time_column(record))
    if "image" in found:
        yield from image_charts(run, predictions, found["image"])
    else:
        id_column = _setting(record, "dataset", "id", "id")
        is_forecast = "backtest" in record
        main = predictions.about[_OF_A_FORECAST] if is_forecast else _main_columns(run, explained)
        yield from errors.worst_table(predictions, metric, id_column, main)


def _main_columns(run: SavedRun, explained: Explanation | None) -> pd.DataFrame:
    """Of the validation rows: those that matter most if that is known, or else the first."""
    if "validation" not in run.metrics or not has_file(run, files.ROWS):
        return pd.DataFrame()
    table = read_table(run, files.ROWS)
    known = [*ranked_columns(run.record, explained), *run.record.get("weak_spots", [])]
    names = dict.fromkeys([*(one["column"] for one in known), *table])
    return table[[name for name in names if name in table][:_MAIN_COLUMNS]]


def time_column(record: Record) -> str:
    return _setting(record, "split", "column", "time")


def _setting(record: Record, section: str, key: str, option: str) -> str:
    """A column's name, from the config or from that option of `score`; else the option's own."""
    config = record["config"]
    name = config.get(section, {}).get(key) or config.get("score", {}).get(option) or option
    return ", ".join(name) if isinstance(name, list) else str(name)  # a time may stand in parts


def _tree(tree: DrawnTree, target: str, remark: str) -> Iterator[Piece]:
    yield Paragraph(f"{tree_method(tree, target)} A bluer box has a higher value.{remark}", "faint")
    yield branches(tree)


def _explanation(record: Record, result: Explanation | None, remark: str) -> Iterator[Piece]:
    if result is None:
        if ranked := record.get("importance"):
            method = "Each column was shuffled once among a sample of the validation rows."
            yield importance_chart(ranked, skill_metric(metric_names(record)), method)
        yield from _how_to_explain(record)
        return
    if not holds_at_threshold(record, result["metric"]):
        yield Paragraph("Importance was measured at the run's own threshold.", "warning")
    yield from explanation_charts(result, remark)
    yield from (Paragraph(note, "faint") for note in result["notes"])
    yield Folded("Importance as a table", importance_table(result, 5 * MOST_COLUMNS))


def _how_to_explain(record: Record) -> Iterator[Block]:
    unknown = "Which columns the model relies on"
    if "evaluates" in record:
        yield Paragraph(f"{unknown} is on the page of the run that trained it. To make that page:")
        run = record["evaluates"]
    elif not is_trained(record):
        yield Paragraph(f"{unknown} cannot be told from its predictions alone.")
        return
    elif headline_part(record) != "validation":
        yield Paragraph(
            f"{unknown} can be measured only on rows that it has not seen. Train with a split "
            "that keeps some back, then run mlassess explain."
        )
        return
    else:
        if "importance" in record:
            unknown = "How the predictions follow each column"
        yield Paragraph(f"{unknown} has not been measured yet. To add that to this page:")
        run = record["id"]
    yield Command(f"mlassess explain {run}")
    yield Command(f"mlassess report {run} --html report.html")


def _provenance(record: Record) -> Iterator[Piece]:
    data, versions = record["data"], record["versions"]
    items = [
        Item("Made", record["created"][:19].replace("T", " ") + " UTC"),
        Item("Data", data["source"], detail=f"checksum {data['checksum']}"),
        Item("Versions", ", ".join(f"{name} {version}" for name, version in versions.items())),
    ]
    if git := record.get("git"):
        changes = ", with uncommitted changes" if git["dirty"] else ""
        items.append(Item("Git", f"commit {git['commit']}{changes}"))
    if is_trained(record) and "evaluates" not in record:
        yield Command(f"mlassess reproduce {record['id']}")
    yield Items(items)
    config = yaml.safe_dump(record["config"], sort_keys=False, allow_unicode=True)
    yield Folded(f"The resolved config ({plural(config.count(chr(10)), 'line')})", Verbatim(config))
