"""The table of runs, for a terminal or a spreadsheet."""

import csv
import io
from collections.abc import Iterator

from mlassess.errors import UserError, quote, suggest
from mlassess.metrics import METRICS
from mlassess.record import Record, headline_part, metric_names
from mlassess.reports.blocks import Block, Paragraph, Table
from mlassess.reports.text import number, printable


def _held_out(record: Record) -> dict[str, float | None]:
    """Validation scores only: a training score must never rank among them."""
    scores = record.get("metrics", {}).get("validation", {})
    return {name: estimate["value"] for name, estimate in scores.items()}


def sorted_by(records: list[Record], name: str) -> list[Record]:
    """Best first; runs without that validation score come last."""
    if name not in METRICS:
        raise UserError(f"--sort: {quote(name)} is not a metric. {suggest(name, METRICS)}")

    def shortfall(record: Record) -> float:
        value = _held_out(record).get(name)
        return float("inf") if value is None else METRICS[name].shortfall(value)

    return sorted(records, key=shortfall)


def list_report(records: list[Record], metric: str | None) -> Iterator[Block]:
    if not records:
        yield Paragraph("No runs yet. Make one with `mlassess train CONFIG`.")
        return
    rows = [[record["id"], record["name"], *_result(record, metric)] for record in records]
    yield Table(["run", "name", "result", ""], rows, text_columns=3, stressed=3)
    ranked = (record for record in records if metric in _held_out(record))
    if len({record.get("fingerprints", {}).get("validation") for record in ranked}) > 1:
        yield Paragraph("These runs were not all scored on the same rows.", "warning")


def _result(record: Record, metric: str | None) -> tuple[str, str]:
    if record["status"] != "finished":
        return record["status"], ""
    part, names = headline_part(record), metric_names(record)
    name = metric if metric in names else names[0]
    assert name
    label = name if part == "validation" else f"{name} ({part})"
    if not all(gate["passed"] for gate in record.get("gates", [])):
        label += ", gate failed"
    return label, number(record["metrics"][part][name]["value"])


def list_csv(records: list[Record]) -> str:
    names = [name for name in METRICS if any(name in _held_out(record) for record in records)]
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["id", "name", "status", "created", "task", "model", *names])
    for record in records:
        texts = [record["id"], record["name"], record["status"], record["created"], record["task"]]
        scores = _held_out(record)
        writer.writerow([*map(_inert, [*texts, record.get("model", "")]), *map(scores.get, names)])
    return buffer.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
