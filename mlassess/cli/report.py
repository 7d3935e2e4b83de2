from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.errors import UserError, quote
from mlassess.reports.run_report import run_report
from mlassess.store.lookup import find_shown, runs_folder
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import SavedRun
from mlassess.threads import bounded_threads


def report(
    run: options.RunName,
    reading: options.ReadingKeys = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            callback=options.finite,
            metavar="X",
            help="Show the run at another threshold.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Add the metrics for each slice of a column."),
    ] = None,
    data: options.Data = None,
    html: options.Html = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each figure as a file.")
    ] = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    force: options.Force = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Show a saved run again. Needs neither the data nor the model.

    \b
    Example:
      mlassess report latest --html report.html
    """
    output.require_one_format(as_json, markdown)
    if by is None and reading:
        raise UserError(f"{quote(reading[0])}: report takes one run. Reading keys go with --by.")
    found, note = find_shown(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))
    guard = output.guard(force, [*found.tables, data], html, junit)
    if threshold is not None or by is not None or html or plots:  # else nothing heavy is imported
        from mlassess.commands import report as command
        from mlassess.config.loading import load_reading
        from mlassess.experiment.run_columns import TableSource

        with bounded_threads(jobs):
            if threshold is not None:
                found = command.at_threshold(found, threshold)
            if by is not None:
                found = command.by_column(found, by, TableSource(data, load_reading(reading or [])))
            _draw(found, html, plots, guard)
    asks_for_text = as_json or markdown or junit or by is not None or threshold is not None
    if asks_for_text or not (html or plots):
        show_run(found, as_json, markdown, junit, force)


def _draw(run: SavedRun, html: Path | None, plots: Path | None, guard: OutputGuard) -> None:
    if html:
        from mlassess.reports.html.run import run_page

        output.save(html, "page", run_page(run).encode(), guard.force)
    if plots:
        from mlassess.reports.html.run import run_figures

        figures = {plots / name: content for name, content in run_figures(run)}
        for path in figures:  # all or none
            guard.check(path, "figure")
        for path, content in figures.items():
            output.save(path, "figure", content, guard.force)


def show_run(
    run: SavedRun,
    as_json: bool,
    markdown: bool = False,
    junit: Path | None = None,
    force: bool = False,
) -> None:
    if junit:
        from mlassess.reports.junit import run_junit

        output.save(junit, "junit", run_junit(run.record), force)
    output.show(run.fields, run_report(run.fields), as_json, markdown)


def show_new_run(
    run: SavedRun, as_json: bool, markdown: bool, junit: Path | None, force: bool = False
) -> None:
    """Show a run that was just saved, and exit as its gates say."""
    output.note(f"Saved {run.path}")
    show_run(run, as_json, markdown, junit, force)
    for gate in run.record["gates"]:
        if gate.get("unchecked"):
            raise UserError(f'the gate "{gate["rule"]}" cannot be checked: {gate["message"]}')
    if not run.passed:
        raise typer.Exit(options.FAILED)
