"""The table of runs, for a terminal or a spreadsheet, and what `promote` and `prune` did."""

import csv
import io
from collections.abc import Iterator

from mlassess.commands.promote import Promotion
from mlassess.commands.prune import Pruning
from mlassess.metrics import METRICS
from mlassess.record import Record, Unfinished, headline_part, metric_names, passed_gates
from mlassess.reports.blocks import Block, Item, Items, Paragraph, TextTable
from mlassess.reports.text import number, plural, printable
from mlassess.store.outputs import as_text


def _held_out(record: Record | Unfinished) -> dict[str, float | None]:
    """Validation scores only: a training score must never rank among them."""
    scores = record["metrics"].get("validation", {}) if record["status"] == "finished" else {}
    return {name: estimate["value"] for name, estimate in scores.items()}


def _promoted(record: Record | Unfinished) -> list[str]:
    return record.get("promoted", []) if record["status"] == "finished" else []


def list_report(
    records: list[Record | Unfinished], metric: str | None, same_rows: bool
) -> Iterator[Block]:
    if not records:
        yield Paragraph("No runs yet. Make one with `mlassess train CONFIG`.")
        return
    rows = [[record["id"], record["name"], *_result(record, metric)] for record in records]
    yield TextTable(["run", "name", "result", ""], rows, text_columns=3, stressed=3)
    promoted = [(name, record["id"]) for record in records for name in _promoted(record)]
    if promoted:
        yield Items([Item("Promoted", f"{name} is run {run}", "good") for name, run in promoted])
    if not same_rows:
        yield Paragraph("These runs were not all scored on the same rows.", "warning")


def _result(record: Record | Unfinished, metric: str | None) -> tuple[str, str]:
    if record["status"] != "finished":
        return record["status"], ""
    part, names = headline_part(record), metric_names(record)
    name = metric if metric in names else names[0]
    assert name
    label = name if part == "validation" else f"{name} ({part})"
    if not passed_gates(record):
        label += ", gate failed"
    return label, number(record["metrics"][part][name]["value"])


def list_csv(records: list[Record | Unfinished]) -> str:
    names = [name for name in METRICS if any(name in _held_out(record) for record in records)]
    promoted = ["promoted"] * any(map(_promoted, records))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["id", "name", "status", "created", "task", "model", *names, *promoted])
    for record in records:
        texts = [record["id"], record["name"], record["status"], record["created"], record["task"]]
        texts.append(record["model"] if record["status"] == "finished" else "")
        scores = map(_held_out(record).get, names)
        own = [" ".join(_promoted(record))] * len(promoted)
        writer.writerow([*(as_text(printable(text)) for text in texts), *scores, *own])
    return buffer.getvalue()


def promotion_report(state: Promotion) -> Iterator[Block]:
    meaning = f"means run {state['run']}" if state["run"] else "is no longer a promoted name"
    yield Paragraph(f"'{state['name']}' {meaning}.")
    rows = [[step["time"], step["action"], step["run"]] for step in state["history"]]
    yield TextTable(["time", "action", "run"], rows, text_columns=3)


def pruning_report(pruning: Pruning, deleted: bool) -> Iterator[Block]:
    if not pruning.old:
        yield Paragraph("There is no old run to delete.")
        return
    yield from list_report([run.fields for run in pruning.old], None, same_rows=True)
    amount = f"{plural(len(pruning.old), 'run')} ({pruning.size / 1e6:,.1f} MB)"
    outcome = f"Deleted {amount}" if deleted else f"Nothing is deleted yet. --yes deletes {amount}"
    yield Paragraph(f"{outcome}, leaving {len(pruning.kept):,}.")
