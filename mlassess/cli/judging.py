"""The commands that show and judge a run, from `report` to `reproduce`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mlassess.cli import output
from mlassess.cli.options import FAILED, RunName, SharedOptions, finite, takes
from mlassess.errors import UserError, quote
from mlassess.metrics import Task
from mlassess.reports.blocks import Block, Item, Items, Paragraph
from mlassess.reports.comparison_report import comparison_report
from mlassess.reports.explanation import explanation_report, tree_report
from mlassess.reports.junit import comparison_junit
from mlassess.store.diagnostics import read_diagnostics
from mlassess.store.lookup import find_finished, find_pair, find_shown
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import SavedRun
from mlassess.threads import bounded_threads

if TYPE_CHECKING:
    from mlassess.commands.reproduce import Reproduction


@takes("reading_keys", "data", "html", "junit", "markdown", "force", "runs_dir")
def report(
    shared: SharedOptions,
    run: RunName,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            callback=finite,
            metavar="X",
            help="Show the run at another threshold.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Add the metrics for each slice of a column."),
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each figure as a file.")
    ] = None,
) -> None:
    """Show a saved run again. Needs neither the data nor the model.

    \b
    Example:
      mlassess report latest --html report.html
    """
    if by is None and (keys := shared.reading_keys):
        raise UserError(f"{quote(keys[0])}: report takes one run. Reading keys go with --by.")
    found = shared.find(find_shown, run)
    guard = shared.check_outputs(*found.tables)
    changes_scores, draws = threshold is not None or by is not None, shared.html or plots
    if changes_scores or draws:  # else nothing heavy is imported
        from mlassess.commands import report as command

        with bounded_threads(shared.jobs):
            if threshold is not None:
                found = command.at_threshold(found, threshold)
            if by is not None:
                found = command.by_column(found, by, shared.data, shared.reading)
            if draws:
                _draw(shared, found, plots, guard)
    if shared.as_json or shared.markdown or shared.junit or changes_scores or not draws:
        shared.show_run(found)


def _draw(shared: SharedOptions, run: SavedRun, plots: Path | None, guard: OutputGuard) -> None:
    from mlassess.reports.html.run import run_figures, run_page

    if shared.html:
        shared.save(shared.html, "page", run_page(run).encode())
    if plots:
        figures = {plots / name: content for name, content in run_figures(run)}
        for path in figures:  # all or none
            guard.check(path, "figure")
        for path, content in figures.items():
            shared.save(path, "figure", content)


@takes("data", "trust", "runs_dir")
def explain(
    shared: SharedOptions,
    run: RunName,
    tree: Annotated[
        bool, typer.Option("--tree", help="Print the first levels of the first tree instead.")
    ] = False,
) -> None:
    """Show which columns the model relies on, and how its predictions follow them.

    \b
    Example:
      mlassess explain latest
    """
    found = shared.find(find_finished, run)
    if tree:
        _show_tree(shared, found)
        return

    from mlassess.commands import explain as command

    with shared.runtime() as runtime:
        result = command.explain(found, shared.data, runtime)
    shared.show(result, explanation_report(result))


def _show_tree(shared: SharedOptions, run: SavedRun) -> None:
    tree = read_diagnostics(run).get("tree")
    if tree is None:
        raise UserError(
            f"--tree: run {run.id} ({run.record['model']}) has no tree to show. Name the run "
            "of a tree, a forest or gradient boosting, or leave the flag out."
        )
    shared.show({"id": run.id, "tree": tree}, tree_report(tree, run.record["data"]["target"]))


@takes("reading_keys", "data", "html", "junit", "markdown", "force", "trust", "runs_dir")
def compare(
    shared: SharedOptions,
    base: Annotated[str, typer.Argument(metavar="BASE", help="The run to judge against.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The run to judge.")],
    on: Annotated[
        Path | None,
        typer.Option("--on", metavar="FILE", help="Score both models on this table's new rows."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: BASE's primary metric.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(
            min=0,
            callback=finite,
            metavar="X",
            help="A difference this small does not matter.",
        ),
    ] = 0.0,
    require: Annotated[
        Literal["not-worse", "better"] | None,
        typer.Option(help="Also exit 1 unless NEW is shown to be this."),
    ] = None,
) -> None:
    """Say whether NEW is really better or worse than BASE. Exits 1 if worse.

    \b
    Example:
      mlassess compare runs/main latest --margin 0.01 --require not-worse
    """
    if on is None and (keys := shared.reading_keys):
        raise UserError(f"{quote(keys[0])}: compare takes two runs. Give a table with --on.")
    before, after, note = find_pair(base, new, shared.runs)
    output.warn(note)
    shared.check_outputs(on, *before.tables, *after.tables)

    from mlassess.commands import compare as command

    with bounded_threads(shared.jobs), ExitStack() as stack:
        new_rows = None
        if on is not None:
            new_rows = shared.labelled_table(on), stack.enter_context(shared.runtime())
        result, before, after = command.compare(before, after, metric, margin, require, new_rows)
        if shared.html:
            from mlassess.reports.html.comparison import comparison_page

            shared.save(shared.html, "page", comparison_page(result, before, after).encode())
    if shared.junit:
        shared.save(shared.junit, "junit", comparison_junit(result))
    shared.show(result, comparison_report(result))
    if not result["passed"]:
        raise typer.Exit(FAILED)


@takes("data", "markdown", "trust", "runs_dir")
def score_test(shared: SharedOptions, run: RunName) -> None:
    """Score the sealed test rows, and count the look.

    \b
    Example:
      mlassess test latest
    """
    found = shared.find(find_finished, run)

    from mlassess.commands import test as command

    with shared.runtime() as runtime:
        tested = command.test(found, shared.data, runtime)
    shared.show_run(tested)


@takes("reading_keys", "markdown", "runs_dir")
def score(
    shared: SharedOptions,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of truth and predictions.")],
    truth: Annotated[str, typer.Option(metavar="COL", help="The true values; a,b,c if one-hot.")],
    prediction: Annotated[
        str | None, typer.Option(metavar="COL", help="Predicted labels or numbers.")
    ] = None,
    probability: Annotated[
        str | None,
        typer.Option(metavar="COL,...", help="The positive class's, or one for each class."),
    ] = None,
    logits: Annotated[
        str | None, typer.Option(metavar="COL,...", help="The same, as logits.")
    ] = None,
    task: Annotated[Task | None, typer.Option(help="Default: what the columns suggest.")] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="A,B", help="The first is the primary one.")
    ] = None,
    id_column: Annotated[
        str | None,
        typer.Option("--id", metavar="COL", help="Row ids, by which `compare` pairs runs."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Resample blocks of this time.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Resample whole groups.")] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COL", help="What each truth and prediction is over.")
    ] = None,
    quantile: Annotated[
        float | None, typer.Option(metavar="Q", help="The predictions are of this quantile.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="This class against the rest.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", help="The run's name. Default: the file's.")
    ] = None,
) -> None:
    """Make a run from predictions made by any other tool.

    \b
    Example:
      mlassess score out.csv --truth churn --probability p --id customer
    """
    from mlassess.commands import score as command
    from mlassess.commands.score_columns import ScoreRequest

    columns = truth, prediction, probability, logits, id_column, time, group, exposure
    request = ScoreRequest(file, task, metrics, positive, name, quantile, *columns)
    with bounded_threads(shared.jobs):
        run = command.score(request, shared.reading, shared.runs)
    shared.show_new_run(run)


@takes("data", "trust", "runs_dir")
def reproduce(shared: SharedOptions, run: RunName) -> None:
    """Train a run again and check its predictions. Exits 1 if they differ.

    \b
    Example:
      mlassess reproduce latest
    """
    found = shared.find(find_finished, run)

    from mlassess.commands import reproduce as command

    with shared.runtime() as runtime:
        result = command.reproduce(found, shared.data, runtime)
    shared.show(result, _reproduction_report(result))
    if not result["reproduced"]:
        raise typer.Exit(FAILED)


def _reproduction_report(result: "Reproduction") -> Iterator[Block]:
    run, rows = result["id"], result["rows"]
    if result["reproduced"]:
        yield Paragraph(f"Reproduced {run}: all {rows:,} predictions are the same.", "good")
    else:
        yield Paragraph(
            f"NOT reproduced {run}: {result['rows_differing']:,} of {rows:,} rows differ.", "bad"
        )
    if result["changes"]:
        yield Items(
            [Item(f"{c['kind']} changed", c["message"], "warning") for c in result["changes"]]
        )
    elif not result["reproduced"]:
        yield Paragraph(
            "The data, config and libraries are the same; the processor or system may differ."
        )
