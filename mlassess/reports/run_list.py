"""The table of runs, for a terminal or a spreadsheet, and what `promote` and `prune` did."""

import csv
import io
from collections.abc import Iterator

from mlassess.commands.promote import Promotion
from mlassess.commands.prune import Pruning
from mlassess.metrics import METRICS
from mlassess.record import headline_part, metric_names
from mlassess.reports.blocks import Block, Item, Items, Paragraph, TextTable
from mlassess.reports.text import number, plural, printable
from mlassess.store.outputs import as_text
from mlassess.store.run import SavedRun


def list_report(runs: list[SavedRun], metric: str | None, same_rows: bool) -> Iterator[Block]:
    if not runs:
        yield Paragraph("No runs yet. Make one with `mlassess train CONFIG`.")
        return
    rows = [[run.id, run.name, *_result(run, metric)] for run in runs]
    yield TextTable(["run", "name", "result", ""], rows, text_columns=3, stressed=3)
    promoted = [(name, run.id) for run in runs for name in run.get("promoted", [])]
    if promoted:
        yield Items([Item("Promoted", f"{name} is run {run}", "good") for name, run in promoted])
    if not same_rows:
        yield Paragraph("These runs were not all scored on the same rows.", "warning")


def _result(run: SavedRun, metric: str | None) -> tuple[str, str]:
    if not run.finished:
        return run["status"], ""
    part, names = headline_part(run.record), metric_names(run.record)
    name = metric if metric and metric in names else names[0]
    label = name if part == "validation" else f"{name} ({part})"
    if not run.passed:
        label += ", gate failed"
    return label, number(run.metrics[part][name]["value"])


def list_csv(runs: list[SavedRun]) -> str:
    """Validation scores only: a training score must never rank among them."""
    fields = ["id", "name", "status", "created", "task", "model"]
    rows: list[dict[str, object]] = []
    for run in runs:
        texts = {field: as_text(printable(run.get(field, ""))) for field in fields}
        scores = {name: one["value"] for name, one in run.metrics.get("validation", {}).items()}
        rows.append({**texts, **scores})
        if "promoted" in run:
            rows[-1]["promoted"] = " ".join(run["promoted"])
    present = [name for name in (*METRICS, "promoted") if any(name in row for row in rows)]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, [*fields, *present], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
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
    yield from list_report(pruning.old, None, same_rows=True)
    amount = f"{plural(len(pruning.old), 'run')} ({pruning.size / 1e6:,.1f} MB)"
    outcome = f"Deleted {amount}" if deleted else f"Nothing is deleted yet. --yes deletes {amount}"
    yield Paragraph(f"{outcome}, leaving {len(pruning.kept):,}.")
